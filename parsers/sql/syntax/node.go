package syntax

import "slices"

// A Node is an object, a list or a single value. Its methods accept nil, which
// is what a missing field is.
type Node struct {
	// Field is the name that the parent has for it; empty in a list.
	Field string

	text string // an object's kind, or the value
	kids []Node
	at   int32
	form form
}

type form uint8

const (
	object form = iota
	list
	scalar
	constant // and the forms below: what the grammar calls A_Const
	stringConstant
	integerConstant
	decimalConstant
	nullConstant
)

// Kind is PostgreSQL's name for an object's type, such as "SelectStmt". It is
// empty for lists, plain values and objects that only their field identifies.
func (n *Node) Kind() string {
	switch {
	case n == nil || n.form == list || n.form == scalar:
		return ""
	case n.form == object:
		return n.text
	}
	return "A_Const"
}

// Text is the value of a name, number, flag or constant.
func (n *Node) Text() string {
	if n == nil || n.form < scalar {
		return ""
	}
	return n.text
}

// Offset is the byte of the text at which the node starts.
func (n *Node) Offset() int { return int(n.at) }

// IsString reports whether the node is a string constant.
func (n *Node) IsString() bool { return n != nil && n.form == stringConstant }

// IsInteger reports whether the node is a constant that fits an int4.
func (n *Node) IsInteger() bool { return n != nil && n.form == integerConstant }

// IsDecimal reports whether the node is a number with a point, and so a numeric.
func (n *Node) IsDecimal() bool { return n != nil && n.form == decimalConstant }

// IsNull reports whether the node is the constant NULL.
func (n *Node) IsNull() bool { return n != nil && n.form == nullConstant }

// Get returns a field.
func (n *Node) Get(field string) *Node {
	if n != nil {
		for i := range n.kids {
			if n.kids[i].Field == field {
				return &n.kids[i]
			}
		}
	}
	return nil
}

// Str returns the text of a field.
func (n *Node) Str(field string) string { return n.Get(field).Text() }

// Flag returns a boolean field.
func (n *Node) Flag(field string) bool { return n.Str(field) == "true" }

// Len is the number of items or fields.
func (n *Node) Len() int {
	if n == nil {
		return 0
	}
	return len(n.kids)
}

// Item returns an item of a list, counting from the end if i is negative.
func (n *Node) Item(i int) *Node {
	if i < 0 {
		i += n.Len()
	}
	if i < 0 || i >= n.Len() {
		return nil
	}
	return &n.kids[i]
}

// Each yields the items or fields.
func (n *Node) Each(yield func(*Node) bool) {
	for i := range n.Len() {
		if !yield(&n.kids[i]) {
			return
		}
	}
}

// All yields the node and everything below it.
func (n *Node) All(yield func(*Node) bool) { n.visit(yield) }

func (n *Node) visit(yield func(*Node) bool) bool {
	if n == nil {
		return true
	}
	if !yield(n) {
		return false
	}
	for i := range n.kids {
		if !n.kids[i].visit(yield) {
			return false
		}
	}
	return true
}

// Branches is [Node.All] without the nodes that have no items or fields, which are most.
func (n *Node) Branches(yield func(*Node) bool) {
	if n.Len() > 0 {
		n.visitBranches(yield)
	}
}

func (n *Node) visitBranches(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for i := range n.kids {
		if kid := &n.kids[i]; len(kid.kids) > 0 && !kid.visitBranches(yield) {
			return false
		}
	}
	return true
}

// Contains reports whether the node, or any below it, is of the given kind.
func (n *Node) Contains(kind string) bool {
	return !n.visit(func(below *Node) bool { return below.Kind() != kind })
}

// Texts returns the values in a list, such as the parts of a dotted name.
func (n *Node) Texts() []string {
	texts := make([]string, n.Len())
	for i := range texts {
		texts[i] = n.kids[i].Text()
	}
	return texts
}

// Unknown is the text of an erased constant. No SQL string can hold it.
const Unknown = "\x00"

// EraseConstants forgets the values of the constants below n, so that a tree that stands
// for many texts cannot be judged by the values in the first.
func (n *Node) EraseConstants() {
	for i := range n.Len() {
		if kid := &n.kids[i]; kid.form >= constant {
			kid.text = Unknown
		} else if len(kid.kids) > 0 {
			kid.EraseConstants()
		}
	}
}

const maxSlab = 4096

// A builder gathers the children of the nodes that are still open.
type builder struct {
	pending []Node
	slab    []Node
	room    int // in all of its slabs
}

func (b *builder) grow(nodes int) {
	b.slab = slices.Grow([]Node(nil), nodes)
	b.room += cap(b.slab)
}

// take moves the pending nodes from mark on into their final place.
func (b *builder) take(mark int) []Node {
	kids := b.pending[mark:]
	if len(kids) > cap(b.slab)-len(b.slab) {
		b.grow(max(len(kids), min(16+b.room/4, maxSlab)))
	}
	start := len(b.slab)
	b.slab = append(b.slab, kids...)
	b.pending = b.pending[:mark]
	return b.slab[start:len(b.slab):len(b.slab)]
}
