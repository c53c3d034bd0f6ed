package plaintext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEffect(t *testing.T) {
	for _, tt := range []struct{ protocol, effect, want string }{
		{"postgres", "drop public.orders.-", "drop public.orders"},
		{"postgres", `select "a.b"."$1 ""c""".- (implied)`, `select "a.b"."$1 ""c""" (implied)`},
		{"postgres", "select public.users.email", "select public.users.email"},
		{"postgres", "drop public.-", "drop public.-"},
		{"postgres", `drop "a.b".-`, `drop "a.b".-`},
		{"http", "get /a.b.-", "get /a.b.-"},
	} {
		if got := Effect(tt.protocol, tt.effect); got != tt.want {
			t.Errorf("Effect(%q, %q) = %q, want %q", tt.protocol, tt.effect, got, tt.want)
		}
	}
}

func TestEscaping(t *testing.T) {
	const ordinary = `SELECT 'é', "名前", 'שלום', '\d+', '🙂'`
	for _, tt := range []struct{ name, text, line, block string }{
		{"ordinary text", ordinary, ordinary, ordinary},
		{"layout", "a\n\tb", `a\n\tb`, "a\n\tb"},
		{"Windows newline", "a\r\nb", `a\r\nb`, "a\nb"},
		{"overwriting a line", "DROP\rSHOW\b", `DROP\rSHOW\b`, `DROP\rSHOW\b`},
		{"terminal escape", "\x1b[2J\x7f\u009b", `\x1b[2J\x7f\u009b`, `\x1b[2J\x7f\u009b`},
		{"direction", "a\u202eb\u2066", `a\u202eb\u2066`, `a\u202eb\u2066`},
		{"invisible", "\u200b\ufe0f\u3164\U000e0041", `\u200b\ufe0f\u3164\U000e0041`, `\u200b\ufe0f\u3164\U000e0041`},
		{"false spaces", "\u00a0\u2800\u2028", `\u00a0\u2800\u2028`, `\u00a0\u2800\u2028`},
		{"not UTF-8", "\xff\xe2\x80", `\xff\xe2\x80`, `\xff\xe2\x80`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Line(tt.text); got != tt.line {
				t.Errorf("Line(%q) = %q, want %q", tt.text, got, tt.line)
			}
			if got := Block(tt.text); got != tt.block {
				t.Errorf("Block(%q) = %q, want %q", tt.text, got, tt.block)
			}
		})
	}
}

func TestNoControlOrFormatCharacterSurvives(t *testing.T) {
	for r := range unicode.MaxRune + 1 {
		if !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			continue
		}
		got := Line(string(r))
		if !strings.HasPrefix(got, `\`) || strings.ContainsRune(got, r) || utf8.RuneCountInString(got) != len(got) {
			t.Errorf("Line(%U) = %q", r, got)
		}
	}
}

func TestALogHoldsNoCommand(t *testing.T) {
	got := Log("::error::a\n \t::add-mask::b\nid::text ##[group]c")
	if want := "\\x3a:error::a\n \t\\x3a:add-mask::b\nid::text ##\\x5bgroup]c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
