package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// diffBudget bounds the steps of one comparison, to a few seconds.
const diffBudget = 60_000_000

// A Version is one side of a comparison.
type Version struct {
	Set    *Set
	Agents []string

	// Source returns one of its conditions as it was written.
	Source func(hcl.Expression) string
}

// A Change is a kind of effect that two versions judge differently.
type Change struct {
	Agent, Endpoint string

	// Example is one such effect. It has no verb if the change is to whether the
	// agent reaches the endpoint at all, and with that to every implied effect.
	Example Effect

	// From and To are the same if only the terms of the approval or the row limits differ.
	From, To Verdict
	Widens   bool

	Limits      bool // a row limit is looser or, if the change does not widen, tighter
	Conditional bool // it depends on a when or a require
	NeedsGrant  bool // it shows only while the agent has a grant
	Unsure      bool // the targets were too intricate to compare, so Example has none

	// Rules touch the example and are not in both versions. There are none if
	// the cause is the agent or its profiles.
	Rules []*Rule
}

// Diff lists how after differs from before. It may report a widening that no real
// action meets, but it misses none: if an effect gets a laxer verdict, or runs
// on laxer terms, a change for its agent and endpoint, with its verb or none, widens.
// Profiles that are only sealed into tokens are not compared.
func Diff(before, after Version) (changes []Change) {
	d := &differ{versions: [2]Version{before, after}, terms: map[*Rule]terms{}, surveyed: map[string][]Target{}, budget: diffBudget}
	endpoints := slices.AppendSeq(slices.Collect(maps.Keys(before.Set.endpoints)), maps.Keys(after.Set.endpoints))
	agents := slices.Concat(before.Agents, after.Agents)
	slices.Sort(endpoints)
	slices.Sort(agents)
	endpoints, agents = slices.Compact(endpoints), slices.Compact(agents)
	for _, endpoint := range endpoints {
		for _, agent := range agents {
			changes = append(changes, d.compareAccess(agent, endpoint)...)
		}
	}
	return changes
}

type differ struct {
	versions [2]Version
	terms    map[*Rule]terms
	surveyed map[string][]Target // so that agents with the same rules share the work
	budget   int
}

func (d *differ) termsOf(side int, rule *Rule) terms {
	t, known := d.terms[rule]
	if known {
		return t
	}
	if rule.When != nil {
		t.whenText = d.versions[side].Source(rule.When)
	}
	if rule.Require != nil {
		t.requireText = d.versions[side].Source(rule.Require)
	}
	t.whole = fmt.Sprintf("%v %q %q %t %v %#v %v", rule.Verdict, t.whenText, t.requireText, rule.Granted, rule.Timeout, rule.Approval, rule.RowLimits)
	if rule.Budget != (Budget{}) {
		t.whole += fmt.Sprintf(" %v %#v", rule, rule.Budget)
	}
	for _, list := range [][]Located{rule.Targets, rule.Except} {
		t.whole += ";"
		for _, target := range list {
			t.whole += fmt.Sprintf("%q", target.Text)
		}
	}
	d.terms[rule] = t
	return t
}

// A comparison is of one verb, for one agent on one endpoint.
type comparison struct {
	*differ
	agent, endpoint string
	reaches         [2]bool
	verb            *VerbSpec
	changed         map[*entry]bool
}

func (d *differ) compareAccess(agent, endpoint string) (changes []Change) {
	c := comparison{differ: d, agent: agent, endpoint: endpoint}
	verbs := map[Verb]*VerbSpec{}
	for side, v := range d.versions {
		if c.reaches[side] = slices.Contains(v.Agents, agent) && v.Set.Reaches(agent, endpoint); !c.reaches[side] {
			continue
		}
		for _, name := range v.Set.profiles.byAgent[agent] {
			for verb, part := range v.Set.profiles.byName[name][endpoint] {
				verbs[verb] = part.verb
			}
		}
		for verb, rules := range v.Set.endpoints[endpoint].byVerb {
			verbs[verb] = rules.entries[0].verb
		}
	}
	if c.reaches[0] != c.reaches[1] {
		reach := Change{Agent: agent, Endpoint: endpoint, From: Allow}
		if c.reaches[1] {
			reach.From, reach.To, reach.Widens = Deny, Allow, true
		}
		changes = append(changes, reach)
	}
	for _, verb := range slices.Sorted(maps.Keys(verbs)) {
		c.verb = verbs[verb]
		changes = append(changes, c.compareVerb()...)
	}
	return changes
}

func (c *comparison) compareVerb() []Change {
	s, key := c.newSurvey()
	if !slices.Contains(s.changed, true) {
		return nil
	}
	if c.surveyed[key] == nil {
		var ok bool
		if c.surveyed[key], ok = s.targets(); !ok {
			return []Change{{Agent: c.agent, Endpoint: c.endpoint, Example: Effect{Verb: c.verb.Verb}, To: Allow, Widens: true, Unsure: true}}
		}
	}
	var found findings
	for _, target := range c.surveyed[key] {
		matches := c.matches(&target)
		c.compareEffect(Effect{Verb: c.verb.Verb, Target: target}, matches, &found)
		// Writes are implied only in a syntax that completes its effects.
		if c.reaches[0] && c.reaches[1] && (c.verb.Class == Read || c.verb.Syntax.Complete != nil) {
			c.compareEffect(Effect{Verb: c.verb.Verb, Target: target, Implied: true}, matches, &found)
		}
	}
	return found.distinct()
}

// newSurvey gathers both versions' patterns, and notes the entries that only one has.
func (c *comparison) newSurvey() (s *survey, key string) {
	s = &survey{verb: c.verb, budget: &c.budget, names: map[string][]string{}}
	var (
		entries  [2][]*entry
		profiles [2][]selector
		spelled  = [2]map[string]bool{{}, {}}
	)
	spelling := func(side int, e *entry) string {
		return fmt.Sprintf("%p%s", e.verb.Syntax, c.termsOf(side, e.rule).whole)
	}
	for side, v := range c.versions {
		if !c.reaches[side] {
			continue
		}
		if rules := v.Set.endpoints[c.endpoint].byVerb[c.verb.Verb]; rules != nil {
			entries[side] = slices.DeleteFunc(slices.Clone(rules.entries), func(e *entry) bool { return !e.names(c.agent) })
		}
		for _, e := range entries[side] {
			spelled[side][spelling(side, e)] = true
		}
		for _, name := range v.Set.profiles.byAgent[c.agent] {
			part := cmp.Or(v.Set.profiles.byName[name][c.endpoint][c.verb.Verb], &selector{})
			profiles[side] = append(profiles[side], selector{targets: part.targets, except: part.except})
		}
	}
	text := fmt.Appendf(nil, "%p", c.verb)
	add := func(patterns []pattern, changed bool) {
		for i := range patterns {
			s.patterns, s.changed = append(s.patterns, &patterns[i]), append(s.changed, changed)
			text = fmt.Appendf(text, "%p%t", &patterns[i], changed)
		}
	}
	c.changed = map[*entry]bool{}
	for side := range c.versions {
		for _, e := range entries[side] {
			if c.changed[e] = !spelled[1-side][spelling(side, e)]; side == 0 || c.changed[e] {
				add(e.targets, c.changed[e])
				add(e.except, false)
			}
		}
		for _, part := range profiles[side] {
			add(part.targets, false)
			add(part.except, false)
		}
	}
	if fmt.Sprintf("%#v", profiles[0]) != fmt.Sprintf("%#v", profiles[1]) {
		add([]pattern{everything}, true)
	}
	return s, string(text)
}

func (c *comparison) matches(target *Target) (matches []match) {
	for side, v := range c.versions {
		entries, found := v.Set.candidates(c.endpoint, &Effect{Verb: c.verb.Verb, Target: *target}, nil)
		for i := range found.all {
			if e := entries[i]; c.reaches[side] && e.names(c.agent) && e.touches(target) {
				matches = append(matches, match{e, c.termsOf(side, e.rule), side, e.rule.Verdict != Deny && e.covers(target)})
			}
		}
	}
	return matches
}

func (c *comparison) compareEffect(effect Effect, matches []match, found *findings) {
	var start tally
	for side, v := range c.versions {
		if _, refused := v.Set.profiles.refusal(&Action{Agent: c.agent, Endpoint: c.endpoint}, []Effect{effect}); refused || !c.reaches[side] {
			start |= tallyDenied << (side * tallyBits)
		}
	}
	reported := map[[2]Verdict]bool{}
	for reach := noGrant; reach <= grantCovers; reach++ {
		var pairs [][2]Verdict
		for _, t := range slices.Sorted(slices.Values(possibleTallies(start, matches, reach))) {
			if pair := [2]Verdict{t.verdict(0, effect.Implied), t.verdict(1, effect.Implied)}; !slices.Contains(pairs, pair) {
				pairs = append(pairs, pair)
			}
		}
		for _, pair := range pairs {
			held := pair == [2]Verdict{Hold, Hold}
			change := Change{
				Agent: c.agent, Endpoint: c.endpoint, Example: effect, From: pair[0], To: pair[1],
				Widens: pair[1] > pair[0] || held && dropsTerms(matches, 0), Conditional: len(pairs) > 1, NeedsGrant: reach != noGrant,
			}
			if pair[0] != Deny && pair[1] != Deny {
				looser := dropsLimit(matches, 0)
				change.Limits = looser || !change.Widens && dropsLimit(matches, 1)
				change.Widens = change.Widens || looser
			}
			if !reported[pair] && (change.Widens || change.Limits || pair[1] < pair[0] || held && dropsTerms(matches, 1)) {
				found.add(c.explained(change, matches))
			}
			reported[pair] = true
		}
		if !slices.ContainsFunc(matches, func(m match) bool { return m.rule.Granted }) {
			break
		}
	}
}
