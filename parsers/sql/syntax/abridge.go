package syntax

import (
	"slices"
	"strings"
)

const (
	// keptItems of a list always stay, since a list of one can mean something else.
	keptItems = 2

	maxItemShapes = 1024 // remembered for one list
)

// An Abridged text lacks those items of its IN lists, and rows of its VALUES
// lists, that repeat an earlier one but for constants and parameters' numbers.
type Abridged struct {
	Text string

	// Lists has, for each list that lost items, the bytes of Text that are its first.
	Lists []Span
}

// A Span is the bytes from Start up to Stop.
type Span struct{ Start, Stop int }

// Abridge reports false if it leaves nothing out, or if the text has no shape or
// is too large. It only lexes, so it may mistake other things for lists:
// [Abridged.Sound] tells.
func Abridge(text string) (Abridged, bool) {
	if len(text) > MaxBytes || !mayHaveList(text) || strings.IndexByte(text, 0) >= 0 {
		return Abridged{}, false
	}
	a := abridger{Lexer: Lexer{Text: text}}
	for token := a.next(); token.Kind != End; token = a.next() {
		if a.StartsList(token) {
			a.list(a.Is(token, "values"))
		}
	}
	if a.lists == nil || a.failed {
		return Abridged{}, false
	}
	return Abridged{string(append(a.kept, text[a.copied:]...)), a.lists}, true
}

// StartsList reports whether the token that was just read may start a list that [Abridge] cuts.
func (l *Lexer) StartsList(token Token) bool {
	return token.Kind == Word && (l.Is(token, "in") || l.Is(token, "values")) && l.peek() == '('
}

// mayHaveList saves lexing most texts. What it overlooks is only parsed in full.
func mayHaveList(text string) bool {
	for before := range strings.SplitSeq(text, "(") {
		before = strings.TrimRight(before, " \t\r\n")
		for _, word := range [...]string{"in", "values"} {
			if strings.EqualFold(before[max(len(before)-len(word), 0):], word) {
				return true
			}
		}
	}
	return false
}

type abridger struct {
	Lexer
	tokens int
	mark   byte // of the last token
	failed bool

	kept   []byte // what is left of the text up to copied
	copied int
	lists  []Span
	shape  []byte // of the last item
}

func (a *abridger) next() Token {
	token := a.Next()
	if a.mark = markOf(a.Text, token); token.Kind == End {
		return token
	}
	if a.tokens++; a.mark == shapeless || a.tokens > maxTokens {
		a.At, a.failed = len(a.Text), true
	}
	return token
}

// peek returns the first byte of the next token.
func (l *Lexer) peek() byte { return byteAt(l.Text, skipBlanks(l.Text, l.At)) }

func (a *abridger) list(rows bool) {
	if !rows {
		a.next() // the bracket
		if ahead := a.Lexer; ahead.Next().Kind == Word && a.peek() != '$' {
			return // it may be a subquery, with lists of its own
		}
	}
	start := skipBlanks(a.Text, a.At)
	shift, copied := len(a.kept)-a.copied, a.copied
	var first Span
	seen := map[string]bool{}
	for count := 0; ; count++ {
		previous := a.At
		if count > 0 {
			a.next() // the comma
		}
		if rows && a.peek() != '(' || !a.item(rows) {
			break
		}
		if count == 0 {
			first = Span{start + shift, a.At + shift}
		}
		if !seen[string(a.shape)] {
			if len(seen) < maxItemShapes {
				seen[string(a.shape)] = true
			}
		} else if count >= keptItems {
			if previous > a.copied { // the space keeps two tokens from joining
				a.kept = append(append(a.kept, a.Text[a.copied:previous]...), ' ')
			}
			a.copied = a.At
		}
		if a.peek() != ',' {
			break
		}
	}
	if a.copied != copied {
		a.lists = append(a.lists, first)
	}
}

// item reads a row in its brackets, or else all up to the next comma of the list.
func (a *abridger) item(row bool) bool {
	a.shape = a.shape[:0]
	for depth, from := 0, skipBlanks(a.Text, a.At); ; {
		token := a.next()
		if token.Kind == End {
			return false
		}
		switch c := a.Text[token.Start]; {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == '$' && token.Kind == Word:
			a.mark = 'p'
		case c == ';':
			return false
		}
		if a.mark != unmarked {
			a.shape, from = append(append(a.shape, a.Text[from:token.Start]...), 0, a.mark), token.Stop
		}
		if depth < 0 {
			return false
		}
		if depth == 0 && (row || a.peek() == ',' || a.peek() == ')') {
			a.shape = append(a.shape, a.Text[from:token.Stop]...)
			return true
		}
	}
}

// Sound reports whether the grammar agrees that all that lost items were lists,
// and not, say, the arguments of a function named s.in. The trees are the
// statements of the abridged text.
func (a Abridged) Sound(trees []*Node) bool {
	confirmed, left := make([]bool, len(a.Lists)), len(a.Lists)
	for _, tree := range trees {
		for n := range tree.Branches {
			var items *Node
			if n.Kind() == "A_Expr" && n.Str("kind") == "AEXPR_IN" {
				items = n.Get("rexpr")
			} else if n.Field == "valuesLists" {
				items = n
			}
			if items.Len() < keptItems {
				continue
			}
			// Only the list that was cut has its first item in the span, and its second beyond.
			first, second := items.Item(0).place(), items.Item(1).place()
			i, _ := slices.BinarySearchFunc(a.Lists, first+1, func(s Span, at int) int { return s.Stop - at })
			if i < len(a.Lists) && !confirmed[i] && a.Lists[i].Start <= first && a.Lists[i].Stop <= second {
				if confirmed[i], left = true, left-1; left == 0 {
					return true
				}
			}
		}
	}
	return left == 0
}

// place is some byte of the node's text, or -1.
func (n *Node) place() int {
	for below := range n.All {
		if below.at > 0 {
			return below.Offset()
		}
	}
	return -1
}
