package setup

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// A node is a value in a JSON5 text, by its place. JSON, with or without comments,
// is JSON5. The libraries that read it drop the places and the comments.
type node struct {
	start, end int
	key        string // if it is a member
	keyStart   int    // or start, if it is not
	children   []*node
}

const maxDepth = 200

var (
	blank  = lazy.Regexp(`^(?:[\s\x{feff}\x{a0}]+|//[^\n]*|/\*(?s:.*?)\*/)*`)
	scalar = lazy.Regexp(`^(?:"(?:[^"\\\n]|\\\r\n|\\(?s:.))*"|'(?:[^'\\\n]|\\\r\n|\\(?s:.))*'|[\pL\pN_$.+-]+)`)
)

type scanner struct {
	text []byte
	at   int
}

func parseJSON5(text []byte) (*node, error) {
	s := &scanner{text: text}
	root, err := s.value(0)
	if err == nil && s.peek() != 0 {
		err = s.expected("the end of the file")
	}
	return root, err
}

// peek passes over space and comments. It returns 0 at the end.
func (s *scanner) peek() byte {
	if s.at += len(blank().Find(s.text[s.at:])); s.at == len(s.text) {
		return 0
	}
	return max(s.text[s.at], 1)
}

func (s *scanner) take(c byte) bool {
	found := s.peek() == c
	if found {
		s.at++
	}
	return found
}

func (s *scanner) expected(what string) error {
	return fmt.Errorf("line %d: expected %s", bytes.Count(s.text[:s.at], []byte("\n"))+1, what)
}

func (s *scanner) value(depth int) (*node, error) {
	opening := s.peek()
	n := &node{start: s.at, keyStart: s.at}
	if opening != '{' && opening != '[' {
		if s.at += len(scalar().Find(s.text[s.at:])); s.at == n.start {
			return nil, s.expected("a value")
		}
		n.end = s.at
		return n, nil
	}
	if depth == maxDepth {
		return nil, s.expected("less nesting")
	}
	s.at++
	closing := opening + 2
	for !s.take(closing) {
		child, err := s.value(depth + 1)
		if err == nil && opening == '{' {
			child, err = s.member(child, depth)
		}
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
		if !s.take(',') && s.peek() != closing {
			return nil, s.expected("a comma or " + string(closing))
		}
	}
	n.end = s.at
	return n, nil
}

func (s *scanner) member(key *node, depth int) (*node, error) {
	if !s.take(':') {
		return nil, s.expected("a colon")
	}
	n, err := s.value(depth + 1)
	if err == nil {
		n.key, n.keyStart = strings.Trim(string(s.text[key.start:key.end]), `"'`), key.start
	}
	return n, err
}

// member returns the last of that name, which is the one that counts, or nil.
func (n *node) member(key string) (found *node) {
	if n == nil {
		return nil
	}
	for _, child := range n.children {
		if child.key == key {
			found = child
		}
	}
	return found
}
