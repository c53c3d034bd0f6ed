package policy

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// A Profile narrows what the rules allow to one scope. It never allows anything itself.
type Profile struct {
	Name string
	At   hcl.Range // zero for a built-in one
	Scope

	// Keeps, if set, also limits the verbs. It is for profiles that must suit any endpoints.
	Keeps func(*Vocabulary, *VerbSpec) bool
}

// A profile is a [Profile]'s selectors, by endpoint and verb.
type profile map[string]map[Verb]*selector

type profiles struct {
	byName  map[string]profile
	byAgent map[string][]string
}

// WithProfiles returns the same rules, with these profiles for tokens to name,
// and with each agent in byAgent always narrowed by its own.
func (s *Set) WithProfiles(endpoints []Endpoint, defined []*Profile, byAgent map[string][]string) (*Set, hcl.Diagnostics) {
	with := *s
	with.profiles = profiles{byName: map[string]profile{}, byAgent: byAgent}
	var diags hcl.Diagnostics
	for _, p := range defined {
		selectors, problems := compileScope(p.Scope, p.within(endpoints), false)
		diags = append(diags, problems...)
		compiled := profile{}
		for i, part := range selectors {
			if compiled[part.endpoint] == nil {
				compiled[part.endpoint] = map[Verb]*selector{}
			}
			compiled[part.endpoint][part.verb.Verb] = &selectors[i]
		}
		with.profiles.byName[p.Name] = compiled
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return &with, nil
}

// within returns the endpoints that the profile names, with the verbs that it keeps.
func (p *Profile) within(endpoints []Endpoint) (named []Endpoint) {
	for _, endpoint := range endpoints {
		if p.Endpoints != nil && !slices.ContainsFunc(p.Endpoints, func(name Located) bool { return name.Text == endpoint.Name }) {
			continue
		}
		kept := &Vocabulary{}
		for _, vocabulary := range endpoint.Vocabularies {
			for _, verb := range vocabulary.Verbs {
				if p.Keeps == nil || p.Keeps(vocabulary, &verb) {
					kept.Verbs = append(kept.Verbs, verb)
				}
			}
		}
		named = append(named, Endpoint{Name: endpoint.Name, Vocabularies: []*Vocabulary{kept}})
	}
	return named
}

func (ps *profiles) applyTo(a *Action) bool {
	return len(a.Profiles) > 0 || len(ps.byAgent[a.Agent]) > 0
}

// excluding names the first of the agent's profiles and the token's that fails
// the test, or is "". An unknown profile is empty, so it includes nothing.
func (ps *profiles) excluding(agent string, sealed []string, includes func(profile) bool) string {
	for _, names := range [...][]string{ps.byAgent[agent], sealed} {
		for _, name := range names {
			if includes(ps.byName[name]) {
				continue
			}
			if ps.byName[name] == nil {
				return fmt.Sprintf("profile %q, which the configuration does not define,", name)
			}
			return fmt.Sprintf("profile %q", name)
		}
	}
	return ""
}

func (ps *profiles) refusal(a *Action, effects []Effect) (_ Decision, refused bool) {
	if name := ps.excluding(a.Agent, a.Profiles, func(p profile) bool { return len(p[a.Endpoint]) > 0 }); name != "" {
		return Decision{Reason: fmt.Sprintf("%s leaves out endpoint %q", name, a.Endpoint)}, true
	}
	for i := range effects {
		effect := &effects[i]
		if name := ps.excluding(a.Agent, a.Profiles, func(p profile) bool { return p[a.Endpoint][effect.Verb].keeps(effect) }); name != "" {
			return Decision{Effect: effect, Reason: name + " leaves it out"}, true
		}
	}
	return Decision{}, false
}

// keeps is covers for a profile. It ignores guards, which the rules have seen
// to, and stops an implied effect only by an exception, as a deny would.
func (s *selector) keeps(effect *Effect) bool {
	if s == nil {
		return effect.Implied
	}
	includes := func(p *pattern, t *Target) bool { return p.exact.include(t, false) }
	return (effect.Implied || anyPattern(s.targets, includes, &effect.Target)) && !anyPattern(s.except, (*pattern).touches, &effect.Target)
}
