package sql

import (
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// A stencil masks the texts of one shape without parsing each. It fits those that
// start like the text that it was made from, as far as the last edit.
type stencil struct {
	head, edited string
	plan         *Plan
	size         int
}

// newStencil returns nil if the plan may not hold for other constants.
func newStencil(exact *Script, plan *Plan) *stencil {
	if !plan.Masks || plan.readsPosition || len(exact.text) > maxCachedText {
		return nil
	}
	head := exact.text[:plan.editedUpTo]
	lexer := syntax.Lexer{Text: head}
	for token := lexer.Next(); token.Kind != syntax.End; token = lexer.Next() {
		if lexer.StartsList(token) { // another text's may be longer, and need more edits
			return nil
		}
	}
	edited := plan.Rewrite[:len(plan.Rewrite)-(len(exact.text)-len(head))]
	return &stencil{head, edited, plan, exact.Size() + len(plan.Rewrite) + len(plan.Effects)*effectBytes}
}

// apply returns the text's plan, or nil if the stencil is nil or does not fit.
func (s *stencil) apply(text string) *Plan {
	if s == nil || !strings.HasPrefix(text, s.head) {
		return nil
	}
	plan := *s.plan
	plan.Rewrite = s.edited + text[len(s.head):]
	return &plan
}
