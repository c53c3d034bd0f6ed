package policy

// A Matcher tells which targets a deny with the same targets and exceptions would touch.
type Matcher struct{ selector }

// NewMatcher leaves out the patterns that are not valid in the syntax.
func NewMatcher(syntax *Syntax, targets, except []Located) *Matcher {
	var m Matcher
	m.targets, _ = compilePatterns(targets, syntax) // Compile reports those that suit no syntax
	m.except, _ = compilePatterns(except, syntax)
	return &m
}

// Touches reports whether the patterns and t have anything in common.
func (m *Matcher) Touches(t Target) bool { return m.touches(&t) }
