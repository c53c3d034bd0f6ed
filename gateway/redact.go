package gateway

import (
	"slices"

	"github.com/wirelatch/wirelatch/policy"
)

// redactAction returns the action itself unless it contains a secret.
func (g *Gate) redactAction(a *policy.Action) *policy.Action {
	if !g.keeper.Reveals(a.Text) && !slices.ContainsFunc(a.Params, g.keeper.Reveals) && !slices.ContainsFunc(a.Effects, g.effectReveals) {
		return a
	}
	return &policy.Action{
		Agent: a.Agent, Endpoint: a.Endpoint, Text: g.Redact(a.Text), Problem: a.Problem,
		Params: mapSlice(a.Params, g.Redact), Effects: mapSlice(a.Effects, g.redactEffect),
	}
}

func (g *Gate) effectReveals(e policy.Effect) bool {
	return slices.ContainsFunc(e.Target.Segments, func(s policy.Segment) bool { return g.keeper.Reveals(s.Name) })
}

func (g *Gate) redactEffect(e policy.Effect) policy.Effect {
	e.Target.Segments = mapSlice(e.Target.Segments, func(s policy.Segment) policy.Segment {
		s.Name = g.Redact(s.Name)
		return s
	})
	return e
}

func (g *Gate) redactBody(body []byte) []byte {
	if text := string(body); g.keeper.Reveals(text) {
		return []byte(g.Redact(text))
	}
	return body
}

func mapSlice[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
