package syntax

import (
	"errors"
	"strings"
)

// ParseStored reads a pg_node_tree, such as a view's query, which looks like
// {KIND :field value :field (item item)}. Names keep their backslashes.
func ParseStored(text string) (*Node, error) {
	r := storedReader{text: text}
	root := r.value(r.next())
	if r.broken || r.next() != "" {
		return nil, errors.New("the stored tree has an unknown format")
	}
	return &root, nil
}

type storedReader struct {
	builder
	text   string
	at     int
	broken bool
}

func (r *storedReader) next() string {
	r.at = skipSpaces(r.text, r.at)
	start := r.at
	for r.at < len(r.text) && strings.IndexByte("(){} \n\t", r.text[r.at]) < 0 {
		if r.text[r.at] == '\\' {
			r.at++
		}
		r.at++
	}
	r.at = min(max(r.at, start+1), len(r.text))
	return r.text[start:r.at]
}

func skipSpaces(text string, i int) int {
	for i < len(text) && (text[i] == ' ' || text[i] == '\n' || text[i] == '\t') {
		i++
	}
	return i
}

func (r *storedReader) value(token string) Node {
	mark := len(r.pending)
	switch token {
	case "{":
		kind := r.next()
		for !r.broken {
			field, ok := strings.CutPrefix(r.next(), ":")
			if !ok {
				r.broken = field != "}"
				break
			}
			kid := r.fieldValue()
			kid.Field = field
			r.pending = append(r.pending, kid)
		}
		return Node{text: kind, kids: r.take(mark)}
	case "(":
		return r.items(")")
	case "", ")", "}":
		r.broken = true
	}
	return Node{form: scalar, text: token}
}

// fieldValue also reads a datum, "4 [ 0 64 0 0 ]", as the list of its bytes.
func (r *storedReader) fieldValue() Node {
	value := r.value(r.next())
	if byteAt(r.text, skipSpaces(r.text, r.at)) != '[' {
		return value
	}
	r.next()
	return r.items("]")
}

func (r *storedReader) items(closer string) Node {
	mark := len(r.pending)
	for token := r.next(); token != closer && !r.broken; token = r.next() {
		item := r.value(token)
		r.pending = append(r.pending, item)
	}
	return Node{form: list, kids: r.take(mark)}
}
