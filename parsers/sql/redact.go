package sql

import (
	"regexp"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

const (
	redacted       = "[redacted]"
	maxRedactDepth = 4 // SQL in a string in a string, and so on
)

// mayHoldSecret reports whether a kind of statement has a place for a password.
func mayHoldSecret(kind string) bool {
	for _, word := range []string{"Role", "UserMapping", "Subscription", "Foreign", "Fdw", "System", "Function", "AlterDatabaseSet"} {
		if strings.Contains(kind, word) {
			return true
		}
	}
	return kind == "DoStmt" || kind == "AlterTableStmt" || kind == "CopyStmt"
}

// Redact returns the script's text with its passwords hidden.
func (s *Script) Redact(text string) string {
	if !s.holdsSecrets {
		return text
	}
	return RedactUnparsed(text)
}

// HidesParams reports whether bound values may be passwords.
func (s *Script) HidesParams() bool { return s.holdsSecrets }

// RedactUnparsed hides the passwords that lexing finds, in text that need not
// parse. It hides as little else as it can, so that an approver sees the rest.
func RedactUnparsed(text string) string { return redact(text, 0) }

var (
	// secretName matches a word after which a string is a secret: PASSWORD, or an option.
	secretName = regexp.MustCompile(`(?i)(password|passwd|passphrase|secret|secret_?(access_?)?key|api_?key|token|^"?pwd)"?$`)

	// secretPart matches a password within a connection string or URL, as its last group.
	secretPart = regexp.MustCompile(`(?i)(password\s*=\s*)(?:''(?:[^'\\]|\\.)*''|'(?:[^'\\]|\\.)*'|(?:[^\s'\\]|\\.)+)|(://[^:/@\s]*:)[^@\s]+(@)`)

	// secretGap matches SQL that is being put together, up to where its password goes.
	secretGap = regexp.MustCompile(`(?i)password(\s*=?\s*'*\s*$|\s*=?\s*'*%(\d+\$)?[Ls])`)
)

func redact(text string, depth int) string {
	lexer := syntax.Lexer{Text: text}
	var edits []edit
	afterName, inGap := false, false
	for token := lexer.Next(); token.Kind != syntax.End; token = lexer.Next() {
		word := text[token.Start:token.Stop]
		switch {
		case token.IsString():
			open, body, end := splitString(token.Kind, word)
			hidden := redacted
			if !afterName && !inGap {
				hidden = redactBody(body, token.Kind, depth)
				inGap = (depth > 0 || token.Kind != syntax.DollarString) && secretGap.MatchString(body)
			}
			if hidden != body {
				edits = append(edits, edit{token.Start, token.Stop, open + hidden + end})
			}
			afterName = false
		case afterName && token.Kind == syntax.QuotedName && depth == 0 && !secretName.MatchString(word): // the wrong quotes
			edits = append(edits, edit{token.Start, token.Stop, `"` + redacted + `"`})
			afterName = false
		case afterName && (lexer.Is(token, "u") || word == "&"): // U&'...'
		default:
			afterName = token.Kind != syntax.Symbol && len(word) >= 3 && secretName.MatchString(word)
			inGap = inGap && word != ";"
		}
	}
	if edits == nil {
		return text
	}
	return applyEdits(text, edits)
}

func splitString(kind syntax.TokenKind, quoted string) (open, body, end string) {
	end = "'"
	open = quoted[:strings.IndexByte(quoted, '\'')+1]
	if kind == syntax.DollarString {
		open = quoted[:strings.IndexByte(quoted[1:], '$')+2]
		end = open
	}
	body, closed := strings.CutSuffix(quoted[len(open):], end)
	if !closed {
		end = ""
	}
	return open, body, end
}

// redactBody deals with a string, which may be SQL or a connection string.
func redactBody(body string, kind syntax.TokenKind, depth int) string {
	plain := body
	if kind == syntax.EscapeString {
		plain = strings.ReplaceAll(plain, `\'`, `''`)
	}
	if kind != syntax.DollarString {
		plain = strings.ReplaceAll(plain, `''`, `'`)
	}
	hidden := plain
	if depth < maxRedactDepth && strings.ContainsAny(plain, `'$`) {
		hidden = redact(plain, depth+1)
	}
	if hidden = secretPart.ReplaceAllString(hidden, "${1}${2}"+redacted+"${3}"); hidden == plain {
		return body
	}
	if kind != syntax.DollarString {
		hidden = strings.ReplaceAll(hidden, `'`, `''`)
	}
	return hidden
}
