package syntax

import (
	"strconv"
	"strings"
	"sync"
)

const (
	nodeBytes   = 64
	jsonPerNode = 32 // a little more than most trees take

	pendingNodes = 64 // enough for most
)

var pendingRoom = sync.Pool{New: func() any { return new([pendingNodes]Node) }}

// A decoder reads the JSON that libpg_query writes, which has no white space.
// encoding/json would cost several times the parse itself. Each value that it
// reads goes straight to the end of the pending nodes.
type decoder struct {
	builder
	text string
	at   int
	err  *Error
}

func decode(encoded string) (Tree, error) {
	room := pendingRoom.Get().(*[pendingNodes]Node)
	defer func() {
		clear(room[:])
		pendingRoom.Put(room)
	}()
	d := decoder{text: encoded, builder: builder{pending: room[:0]}}
	d.grow(min(len(encoded)/jsonPerNode, maxSlab))
	d.value("", 0)
	statements := d.pending[0].Get("stmts")
	if d.at != len(encoded) || statements == nil {
		d.fail(unreadable())
	}
	if d.err != nil {
		return Tree{}, d.err
	}
	return Tree{Statements: statements.kids, Size: len(encoded) + d.room*nodeBytes}, nil
}

func unreadable() *Error {
	return &Error{Code: "42601", Message: "the gateway cannot read this statement", Hint: "Check that its strings and names are valid UTF-8."}
}

func (d *decoder) fail(err *Error) {
	if d.err == nil {
		d.err = err
	}
	d.at = len(d.text)
}

// eat moves past c if it is next.
func (d *decoder) eat(c byte) bool {
	if byteAt(d.text, d.at) != c {
		return false
	}
	d.at++
	return true
}

// eatText moves past text if it is next.
func (d *decoder) eatText(text string) bool {
	if !strings.HasPrefix(d.text[d.at:], text) {
		return false
	}
	d.at += len(text)
	return true
}

func (d *decoder) expect(c byte) {
	if !d.eat(c) {
		d.fail(unreadable())
	}
}

// value adds one pending node, even where it fails.
func (d *decoder) value(field string, depth int) {
	var text string
	switch {
	case depth > maxTreeDepth:
		d.fail(tooDeep())
	case byteAt(d.text, d.at) == '"':
		text = d.quoted()
	case d.eatText(`{"String":{"sval":`): // the commonest object by far
		text = d.quoted()
		d.expect('}')
		d.expect('}')
	case d.eat('{'):
		d.object(field, depth)
		return
	case d.eat('['):
		mark := len(d.pending)
		for d.err == nil && !d.eat(']') {
			d.value("", depth+1)
			d.eat(',')
		}
		kids := d.take(mark)
		d.push(field, "", list).kids = kids
		return
	default:
		text = d.bare()
	}
	d.push(field, text, scalar)
}

func (d *decoder) push(field, text string, form form) *Node {
	d.pending = append(d.pending, Node{})
	n := &d.pending[len(d.pending)-1]
	n.Field, n.text, n.form = field, text, form
	return n
}

// bare reads a number, true, false or null.
func (d *decoder) bare() string {
	start, stop := d.at, d.at
	for c := byteAt(d.text, stop); classes[c]&(letter|digit) != 0 || c == '-' || c == '.'; c = byteAt(d.text, stop) {
		stop++
	}
	if d.at = stop; stop == start {
		d.fail(unreadable())
	}
	return d.text[start:stop]
}

// key reads one of libpg_query's own names, which have no escapes.
func (d *decoder) key() string {
	d.expect('"')
	key := d.text[d.at:]
	key = key[:max(strings.IndexByte(key, '"'), 0)]
	d.at += len(key)
	d.expect('"')
	d.expect(':')
	return key
}

// object reads {"Kind":{fields}}, or {fields} where the field implies the kind.
func (d *decoder) object(field string, depth int) {
	if c := byteAt(d.text, d.at+1); byteAt(d.text, d.at) != '"' || c < 'A' || c > 'Z' {
		d.fields(field, "", depth)
		return
	}
	kind := d.key()
	d.expect('{')
	d.fields(field, kind, depth)
	d.expect('}')
}

func (d *decoder) fields(field, kind string, depth int) {
	mark, at := len(d.pending), 0
	for ; d.err == nil && !d.eat('}'); d.eat(',') {
		if d.eatText(`"location":`) {
			at = d.location()
			continue
		}
		name := d.key()
		d.value(name, depth+1)
		if kind == "" {
			kind = kindWithField(name)
		}
	}
	node := Node{text: kind, kids: d.pending[mark:]}
	if node.collapse() {
		d.pending = d.pending[:mark]
	} else {
		node.kids = d.take(mark)
	}
	n := d.push(field, node.text, node.form)
	n.kids, n.at = node.kids, int32(at)
}

func (d *decoder) location() int {
	if byteAt(d.text, d.at) == '"' { // a tablespace's is a path
		d.quoted()
		return 0
	}
	at, _ := strconv.Atoi(d.bare())
	return at
}

// kindWithField tells the kinds that matter by a field that only they have.
func kindWithField(field string) string {
	switch field {
	case "relname":
		return "RangeVar"
	case "typemod":
		return "TypeName"
	case "limitOption":
		return "SelectStmt"
	case "objname":
		return "ObjectWithArgs"
	case "funcformat":
		return "FuncCall"
	}
	return ""
}

// collapse replaces the objects that only wrap a value or a list, and reports
// whether this is one.
func (n *Node) collapse() bool {
	switch n.text {
	case "List":
		only := n.Item(0)
		if *n = (Node{form: list}); only != nil {
			n.kids = only.kids
		}
	case "String", "Float", "Boolean", "BitString":
		*n = Node{form: scalar, text: n.Item(0).Text()}
	case "Integer":
		*n = Node{form: scalar, text: orZero(n.Item(0).Text())}
	case "A_Const":
		leaf := Node{form: constant, text: n.Item(0).Item(0).Text()}
		switch {
		case n.Get("sval") != nil:
			leaf.form = stringConstant
		case n.Get("ival") != nil:
			leaf.form, leaf.text = integerConstant, orZero(leaf.text)
		case n.Get("fval") != nil && strings.Contains(leaf.text, "."):
			leaf.form = decimalConstant
		case n.Get("isnull") != nil:
			leaf.form = nullConstant
		}
		*n = leaf
	default:
		return false
	}
	return true
}

func orZero(number string) string {
	if number == "" {
		return "0"
	}
	return number
}

func (d *decoder) quoted() string {
	start, escaped := d.at, false
	for i := start + 1; i < len(d.text); i++ {
		switch d.text[i] {
		case '\\':
			escaped = true
			i++
		case '"':
			d.at = i + 1
			if !escaped {
				return d.text[start+1 : i]
			}
			return d.unescape(d.text[start:d.at])
		}
	}
	d.fail(unreadable())
	return ""
}

// unescape relies on libpg_query writing only the escapes that Go has too.
func (d *decoder) unescape(quoted string) string {
	text, err := strconv.Unquote(quoted)
	if err != nil {
		d.fail(unreadable())
	}
	return text
}
