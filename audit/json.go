package audit

import (
	"strconv"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

const (
	// maxKeptBytes is the largest buffer worth keeping for reuse.
	maxKeptBytes = 256 << 10

	hexDigits = "0123456789abcdef"
)

// A buffer collects JSON. Its methods take keys with their punctuation, as in
// `,"agent":`, and leave out empty values.
type buffer []byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	b.reset()
	buffers.Put(b)
}

func (b *buffer) reset() {
	if cap(*b) > maxKeptBytes {
		*b = nil
	}
	*b = (*b)[:0]
}

func (b *buffer) raw(json string) { *b = append(*b, json...) }

func (b *buffer) number(key string, n int64) {
	if n != 0 {
		*b = strconv.AppendInt(append(*b, key...), n, 10)
	}
}

// text adds value, with an ellipsis in place of whatever is past limit.
func (b *buffer) text(key, value string, limit int) {
	if value == "" {
		return
	}
	if len(value) > limit {
		value = prefix(value, limit) + "…"
	}
	b.raw(key)
	b.quote(value)
}

// quote adds a JSON string that is safe to print on a terminal. A byte that is
// not UTF-8 becomes U+FFFD and its value, as in "\ufffdxff". So do the bytes of
// a real U+FFFD, so that no two inputs read alike.
func (b *buffer) quote(text string) {
	out := append(*b, '"')
	for {
		plain := plainPrefix(text)
		out = append(out, text[:plain]...)
		if text = text[plain:]; text == "" {
			break
		}
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', text[0])
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r == utf8.RuneError:
			out = append(append(out, "\ufffdx"...), hexDigits[text[0]>>4], hexDigits[text[0]&15])
			size = 1
		case plaintext.Visible(r):
			out = append(out, text[:size]...)
		default:
			var units [2]uint16
			for _, u := range utf16.AppendRune(units[:0], r) {
				out = append(out, '\\', 'u', hexDigits[u>>12], hexDigits[u>>8&15], hexDigits[u>>4&15], hexDigits[u&15])
			}
		}
		text = text[size:]
	}
	*b = append(out, '"')
}

var isPlain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// plainPrefix counts the leading bytes that JSON takes as they are.
func plainPrefix(text string) int {
	for i := range len(text) {
		if !isPlain[text[i]] {
			return i
		}
	}
	return len(text)
}

// prefix returns at most limit bytes of text, without splitting a character.
func prefix(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit
	for end > 0 && end > limit-utf8.UTFMax+1 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
