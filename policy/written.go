package policy

import (
	"errors"
	"fmt"
	"strings"
)

// Effect reads back a verb and target as [Effect.String] prints them. The result
// has no facts.
func (e Endpoint) Effect(verb, target string) (Effect, error) {
	var known []string
	for _, vocabulary := range e.Vocabularies {
		for i := range vocabulary.Verbs {
			spec := &vocabulary.Verbs[i]
			if !strings.EqualFold(string(spec.Verb), verb) {
				known = append(known, string(spec.Verb))
				continue
			}
			parts, err := spec.Syntax.Parse(target)
			if err == nil && !globs(parts).isTarget() {
				err = errors.New("in an action, * stands only for a whole segment and ** only comes last; name what the agent would touch")
			}
			if err != nil {
				return Effect{}, fmt.Errorf("target %q: %w", target, err)
			}
			for i := range parts {
				parts[i].folded = false // a name without quotes, now in lower case
			}
			return spec.effectOn(&pattern{exact: parts}), nil
		}
	}
	return Effect{}, fmt.Errorf("endpoint %q has no verb %q; %s", e.Name, verb, Suggest(verb, known))
}

// isTarget reports whether a [Target] can name just what the globs do.
func (gs globs) isTarget() bool {
	for i, glob := range gs {
		if glob.deep && i < len(gs)-1 || !glob.deep && !glob.isLiteral() && !glob.isStar() {
			return false
		}
	}
	return true
}

// effectOn returns the verb's effect on a set that includes all of the pattern.
func (v *VerbSpec) effectOn(p *pattern) Effect {
	effect := Effect{Verb: v.Verb, Target: *p.bounds()}
	effect.Target.Syntax = v.Syntax
	if v.Syntax.Complete != nil {
		v.Syntax.Complete(&effect)
	}
	return effect
}
