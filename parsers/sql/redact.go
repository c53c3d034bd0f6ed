package sql

import (
	"regexp"
	"slices"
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
	switch {
	case s.holdsSecrets:
		return RedactUnparsed(text)
	case s.holdsKeys:
		return redactKeys(text)
	}
	return text
}

// HidesParams reports whether bound values may be passwords.
func (s *Script) HidesParams() bool { return s.holdsSecrets }

// RedactUnparsed hides the passwords that lexing finds, in text that need not
// parse. It hides as little else as it can, so that an approver sees the rest.
func RedactUnparsed(text string) string { return redactKeys(redact(text, 0)) }

var (
	// secretName matches a word after which a string is a secret: PASSWORD, or an option.
	secretName = regexp.MustCompile(`(?i)(password|passwd|passphrase|secret|secret_?(access_?)?key|api_?key|token|identified|^"?pwd)"?$`)

	// secretPart matches a password within a connection string or URL.
	secretPart = regexp.MustCompile(`(?i)(password\s*=\s*)(?:''(?:[^'\\]|\\.)*''|'(?:[^'\\]|\\.)*'|(?:[^\s'\\]|\\.)+)|(://[^:/@\s]*:)[^@\s]+(@)`)

	// secretGap matches SQL that is being put together, up to where its password goes.
	secretGap = regexp.MustCompile(`(?i)password(\s*=?\s*'*\s*$|\s*=?\s*'*%(\d+\$)?[Ls])`)
)

// A redactor is the state of one statement.
type redactor struct {
	tokens    int
	isDo      bool
	isRole    bool // CREATE or ALTER ROLE
	afterAs   bool
	afterName bool // a secret comes next
	inGap     bool // any later string may be one
}

func redact(text string, depth int) string {
	lexer := syntax.Lexer{Text: text}
	var edits []edit
	var s redactor
	for token := lexer.Next(); token.Kind != syntax.End; token = lexer.Next() {
		word := text[token.Start:token.Stop]
		if hidden := s.next(token, word, depth); hidden != word {
			edits = append(edits, edit{token.Start, token.Stop, hidden})
		}
	}
	if edits == nil {
		return text
	}
	return applyEdits(text, edits)
}

// next returns what to show of a token.
func (s *redactor) next(token syntax.Token, word string, depth int) string {
	is := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
	}
	before := *s
	s.tokens++
	s.isDo = s.isDo || s.tokens == 1 && is("do")
	s.isRole = s.isRole || s.tokens == 2 && is("role", "user", "group")
	s.afterAs, s.afterName = is("as"), false
	switch {
	case word == ";":
		*s = redactor{}
	case token.IsString():
		open, body, end := splitString(token.Kind, word)
		if before.afterName || before.inGap {
			return open + redacted + end
		}
		isCode := before.isDo || before.afterAs
		s.inGap = !isCode && secretGap.MatchString(body)
		return open + redactBody(body, token.Kind, depth, isCode) + end
	case before.afterName && is("=", ":", "by", "text", "varchar", "u", "&"):
		s.afterName = true
	case before.afterName && s.isRole && token.Kind != syntax.Symbol && !is("null") && !secretName.MatchString(word): // its quotes are wrong
		return redacted
	default:
		s.afterName = token.Kind != syntax.Symbol && len(word) >= 3 && secretName.MatchString(word)
	}
	return word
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
func redactBody(body string, kind syntax.TokenKind, depth int, isCode bool) string {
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
	if !isCode {
		hidden = secretPart.ReplaceAllString(hidden, "${1}${2}"+redacted+"${3}")
	}
	if hidden == plain {
		return body
	}
	if kind != syntax.DollarString {
		hidden = strings.ReplaceAll(hidden, `'`, `''`)
	}
	return hidden
}
