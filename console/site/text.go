package site

import (
	"fmt"
	"html"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// maxMarks bounds the elements in one text. Escapes past it are written without a highlight.
const maxMarks = 2000

func markLine(text string) template.HTML { return mark(text, plaintext.Line) }

func markBlock(text string) template.HTML {
	return mark(strings.ReplaceAll(text, "\r\n", "\n"), plaintext.Block)
}

// mark returns text as HTML, with what cannot be seen spelled out by escape and
// highlighted, which tells it from the same escape typed as plain characters.
func mark(text string, escape func(string) string) template.HTML {
	hidden := func(r rune) bool {
		return r == utf8.RuneError || (!plaintext.Visible(r) && escape(string(r)) != string(r))
	}
	var out strings.Builder
	for range maxMarks {
		start := strings.IndexFunc(text, hidden)
		if start < 0 {
			break
		}
		rest := strings.TrimLeftFunc(text[start:], hidden)
		fmt.Fprintf(&out, "%s<mark>%s</mark>", html.EscapeString(text[:start]), html.EscapeString(escape(text[start:len(text)-len(rest)])))
		text = rest
	}
	return template.HTML(out.String() + html.EscapeString(escape(text))) //nolint:gosec // every piece is escaped above
}

// An excerpt is the beginning of a text, and how many characters follow it.
type excerpt struct {
	Text string
	Left int
}

// A room is how much a short form may still show.
type room struct {
	characters, lines int
	overflowed        bool
}

func (r *room) fit(text string) excerpt {
	r.lines--
	for i, character := range text {
		if character == '\n' {
			r.lines--
		}
		if r.characters--; r.characters < 0 || r.lines < 0 {
			r.overflowed = true
			return excerpt{text[:i], utf8.RuneCountInString(text[i:])}
		}
	}
	return excerpt{Text: text}
}

// summarize gives the beginning of a text as one line of a table.
func summarize(text string) excerpt {
	const characters = 160
	summary := (&room{characters: characters, lines: characters}).fit(text)
	summary.Text = strings.Join(strings.FieldsFunc(summary.Text, func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) }), " ")
	return summary
}

// excerpts are the first of several texts, and how many follow them.
type excerpts struct {
	Items []excerpt
	Left  int
}

func (r *room) fitAll(texts []string) (list excerpts) {
	for i, text := range texts {
		if r.characters <= 0 || r.lines <= 0 {
			r.overflowed, list.Left = true, len(texts)-i
			break
		}
		list.Items = append(list.Items, r.fit(text))
	}
	return list
}

// clock writes a time that the script restates in the reader's own zone and the given style.
func clock(style string, t time.Time) template.HTML {
	t = t.UTC()
	return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s">%s UTC</time>`, //nolint:gosec // the style is a template's constant
		style, t.Format("2006-01-02T15:04:05.000Z"), t.Format(time.DateTime)))
}

// count groups a number's digits in threes.
func count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}
