// Package fuzz has a target for each parser of bytes that an agent or a stranger
// chooses. Each asserts a property. They share a package, so that one
// instrumented binary runs them all.
package fuzz

import (
	"slices"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/policy"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// has reports whether an effect is the verb on a set that includes the named
// thing. The empty verb stands for any.
func has(effects []policy.Effect, verb policy.Verb, names ...string) bool {
	return slices.ContainsFunc(effects, func(e policy.Effect) bool {
		segments, names := e.Target.Segments, names
		if e.Target.Open {
			names = names[:min(len(names), len(segments))]
		}
		return (verb == "" || e.Verb == verb) &&
			slices.EqualFunc(segments, names, func(s policy.Segment, name string) bool { return s.Any || s.Name == name })
	})
}

// readFacts asks for all that a rule could, and wants the same answer twice.
func readFacts(t *testing.T, effects []policy.Effect, vocabularies ...*policy.Vocabulary) {
	t.Helper()
	for _, effect := range effects[:min(len(effects), 4)] {
		for _, vocabulary := range vocabularies {
			for _, fact := range vocabulary.Facts {
				first, firstErr := effect.Facts.Fact(fact.Name)
				again, againErr := effect.Facts.Fact(fact.Name)
				if (firstErr == nil) != (againErr == nil) || firstErr == nil && !first.Equal(again) {
					t.Errorf("%s of %s was %v (%v), then %v (%v)", fact.Name, effect, first, firstErr, again, againErr)
				}
			}
		}
	}
}
