package policy

import "slices"

// An Outline is the part of the policy that concerns one agent on one endpoint.
// It is for telling the agent; only [Set.Decide] says what becomes of an action.
type Outline struct {
	// Usable are the verbs that some rule in force could let through, and
	// Grantable those for which a grant would switch a rule on.
	Usable, Grantable []*VerbSpec

	Clauses []Clause
}

// A Clause is a rule, cut down to an outline's endpoint and verbs.
type Clause struct {
	Rule            *Rule
	Verbs           []Verb
	Targets, Except []string // no targets means all
}

// Outline is empty for an endpoint that the agent cannot use, even with a grant.
func (s *Set) Outline(agent string, endpoint Endpoint, profiles ...string) Outline {
	var outline Outline
	rules := s.endpoints[endpoint.Name]
	if rules == nil {
		return outline
	}
	verbsOf := map[*Rule][]*VerbSpec{}
	for _, vocabulary := range endpoint.Vocabularies {
		for i := range vocabulary.Verbs {
			verb := &vocabulary.Verbs[i]
			keeps := func(p profile) bool { return p[endpoint.Name][verb.Verb] != nil }
			if rules.byVerb[verb.Verb] == nil || s.profiles.excluding(agent, profiles, keeps) != "" {
				continue
			}
			entries := slices.DeleteFunc(slices.Clone(rules.byVerb[verb.Verb].entries), func(e *entry) bool { return !e.names(agent) })
			if slices.ContainsFunc(entries, (*entry).deniesAll) || !slices.ContainsFunc(entries, func(e *entry) bool { return e.rule.Verdict != Deny }) {
				continue
			}
			if slices.ContainsFunc(entries, func(e *entry) bool { return e.rule.Verdict != Deny && s.switchedOn(e, agent) }) {
				outline.Usable = append(outline.Usable, verb)
			}
			if slices.ContainsFunc(entries, func(e *entry) bool { return e.rule.Granted }) {
				outline.Grantable = append(outline.Grantable, verb)
			}
			for _, e := range entries {
				if verbsOf[e.rule] == nil {
					outline.Clauses = append(outline.Clauses, Clause{Rule: e.rule})
				}
				verbsOf[e.rule] = append(verbsOf[e.rule], verb)
			}
		}
	}
	for i := range outline.Clauses {
		clause := &outline.Clauses[i]
		verbs := verbsOf[clause.Rule]
		clause.Targets, clause.Except = Suiting(clause.Rule.Targets, verbs), Suiting(clause.Rule.Except, verbs)
		for _, verb := range verbs {
			clause.Verbs = append(clause.Verbs, verb.Verb)
		}
	}
	return outline
}

func (e *entry) deniesAll() bool {
	return e.rule.Verdict == Deny && e.when == nil && len(e.except) == 0 && anyPattern(e.targets, (*pattern).exempts, &Target{Open: true})
}

// Suiting returns the targets that one of the verbs can have. A scope's others
// are for its other endpoints.
func Suiting(targets []Located, verbs []*VerbSpec) (texts []string) {
	for _, target := range targets {
		if slices.ContainsFunc(verbs, func(verb *VerbSpec) bool {
			_, err := compilePattern(target.Text, verb.Syntax)
			return err == nil
		}) {
			texts = append(texts, target.Text)
		}
	}
	return texts
}
