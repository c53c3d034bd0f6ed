package syntax

import "strings"

// A TokenKind is a class of tokens.
type TokenKind uint8

const (
	End          TokenKind = iota
	Word                   // a keyword or an unquoted name
	QuotedName             // "name"
	Number                 // digits, with at most one point
	String                 // 'text', in which a backslash is an ordinary character
	EscapeString           // E'text'
	DollarString           // $tag$text$tag$
	Symbol                 // any other byte
)

// A Token is the bytes from Start up to Stop.
type Token struct {
	Kind        TokenKind
	Start, Stop int
}

// IsString reports whether the token is a string in any kind of quotes.
func (t Token) IsString() bool {
	return t.Kind == String || t.Kind == EscapeString || t.Kind == DollarString
}

// A Lexer finds comments, strings and names exactly where PostgreSQL does with
// standard_conforming_strings on. It never fails: what is left open runs to the
// end of the text. Operators come out a byte at a time.
type Lexer struct {
	Text string
	At   int
}

// Next returns the next token that is not a comment.
func (l *Lexer) Next() Token {
	text := l.Text
	start := skip(text, l.At, blank)
	if c := byteAt(text, start); c == '-' || c == '/' {
		start = skipBlanks(text, start)
	}
	if start == len(text) {
		l.At = start
		return Token{End, start, start}
	}
	kind, stop := Symbol, start+1
	switch c := text[start]; {
	case classes[c]&letter != 0:
		kind, stop = Word, skip(text, stop, letter|digit|dollar)
		if stop == start+1 && byteAt(text, stop) == '\'' {
			switch c | 0x20 {
			case 'e':
				kind, stop = EscapeString, stringEnd(text, stop+1, true)
			case 'b', 'x':
				stop = bitsEnd(text, stop+1)
			}
		}
	case classes[c]&digit != 0:
		kind, stop = Number, skip(text, stop, digit)
		if byteAt(text, stop) == '.' && byteAt(text, stop+1) != '.' {
			stop = skip(text, stop+1, digit)
		}
		if classes[byteAt(text, stop)]&letter != 0 { // an exponent, a base or a mistake
			kind, stop = Word, skip(text, stop, letter|digit)
		}
	case c == '\'':
		kind, stop = String, stringEnd(text, stop, false)
	case c == '"':
		kind, stop = QuotedName, nameEnd(text, stop)
	case c == '$':
		kind, stop = dollarEnd(text, start)
	}
	l.At = stop
	return Token{kind, start, stop}
}

// Is reports whether the token is the given lower-case keyword or symbol.
func (l *Lexer) Is(t Token, word string) bool {
	return t.Stop-t.Start == len(word) && strings.EqualFold(l.Text[t.Start:t.Stop], word)
}

const (
	letter = 1 << iota
	digit
	dollar
	blank
)

var classes = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c|0x20 >= 'a' && c|0x20 <= 'z', c == '_', c >= 0x80:
			table[c] = letter
		case c >= '0' && c <= '9':
			table[c] = digit
		case c == '$':
			table[c] = dollar
		case c == ' ', c >= '\t' && c <= '\r':
			table[c] = blank
		}
	}
	return table
}()

func byteAt(text string, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

func skip(text string, i int, class uint8) int {
	for i < len(text) && classes[text[i]]&class != 0 {
		i++
	}
	return i
}

func skipBlanks(text string, i int) int {
	for {
		i = skip(text, i, blank)
		switch c := byteAt(text, i); {
		case c == '-' && byteAt(text, i+1) == '-':
			i = lineEnd(text, i)
		case c == '/' && byteAt(text, i+1) == '*':
			i = commentEnd(text, i+2)
		default:
			return i
		}
	}
}

func lineEnd(text string, i int) int {
	for i < len(text) && text[i] != '\n' && text[i] != '\r' {
		i++
	}
	return i
}

func commentEnd(text string, i int) int {
	for depth := 1; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

func stringEnd(text string, i int, escapes bool) int {
	for ; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && escapes, c == '\'' && byteAt(text, i+1) == '\'':
			i++
		case c == '\'':
			quote, ok := continuation(text, i+1)
			if !ok {
				return i + 1
			}
			i = quote
		}
	}
	return len(text)
}

// bitsEnd is for B'01' and X'ff', in which a doubled quote is not an escape.
func bitsEnd(text string, i int) int {
	for ; i < len(text); i++ {
		if text[i] == '\'' {
			quote, ok := continuation(text, i+1)
			if !ok {
				return i + 1
			}
			i = quote
		}
	}
	return len(text)
}

// continuation finds the quote that carries a string on after a line break.
func continuation(text string, i int) (quote int, ok bool) {
	for ; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' || c == '\r':
			ok = true
		case c == '-' && byteAt(text, i+1) == '-':
			i = lineEnd(text, i) - 1
		case classes[c] != blank:
			return i, ok && c == '\''
		}
	}
	return i, false
}

func nameEnd(text string, i int) int {
	for ; i < len(text); i++ {
		if text[i] == '"' {
			if i++; byteAt(text, i) != '"' {
				return i
			}
		}
	}
	return len(text)
}

func dollarEnd(text string, start int) (TokenKind, int) {
	if classes[byteAt(text, start+1)] == digit {
		return Word, skip(text, start+1, digit) // a parameter
	}
	i := skip(text, start+1, letter|digit)
	if byteAt(text, i) != '$' {
		return Symbol, start + 1
	}
	tag := text[start : i+1]
	if length := strings.Index(text[i+1:], tag); length >= 0 {
		return DollarString, i + 1 + length + len(tag)
	}
	return DollarString, len(text)
}
