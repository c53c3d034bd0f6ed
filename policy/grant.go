package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Grant is a scope that one agent has been given for a while. It switches on
// rules that are marked Granted or, if it names a hold rule, stands in for that
// rule's approvals. Whoever keeps it sees to its expiry.
type Grant struct {
	// Label names it in the audit log.
	Label string

	agent, rule string
	selectors   []selector
}

// An Exact is a verb on a target, in a form that can be stored. Unlike a rule's
// target it is no pattern: a * in a name is only a *.
type Exact struct {
	Verb     Verb      `json:"verb"`
	Segments []Segment `json:"segments"`
	Open     bool      `json:"open,omitempty"`
}

// Exact reports false for an effect that no grant can name.
func (e Effect) Exact() (Exact, bool) {
	segments := e.Target.Segments
	ok := len(segments) < maxPatternSegments &&
		!slices.ContainsFunc(segments, func(s Segment) bool { return !utf8.ValidString(s.Name) || (s.Any && s.Guarded) })
	return Exact{e.Verb, slices.Clone(segments), e.Target.Open}, ok
}

func (x Exact) pattern() pattern {
	var exact globs
	for _, segment := range x.Segments {
		glob := Literal(segment.Name)
		if segment.Any {
			glob = Glob{pieces: []string{"", ""}}
		}
		exact = append(exact, glob)
	}
	if x.Open {
		exact = append(exact, Deep)
	}
	return pattern{exact: exact, nested: exact, wide: exact}
}

// NewGrant compiles a grant of verbs and targets, written as in a rule, and of
// exact effects. Its rule may be "".
func NewGrant(agent, rule string, endpoint Endpoint, verbs, targets []string, exact []Exact) (*Grant, error) {
	g := &Grant{agent: agent, rule: rule}
	for _, x := range exact {
		g.selectors = append(g.selectors, selector{endpoint: endpoint.Name, verb: &VerbSpec{Verb: x.Verb}, targets: []pattern{x.pattern()}})
	}
	if len(verbs) == 0 {
		if len(exact) == 0 {
			return nil, errors.New("a grant needs a verb")
		}
		return g, nil
	}
	scope := Scope{Endpoints: unplaced([]string{endpoint.Name}), Verbs: unplaced(verbs), Targets: unplaced(targets)}
	selectors, problems := compileScope(scope, []Endpoint{endpoint}, false)
	if problems.HasErrors() {
		return nil, errors.New(problems[0].Summary)
	}
	g.selectors = append(g.selectors, selectors...)
	return g, nil
}

func unplaced(texts []string) (located []Located) {
	for _, text := range texts {
		located = append(located, Located{Text: text})
	}
	return located
}

// WithGrants returns the same rules with these grants, and no others, in force.
func (s *Set) WithGrants(grants []*Grant) *Set {
	with := *s
	with.grants = map[string][]*Grant{}
	for _, grant := range grants {
		with.grants[grant.agent] = append(with.grants[grant.agent], grant)
	}
	return &with
}

// grantFor finds a grant for the named rule, or for Granted rules if that is "".
func (s *Set) grantFor(a *Action, effect *Effect, rule string, test func(*selector, *Target) bool) *Grant {
	for _, grant := range s.grants[a.Agent] {
		if grant.rule != rule {
			continue
		}
		for i := range grant.selectors {
			if part := &grant.selectors[i]; part.endpoint == a.Endpoint && part.verb.Verb == effect.Verb && test(part, &effect.Target) {
				return grant
			}
		}
	}
	return nil
}

// switchedOn reports whether the entry is in force for any of the agent's targets.
func (s *Set) switchedOn(e *entry, agent string) bool {
	return !e.rule.Granted || slices.ContainsFunc(s.grants[agent], func(g *Grant) bool { return g.rule == "" && g.meets(e) })
}

// meets may say yes where two patterns only seem to overlap.
func (g *Grant) meets(e *entry) bool {
	return e.names(g.agent) && slices.ContainsFunc(g.selectors, func(part selector) bool {
		return part.endpoint == e.endpoint && part.verb.Verb == e.verb.Verb &&
			slices.ContainsFunc(part.targets, func(p pattern) bool { return e.touches(p.bounds()) })
	})
}

// RuleFor returns the hold rule that a new grant is to stand in for, or "" if it
// switches on Granted rules. A grant that would change nothing is an error.
func (s *Set) RuleFor(g *Grant) (string, error) {
	var holds []*Rule
	if rules := s.endpoints[g.selectors[0].endpoint]; rules != nil {
		for _, e := range rules.granting {
			switch {
			case !g.meets(e):
			case e.rule.Granted && g.rule == "":
				return "", nil
			case e.rule.Verdict == Hold && (g.rule == "" || g.rule == e.rule.Name) && !slices.Contains(holds, e.rule):
				holds = append(holds, e.rule)
			}
		}
	}
	switch {
	case len(holds) == 0 && g.rule != "":
		return "", fmt.Errorf("no hold rule named %q holds any of that for agent %q", g.rule, g.agent)
	case len(holds) == 0:
		return "", fmt.Errorf("no hold rule, and no rule with granted = true, names any of that for agent %q, so a grant would change nothing", g.agent)
	case len(holds) > 1:
		var names []string
		for _, rule := range holds {
			names = append(names, rule.Name)
		}
		return "", fmt.Errorf("several rules hold that (%s); choose one with --rule", strings.Join(names, ", "))
	case !holds[0].Waivable() || holds[0].People != nil:
		return "", fmt.Errorf("%s needs a signature, several people or particular people, which a grant cannot replace", holds[0])
	}
	return holds[0].Name, nil
}
