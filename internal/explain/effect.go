package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// readEffect makes an action of one effect, with the facts that the question gives.
func (r *Reader) readEffect(q config.Question) (*Reading, error) {
	name, err := choose("endpoint", q.Endpoint, slices.Collect(maps.Keys(r.config.Endpoints)))
	if err != nil {
		return nil, err
	}
	endpoint := r.config.Endpoints[name]
	effect, err := endpoint.Effect(q.Verb, q.Target)
	if err != nil {
		return nil, err
	}
	if err := checkFacts(endpoint, q.Facts); err != nil {
		return nil, err
	}
	facts := &givenFacts{values: q.Facts}
	effect.Implied, effect.Facts = effect.Implied || q.Implied, facts
	return &Reading{Action: policy.Action{Endpoint: name, Effects: []policy.Effect{effect}, Problem: unreachable(r.config, endpoint, effect)}, facts: facts}, nil
}

func checkFacts(endpoint *config.Endpoint, given map[string]policy.Value) error {
	if len(given) == 0 {
		return nil
	}
	types := map[string]policy.Type{}
	for _, vocabulary := range endpoint.Vocabularies {
		for _, fact := range vocabulary.Facts {
			types[fact.Name] = fact.Type
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch want, known := types[name]; {
		case !known:
			return fmt.Errorf("endpoint %q has no fact %s; %s", endpoint.Name, name, policy.Suggest(name, slices.Collect(maps.Keys(types))))
		case want != policy.TypeDynamic && given[name].Type() != want:
			return fmt.Errorf("the fact %s has the type %s, not %s", name, want, given[name].Type())
		}
	}
	return nil
}

// givenFacts remember what conditions asked for in vain.
type givenFacts struct {
	values  map[string]policy.Value
	missing []string
}

func (f *givenFacts) Fact(name string) (policy.Value, error) {
	value, given := f.values[name]
	if given {
		return value, nil
	}
	if !slices.Contains(f.missing, name) {
		f.missing = append(f.missing, name)
	}
	return value, fmt.Errorf("%s is not given", name)
}

// MissingFacts lists the facts that deciding has needed and the question did not
// give. If there are any, the denial says nothing about the policy.
func (r *Reading) MissingFacts() []string {
	if r.facts == nil {
		return nil
	}
	return r.facts.missing
}
