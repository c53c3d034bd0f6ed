package config

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	// maxDepth bounds the recursion of HCL's parser, which has no limit of its
	// own and would end the process.
	maxDepth = 1000

	// maxNumberBytes bounds the time that it takes to read a number.
	maxNumberBytes = 100
)

// tidy removes what editors add unseen. Only a heredoc could tell the difference,
// and a space after its marker would make it no heredoc at all.
func tidy(text string) string {
	lines := strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	return strings.Join(lines, "\n")
}

// checkText refuses what HCL would misread, crash on, or fail to explain.
func checkText(file File) *hcl.Diagnostic {
	at := hcl.Range{Filename: file.Path, Start: hcl.InitialPos}
	for i, r := range file.Text {
		switch {
		case r == '\n':
			at.Start.Line++
		case r == 0 || (r == utf8.RuneError && !strings.HasPrefix(file.Text[i:], "\ufffd")):
			return policy.ErrorAt(at, "this line has a NUL or a byte that is not UTF-8; save the file as UTF-8 text")
		case r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029':
			// An editor shows a new line where HCL sees a comment go on.
			return policy.ErrorAt(at, "this line ends in %q; save the file with LF or CRLF line endings", r)
		}
	}
	tokens, _ := hclsyntax.LexConfig([]byte(file.Text), file.Path, hcl.InitialPos) // the parser reports the same
	return checkTokens(tokens)
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:          hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// checkTokens takes the depth at a token to be the brackets that are open, plus
// the operators so far in each expression that is. The pieces of a string count
// too, since the parser takes quadratic time to join them.
func checkTokens(tokens hclsyntax.Tokens) *hcl.Diagnostic {
	type bracket struct {
		closer hclsyntax.TokenType
		depth  int // just inside it
	}
	open, depth := []bracket{{}}, 0
	for _, token := range tokens {
		inner := open[len(open)-1]
		switch token.Type {
		case inner.closer:
			open, depth = open[:max(1, len(open)-1)], inner.depth-1
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			depth = inner.depth
		case hclsyntax.TokenNumberLit:
			if len(token.Bytes) > maxNumberBytes {
				return policy.ErrorAt(token.Range, "this number has more than %d digits; shorten it", maxNumberBytes)
			}
		case hclsyntax.TokenInvalid:
			if r, _ := utf8.DecodeRune(token.Bytes); !unicode.IsPrint(r) {
				return policy.ErrorAt(token.Range, "column %d has the invisible character %U; replace it with a plain space", token.Range.Start.Column, r)
			}
		case hclsyntax.TokenIdent, hclsyntax.TokenNewline, hclsyntax.TokenComment, hclsyntax.TokenOBrace, hclsyntax.TokenOQuote:
		default:
			depth++
		}
		if closer, opens := closers[token.Type]; opens {
			depth++
			open = append(open, bracket{closer, depth})
		}
		if depth > maxDepth {
			return policy.ErrorAt(token.Range, "this expression has more than %d operators, open brackets and lines of text; split the rule, or use contains([...], value)", maxDepth)
		}
	}
	return nil
}
