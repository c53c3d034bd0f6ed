package policy

import (
	"cmp"
	"fmt"
	"slices"
)

// NoRule is the reason for a denial that a new rule would lift.
const NoRule = "no rule allows it"

// NeedsGrant is the reason for a denial that a grant would lift.
const NeedsGrant = "it needs a grant, which an operator gives with `wirelatch grant`"

// Reaches reports whether some allow or hold rule names both agent and endpoint,
// and neither the agent's profiles nor those given leave the endpoint out.
func (s *Set) Reaches(agent, endpoint string, profiles ...string) bool {
	return s.joins(agent, endpoint) && s.profiles.excluding(agent, profiles, func(p profile) bool { return len(p[endpoint]) > 0 }) == ""
}

func (s *Set) joins(agent, endpoint string) bool {
	rules := s.endpoints[endpoint]
	return rules != nil && (rules.allAgents || rules.agents[agent])
}

// Grants reports whether some allow or hold rule could let the agent use a
// verb that satisfies test on the endpoint, within its profiles and those given.
func (s *Set) Grants(agent, endpoint string, test func(*VerbSpec) bool, profiles ...string) bool {
	rules := s.endpoints[endpoint]
	return rules != nil && slices.ContainsFunc(rules.granting, func(e *entry) bool {
		return e.names(agent) && test(e.verb) && s.switchedOn(e, agent) &&
			s.profiles.excluding(agent, profiles, func(p profile) bool { return p[endpoint][e.verb.Verb] != nil }) == ""
	})
}

// Decide gives the action the verdict of its strictest effect.
func (s *Set) Decide(a *Action) Decision {
	if a.Problem != nil {
		return Decision{Reason: a.Problem.Error()}
	}
	decision := Decision{Verdict: Allow}
	var holds []*Rule
	for i := range a.Effects {
		d := s.decideEffect(a, &a.Effects[i], nil)
		if d.Verdict == Deny && d.Rule != nil && d.Rule.Verdict == Deny {
			return d // a rule's own reason helps more than an earlier lack of a rule
		}
		grant := cmp.Or(decision.Grant, d.Grant)
		d.Limits.tighten(decision.Limits)
		// Meeting a requirement would not help while another effect has no rule at all.
		noRule := d.Verdict == Deny && d.Rule == nil && decision.Rule != nil
		if d.Verdict < decision.Verdict || decision.Effect == nil || noRule {
			decision = d
		}
		decision.Grant, decision.Limits = grant, d.Limits
		for _, rule := range d.Holds {
			if !slices.Contains(holds, rule) {
				holds = append(holds, rule)
			}
		}
	}
	if decision.Verdict != Deny && !s.joins(a.Agent, a.Endpoint) {
		return Decision{Reason: fmt.Sprintf("no rule lets agent %q use endpoint %q", a.Agent, a.Endpoint)}
	}
	if decision.Verdict != Deny && s.profiles.applyTo(a) {
		if refusal, refused := s.profiles.refusal(a, a.Effects); refused {
			return refusal
		}
	}
	if decision.Verdict == Hold {
		decision.Holds = holds
	}
	return decision
}

// A Finding is the verdict on one effect, with every rule that matched it.
type Finding struct {
	Decision
	Matched []*Rule
}

// Explain returns a finding for each of the action's effects.
func (s *Set) Explain(a *Action) []Finding {
	findings := make([]Finding, len(a.Effects))
	for i := range a.Effects {
		findings[i].Decision = s.decideEffect(a, &a.Effects[i], &findings[i].Matched)
		if refusal, refused := s.profiles.refusal(a, a.Effects[i:i+1]); refused && findings[i].Verdict != Deny {
			findings[i].Decision = refusal
		}
	}
	return findings
}

// candidates returns the entries for the effect's verb, and which of them might
// touch its target. It keeps the latter in space, if that is large enough.
func (s *Set) candidates(endpoint string, effect *Effect, space bitset) ([]*entry, bitset) {
	var rules *verbRules
	if all := s.endpoints[endpoint]; all != nil {
		rules = all.byVerb[effect.Verb]
	}
	if rules == nil {
		return nil, nil
	}
	words := len(rules.entries)/64 + 1
	if words > len(space) {
		space = make(bitset, words)
	}
	rules.index.find(effect.Target.Segments, effect.Target.Open, space)
	return rules.entries, space[:words]
}

// decideEffect appends the rules that match to matched, unless that is nil.
func (s *Set) decideEffect(a *Action, effect *Effect, matched *[]*Rule) Decision {
	var space [32]uint64
	entries, found := s.candidates(a.Endpoint, effect, space[:])
	var (
		refusal  Decision
		covering *Rule
		holds    []*Rule
		grant    *Grant
		limits   Limits
		lacking  = NoRule
	)
	for i := range found.all {
		e := entries[i]
		if !e.names(a.Agent) || !e.touches(&effect.Target) {
			continue
		}
		if e.rule.Granted && s.grantFor(a, effect, "", (*selector).touches) == nil {
			if e.covers(&effect.Target) {
				lacking = NeedsGrant
			}
			continue
		}
		applies, objection := e.evaluate(a, effect)
		if !applies {
			continue
		}
		covers := e.rule.Verdict != Deny && e.covers(&effect.Target)
		if covers && e.rule.Granted {
			switching := s.grantFor(a, effect, "", (*selector).covers)
			covers, grant = switching != nil, cmp.Or(grant, switching)
		}
		limits.include(e, false)
		switch {
		case objection != "":
			if refusal.Rule == nil {
				refusal = Decision{Effect: effect, Rule: e.rule, Reason: objection}
			}
		case e.rule.Verdict == Hold:
			if waiver := s.grantFor(a, effect, e.rule.Name, (*selector).covers); waiver != nil && e.rule.Waivable() {
				grant = waiver
			} else {
				holds = append(holds, e.rule)
				limits.include(e, true)
			}
		case !covers:
			continue
		}
		if covers && covering == nil {
			covering = e.rule
		}
		if matched != nil {
			*matched = append(*matched, e.rule)
		}
	}
	switch {
	case refusal.Rule != nil:
		return refusal
	case covering == nil && !effect.Implied:
		return Decision{Effect: effect, Reason: lacking}
	case holds != nil:
		return Decision{Verdict: Hold, Effect: effect, Rule: holds[0], Reason: holds[0].Reason, Holds: holds, Grant: grant, Limits: limits}
	default:
		return Decision{Verdict: Allow, Effect: effect, Rule: covering, Grant: grant, Limits: limits}
	}
}

// evaluate runs the conditions of a rule that touches the effect, and says why
// the rule denies it, if it does.
func (e *entry) evaluate(a *Action, effect *Effect) (applies bool, objection string) {
	if e.when != nil {
		applies, err := e.when(a, effect)
		if err != nil {
			return true, "its condition " + Unevaluated + err.Error()
		}
		if !applies {
			return false, ""
		}
	}
	if e.rule.Verdict == Deny {
		return true, cmp.Or(e.rule.Reason, "the policy forbids it")
	}
	if e.require != nil {
		met, err := e.require(a, effect)
		if err != nil {
			return true, "its requirement " + Unevaluated + err.Error()
		}
		if !met {
			return true, "it requires " + e.rule.RequireText
		}
	}
	return true, ""
}
