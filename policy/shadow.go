package policy

import (
	"cmp"
	"maps"
	"slices"
)

// A RulePart is a rule as it applies to one verb on one endpoint.
type RulePart struct {
	Rule     *Rule
	Endpoint string
	Verb     *VerbSpec

	entry *entry
}

// Covers reports whether the part's targets include all of t, whatever its conditions.
func (p RulePart) Covers(t Target) bool { return p.entry.covers(&t) }

// Parts returns every rule's parts, by endpoint and verb.
func (s *Set) Parts() map[*Rule][]RulePart {
	parts := map[*Rule][]RulePart{}
	for _, name := range slices.Sorted(maps.Keys(s.endpoints)) {
		byVerb := s.endpoints[name].byVerb
		for _, verb := range slices.Sorted(maps.Keys(byVerb)) {
			for _, e := range byVerb[verb].entries {
				parts[e.rule] = append(parts[e.rule], RulePart{e.rule, name, e.verb, e})
			}
		}
	}
	return parts
}

// Shadows finds rules that can all be removed with no effect's verdict changed, and
// gives for each the rules that make it so. It may miss some, but is never wrong.
func (s *Set) Shadows() map[*Rule][]*Rule {
	parts, shadows := s.Parts(), map[*Rule][]*Rule{}
	// Of two equal rules the later is named, and it then shadows nothing itself.
	rules := slices.SortedFunc(maps.Keys(parts), func(a, b *Rule) int {
		return cmp.Or(cmp.Compare(b.At.Filename, a.At.Filename), b.At.Start.Byte-a.At.Start.Byte, cmp.Compare(b.Name, a.Name))
	})
	for _, rule := range rules {
		if by := s.shadowing(parts[rule], shadows); by != nil {
			shadows[rule] = by
		}
	}
	return shadows
}

func (s *Set) shadowing(parts []RulePart, removed map[*Rule][]*Rule) (by []*Rule) {
	for _, part := range parts {
		for i := range part.entry.targets {
			pattern := &part.entry.targets[i]
			effect := part.Verb.effectOn(pattern)
			entries, found := s.candidates(part.Endpoint, &effect, nil)
			var shadow *Rule
			for i := range found.all {
				if other := entries[i]; removed[other.rule] == nil && other.overrides(part.entry, pattern, &effect.Target) {
					shadow = other.rule
					break
				}
			}
			if shadow == nil {
				return nil
			}
			if !slices.Contains(by, shadow) {
				by = append(by, shadow)
			}
		}
	}
	return by
}

// overrides reports whether e leaves nothing to do for one of another entry's
// patterns, which bounds includes.
func (e *entry) overrides(other *entry, p *pattern, bounds *Target) bool {
	mine, theirs := e.rule, other.rule
	everyAgent := mine.Agents == nil || theirs.Agents != nil && !slices.ContainsFunc(theirs.Agents, func(agent string) bool { return !e.names(agent) })
	switch {
	case mine == theirs || !everyAgent || mine.When != nil || mine.Granted:
		return false
	case mine.Verdict == Deny:
		return anyPattern(e.targets, (*pattern).exempts, bounds) && len(e.except) == 0
	}
	// A hold adds approvers, a condition can deny, and bounds may hide a guarded name.
	spellsMore := slices.ContainsFunc(p.exact[min(len(bounds.Segments), len(p.exact)):], Glob.isLiteral) ||
		slices.ContainsFunc(p.exact, func(g Glob) bool { return g.folded })
	unlimited := other.limits == RowLimits{} && theirs.Budget == Budget{}
	return theirs.Verdict == Allow && theirs.When == nil && theirs.Require == nil && unlimited && !spellsMore && e.covers(bounds)
}
