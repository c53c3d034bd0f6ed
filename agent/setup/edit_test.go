package setup

import (
	"strings"
	"testing"
)

func TestJSONKeepsAllElse(t *testing.T) {
	for _, tt := range []struct{ name, before, after string }{
		{"no file", "", "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"},
		{"only a comment", "// mine", "// mine\n{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"},
		{"order and numbers", "{\n\t\"z\": 1.50,\n\t\"m\": 12345678901234567890\n}", "{\n\t\"z\": 1.50,\n\t\"m\": 12345678901234567890,\n\t\"a\": {\n\t\t\"b\": 1\n\t}\n}"},
		{"a comment after the last", "{\n  a: {\n    x: 'it\\'s // }' // why\n  }\n}", "{\n  a: {\n    x: 'it\\'s // }', // why\n    \"b\": 1\n  }\n}"},
		{"a trailing comma", "{\n  a: {\n    x: [1,], /* } */\n  },\n}", "{\n  a: {\n    x: [1,], /* } */\n    \"b\": 1\n  },\n}"},
		{"CRLF and a BOM", "\ufeff{\r\n  \"a\": {}\r\n}\r\n", "\ufeff{\r\n  \"a\": {\r\n    \"b\": 1\r\n  }\r\n}\r\n"},
		{"an old value", `{"a": {"b": [2], "c": 3}}`, `{"a": {"b": 1, "c": 3}}`},
		{"null", `{"a": null}`, "{\"a\": {\n  \"b\": 1\n}}"},
		{"cut short", "{\n\"a\": {", "line 2: expected a value"},
		{"two values", "{} {}", "line 1: expected the end of the file"},
		{"a list in the way", `{"a": []}`, "a should have the form {}"},
		{"no object", `[]`, "the file should have the form {}"},
		{"too deep", strings.Repeat("[", 1000), "line 1: expected less nesting"},
	} {
		checkEdit(t, tt.name, tt.before, tt.after, func(text []byte) ([]byte, error) {
			d := newDocument(text)
			d.set([]byte("1"), "a", "b")
			return d.text, d.err
		})
	}
}

func TestTOMLKeepsAllElse(t *testing.T) {
	for _, tt := range []struct{ name, before, after string }{
		{"no file", "", "[s.w]\nk = 1\n"},
		{"no last newline", "model = 'x' # mine", "model = 'x' # mine\n[s.w]\nk = 1\n"},
		{"a header inside text", "a = '''\n[s.w]\nk = 2\n'''\n", "a = '''\n[s.w]\nk = 2\n'''\n\n[s.w]\nk = 1\n"},
		{"an old value", "[s.\"w\"]\nk = [\n 2,\n] # why\nx = 3\n[t]\nk = 4\n", "[s.\"w\"]\nk = 1 # why\nx = 3\n[t]\nk = 4\n"},
		{"CRLF and a BOM", "\ufeff[s.w] # ours\r\nx = 3 # why\r\n\r\n[t]\r\n", "\ufeff[s.w] # ours\r\nx = 3 # why\r\nk = 1\r\n\r\n[t]\r\n"},
		{"inline", "s = {v = 1}\n", "s is written inline; write its entries as tables, such as [s.w]"},
	} {
		checkEdit(t, tt.name, tt.before, tt.after, func(text []byte) ([]byte, error) { return setTOML(text, []string{"s", "w"}, "k", []byte("1")) })
	}
}

// checkEdit wants the text or the error, and the same text from a second edit.
func checkEdit(t *testing.T, name, before, want string, edit func([]byte) ([]byte, error)) {
	t.Helper()
	got, err := edit([]byte(before))
	if err != nil {
		got = []byte(err.Error())
	} else if again, _ := edit(got); string(again) != string(got) {
		t.Errorf("%s: a second edit made %q of %q", name, again, got)
	}
	if string(got) != want {
		t.Errorf("%s:\n got %q\nwant %q", name, got, want)
	}
}
