// Package plaintext makes an agent's text safe to show to a person. Whatever
// could drive a terminal, hide itself or reorder its neighbours is spelled out
// as an escape, such as \x1b or \u202e.
package plaintext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// Line returns text as one line in which every character can be seen.
func Line(text string) string {
	return escape(text, Visible)
}

// Block is like [Line] but keeps newlines and tabs. CRLF counts as a newline.
func Block(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) bool {
		return r == '\n' || r == '\t' || Visible(r)
	})
}

// Log takes text that is safe on a terminal, and spells out what a CI runner would
// obey as a command: :: at the start of a line, and ##[ anywhere.
func Log(text string) string {
	return leadingColons().ReplaceAllString(strings.ReplaceAll(text, "##[", `##\x5b`), `$1\x3a:`)
}

var leadingColons = lazy.Regexp(`(?m)^([ \t]*)::`)

// Visible reports whether r is a plain space or draws something.
func Visible(r rune) bool {
	const brailleBlank = 0x2800
	if r < utf8.RuneSelf {
		return unicode.IsPrint(r)
	}
	return unicode.IsPrint(r) && r != brailleBlank &&
		!unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func escape(text string, keep func(rune) bool) string {
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case keep(r):
			out.WriteString(text[:size])
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		text = text[size:]
	}
	return out.String()
}
