package sql

import (
	"cmp"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// takesKey reports whether a function of pgcrypto takes a password.
func takesKey(function string) bool {
	return function == "crypt" || strings.HasPrefix(function, "pgp_sym_") || strings.HasPrefix(function, "pgp_pub_decrypt")
}

// redactKeys hides the strings given to such functions, and the values of custom
// settings such as app.password. These occur in ordinary queries, so unlike
// [redact] it leaves every other value for an approver to see.
func redactKeys(text string) string {
	type group struct { // a statement, or what is in brackets
		opener string
		secret bool
	}
	lexer := syntax.Lexer{Text: text}
	var edits []edit
	open, previous := []group{{}}, ""
	for token := lexer.Next(); token.Kind != syntax.End; token = lexer.Next() {
		word, in := text[token.Start:token.Stop], &open[len(open)-1]
		switch {
		case word == ";":
			open = append(open[:0], group{})
		case word == "(":
			function := lowerASCII(strings.Trim(previous, `"`))
			open = append(open, group{function, takesKey(function)})
		case word == ")" && len(open) > 1:
			open = open[:len(open)-1]
		case token.IsString() && in.secret:
			edits = append(edits, edit{token.Start, token.Stop, "'" + redacted + "'"})
		case in.opener == "":
			in.opener = lowerASCII(word)
		case token.IsString():
			_, body, _ := splitString(token.Kind, word)
			in.secret = in.opener == "set_config" && previous == "(" && secretName.MatchString(body)
		case len(open) == 1 && (in.opener == "set" || in.opener == "alter") && (previous == "." || strings.Contains(word, ".")):
			in.secret = in.secret || secretName.MatchString(word)
		}
		previous = word
	}
	return cmp.Or(applyEdits(text, edits), text)
}
