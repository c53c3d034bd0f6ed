package policy

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Glob is one segment of a rule's target.
type Glob struct {
	pieces []string // the literal text between stars
	deep   bool
	folded bool
}

// Deep is **, which matches any number of segments, or none.
var Deep = Glob{deep: true}

// Literal matches exactly name, whatever characters it holds.
func Literal(name string) Glob {
	return Glob{pieces: []string{name}}
}

// ParseGlob reads one segment, in which * matches any run of characters.
func ParseGlob(text string) (Glob, error) {
	switch {
	case text == "":
		return Glob{}, errors.New("a segment is empty; write * to match any name")
	case text == "**":
		return Deep, nil
	case strings.Contains(text, "**"):
		return Glob{}, fmt.Errorf("** must be a whole segment; within one, write %q", strings.ReplaceAll(text, "**", "*"))
	}
	return Glob{pieces: strings.Split(text, "*")}, nil
}

// Map returns the glob with convert applied to the literal text between its
// stars, for syntaxes that have escapes.
func (g Glob) Map(convert func(string) string) Glob {
	pieces := make([]string, len(g.pieces))
	for i, piece := range g.pieces {
		pieces[i] = convert(piece)
	}
	g.pieces = pieces
	return g
}

// IgnoringCase returns the glob that also matches other letter cases.
func (g Glob) IgnoringCase() Glob {
	g.folded = true
	return g.Map(foldCase)
}

func (g Glob) isLiteral() bool { return len(g.pieces) == 1 }

func (g Glob) isEmpty() bool { return g.isLiteral() && g.pieces[0] == "" }

func (g Glob) isStar() bool {
	return len(g.pieces) == 2 && g.pieces[0] == "" && g.pieces[1] == ""
}

// usualNameBytes is how long a name can be matched without allocating.
const usualNameBytes = 128

func (g *Glob) matches(name string) bool {
	switch {
	case g.isLiteral() && name == g.pieces[0]:
		return true
	case g.isStar():
		return name != "" // so that /users/* does not name /users/
	}
	var buffer [usualNameBytes]byte
	if g.folded {
		return g.matchesExactly(appendFolded(buffer[:0], name))
	}
	return g.matchesExactly(append(buffer[:0], name...))
}

func (g *Glob) matchesExactly(name []byte) bool {
	if g.isLiteral() {
		return string(name) == g.pieces[0]
	}
	last := len(g.pieces) - 1
	name, ok := bytes.CutPrefix(name, []byte(g.pieces[0]))
	for _, piece := range g.pieces[1:last] {
		if !ok {
			break
		}
		_, name, ok = bytes.Cut(name, []byte(piece))
	}
	return ok && bytes.HasSuffix(name, []byte(g.pieces[last]))
}

func foldCase(s string) string { return string(appendFolded(nil, s)) }

func appendFolded(folded []byte, s string) []byte {
	for _, r := range s {
		switch {
		case r >= utf8.RuneSelf:
			// Lower case alone misses letters such as the long s, which servers read as S.
			r = unicode.ToLower(unicode.ToUpper(r))
		case 'A' <= r && r <= 'Z':
			r += 'a' - 'A'
		}
		folded = utf8.AppendRune(folded, r)
	}
	return folded
}
