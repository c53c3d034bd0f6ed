package policy

import "slices"

// A Sight is how much of a tree of targets an agent may use a verb on.
type Sight uint8

const (
	Closed  Sight = iota // neither the target nor anything below it
	Hidden               // not the target, but perhaps something below it
	Visible              // the target, but perhaps not all that is below it
	Open                 // the target, and all that is below it
)

// Shows reports whether the target itself is allowed.
func (s Sight) Shows() bool { return s >= Visible }

// Sight judges an action of one effect, as part of another that is under way. A
// hold counts as a deny unless it is among the approved ones. Without below, the
// answer is [Closed] or [Open].
func (s *Set) Sight(a *Action, below bool, approved []string) Sight {
	passes := func(a *Action) bool {
		d := s.Decide(a)
		return d.Verdict == Allow || d.Verdict == Hold && !slices.ContainsFunc(d.Holds, func(rule *Rule) bool { return !slices.Contains(approved, rule.Name) })
	}
	itself := passes(a)
	if !below {
		if itself {
			return Open
		}
		return Closed
	}
	tree := *a
	tree.Effects = []Effect{a.Effects[0]}
	tree.Effects[0].Target.Open = true
	some, conditional := s.survey(&tree)
	switch {
	case itself && !conditional && passes(&tree):
		return Open
	case itself:
		return Visible
	case some:
		return Hidden
	}
	return Closed
}

// survey reports whether any of a set might be allowed, and whether a condition
// has a say, which could tell its members apart.
func (s *Set) survey(a *Action) (some, conditional bool) {
	effect := &a.Effects[0]
	entries, found := s.candidates(a.Endpoint, effect, nil)
	for i := range found.all {
		e := entries[i]
		if !e.names(a.Agent) || !e.touches(&effect.Target) {
			continue
		}
		conditional = conditional || e.when != nil || e.require != nil
		if e.rule.Verdict != Deny {
			some = some || !e.rule.Granted || s.grantFor(a, effect, "", (*selector).touches) != nil
		} else if e.when == nil && anyPattern(e.targets, (*pattern).exempts, &effect.Target) && !anyPattern(e.except, (*pattern).touches, &effect.Target) {
			return false, conditional
		}
	}
	return some, conditional
}
