package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A document is a JSON or JSON5 file in which every byte stays that an edit is
// not about. After the first problem, edits do nothing.
type document struct {
	text []byte
	root *node
	err  error
}

func newDocument(text []byte) *document {
	if len(blank().Find(text)) == len(text) {
		if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = append(text, '\n')
		}
		text = append(text, "{}\n"...)
	}
	d := &document{text: text}
	d.root, d.err = parseJSON5(text)
	return d
}

func (d *document) source(n *node) string { return string(d.text[n.start:n.end]) }

func (d *document) find(path ...string) *node {
	n := d.root
	for _, key := range path {
		n = n.member(key)
	}
	return n
}

// set gives the member at path a value, in JSON, and makes the objects above it.
func (d *document) set(value []byte, path ...string) {
	last := len(path) - 1
	if found := d.find(path...); found != nil {
		d.replace(found, value)
	} else if parent := d.container("{}", path[:last]...); parent != nil {
		d.insert(parent, string(encode(path[last]))+": ", value)
	}
}

// container returns the object or array at path, which it makes if need be.
func (d *document) container(empty string, path ...string) *node {
	if found := d.find(path...); d.err == nil && (found == nil || d.source(found) == "null") {
		d.set([]byte(empty), path...)
	}
	found := d.find(path...)
	if d.err == nil && d.text[found.start] != empty[0] {
		d.err = fmt.Errorf("%s should have the form %s", cmp.Or(strings.Join(path, "."), "the file"), empty)
	}
	if d.err != nil {
		return nil
	}
	return found
}

func (d *document) replace(n *node, value []byte) {
	var compact bytes.Buffer
	if json.Compact(&compact, d.text[n.start:n.end]) != nil || !bytes.Equal(compact.Bytes(), value) {
		d.splice(n.start, n.end, d.format(value, d.indentAt(n.keyStart)))
	}
}

// insert adds a last child, below any comment that follows the one before.
func (d *document) insert(parent *node, label string, value []byte) {
	outer := d.indentAt(parent.start)
	indent, comma, afterLast := outer+d.unit(), "", parent.start+1
	if len(parent.children) > 0 {
		last := parent.children[len(parent.children)-1]
		if bytes.Contains(d.text[parent.start:last.keyStart], []byte("\n")) {
			indent = d.indentAt(last.keyStart)
		}
		if afterLast = last.end; (&scanner{text: d.text, at: afterLast}).peek() != ',' {
			comma = ","
		}
	}
	rest := string(d.text[afterLast : parent.end-1])
	kept := strings.TrimRight(rest, " \t\r\n")
	tail := rest[len(kept):]
	if !strings.Contains(tail, "\n") {
		tail = newline(d.text) + outer
	}
	d.splice(afterLast, parent.end-1, comma+kept+newline(d.text)+indent+label+d.format(value, indent)+tail)
}

func (d *document) splice(start, end int, text string) {
	if d.err == nil {
		d.text = slices.Concat(d.text[:start], []byte(text), d.text[end:])
		d.root, d.err = parseJSON5(d.text)
	}
}

func (d *document) format(value []byte, indent string) string {
	var text bytes.Buffer
	_ = json.Indent(&text, value, indent, d.unit()) // it is JSON of our own making
	return strings.ReplaceAll(text.String(), "\n", newline(d.text))
}

func (d *document) unit() string {
	if len(d.root.children) == 0 {
		return "  "
	}
	return cmp.Or(d.indentAt(d.root.children[0].keyStart), "  ")
}

func (d *document) indentAt(offset int) string {
	line := d.text[bytes.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

func newline(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// encode returns compact JSON. That of a string or a list of strings is TOML too.
func encode[T any](value T) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // only strings, numbers, lists and structs
	return bytes.TrimSpace(text.Bytes())
}
