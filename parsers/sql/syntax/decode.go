package syntax

import (
	"strconv"
	"strings"
)

const nodeBytes = 96 // a Node, and its share of unused slab

// A decoder reads the JSON that libpg_query writes, which has no white space.
// encoding/json would cost several times the parse itself.
type decoder struct {
	builder
	text string
	at   int
	err  *Error
}

func decode(encoded string) (Tree, error) {
	d := decoder{text: encoded, builder: builder{pending: make([]Node, 0, 32)}}
	root := d.value(0)
	if d.at != len(encoded) || root.Get("stmts") == nil {
		d.fail(unreadable())
	}
	if d.err != nil {
		return Tree{}, d.err
	}
	return Tree{Statements: root.Get("stmts").kids, Size: len(encoded) + d.count*nodeBytes}, nil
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

func (d *decoder) value(depth int) Node {
	switch {
	case depth > maxTreeDepth:
		d.fail(tooDeep())
		return Node{}
	case d.eat('{'):
		return d.object(depth)
	case d.eat('['):
		mark := len(d.pending)
		for d.err == nil && !d.eat(']') {
			item := d.value(depth + 1)
			d.pending = append(d.pending, item)
			d.eat(',')
		}
		return Node{form: list, kids: d.take(mark)}
	case byteAt(d.text, d.at) == '"':
		return Node{form: scalar, text: d.quoted()}
	}
	start := d.at
	for c := byteAt(d.text, d.at); classes[c]&(letter|digit) != 0 || c == '-' || c == '.'; c = byteAt(d.text, d.at) {
		d.at++
	}
	if d.at == start {
		d.fail(unreadable())
	}
	return Node{form: scalar, text: d.text[start:d.at]}
}

func (d *decoder) key() string {
	key := d.quoted()
	if !d.eat(':') {
		d.fail(unreadable())
	}
	return key
}

// object reads {"Kind":{fields}}, or {fields} where the field implies the kind.
func (d *decoder) object(depth int) Node {
	if c := byteAt(d.text, d.at+1); byteAt(d.text, d.at) != '"' || c < 'A' || c > 'Z' {
		return d.fields("", depth)
	}
	kind := d.key()
	opened := d.eat('{')
	node := d.fields(kind, depth)
	if !opened || !d.eat('}') {
		d.fail(unreadable())
	}
	return node
}

func (d *decoder) fields(kind string, depth int) Node {
	node, mark := Node{text: kind}, len(d.pending)
	for d.err == nil && !d.eat('}') {
		field := d.key()
		kid := d.value(depth + 1)
		kid.Field = field
		d.eat(',')
		if field == "location" && kid.form == scalar {
			at, _ := strconv.ParseInt(kid.text, 10, 32) // a tablespace's location is a path
			node.at = int32(at)
			continue
		}
		if node.text == "" {
			node.text = kindWithField(field)
		}
		d.pending = append(d.pending, kid)
	}
	node.kids = d.pending[mark:]
	if leaf, ok := collapse(&node); ok {
		d.pending = d.pending[:mark]
		return leaf
	}
	node.kids = d.take(mark)
	return node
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

// collapse replaces the objects that only wrap a value or a list.
func collapse(n *Node) (Node, bool) {
	only := n.Item(0)
	switch n.text {
	case "List":
		if only == nil {
			return Node{form: list}, true
		}
		return Node{form: list, kids: only.kids}, true
	case "String", "Float", "Boolean", "BitString":
		return Node{form: scalar, text: only.Text()}, true
	case "Integer":
		return Node{form: scalar, text: orZero(only.Text())}, true
	case "A_Const":
		leaf := Node{form: constant, text: only.Item(0).Text(), at: n.at}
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
		return leaf, true
	}
	return Node{}, false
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
