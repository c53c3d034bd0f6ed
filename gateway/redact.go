package gateway

import (
	"slices"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// redactAction returns the request's own action unless it contains a secret.
func (g *Gate) redactAction(r *Request, known *allowed) *policy.Action {
	a := &r.Action
	endpoint := a.Endpoint
	if r.Endpoint == nil {
		endpoint = g.Redact(endpoint) // the name is the agent's own text
	}
	if endpoint == a.Endpoint && !g.keeper.Reveals(a.Text) &&
		!slices.ContainsFunc(a.Params, g.keeper.Reveals) && !g.effectsReveal(a.Effects, known) {
		return a
	}
	return &policy.Action{
		Agent: a.Agent, Endpoint: endpoint, Text: g.Redact(a.Text), Problem: a.Problem,
		Params: mapSlice(a.Params, g.Redact), Effects: mapSlice(a.Effects, g.redactEffect),
	}
}

func (g *Gate) effectsReveal(effects []policy.Effect, known *allowed) bool {
	secrets := g.keeper.Secrets()
	if known != nil && known.secrets == secrets {
		return false
	}
	reveal := slices.ContainsFunc(effects, g.effectReveals)
	if known != nil && !reveal {
		known.secrets = secrets
	}
	return reveal
}

// effectReveals looks at each name, which printing may escape, and at the whole
// target, since a secret with a slash in it spans several names.
func (g *Gate) effectReveals(e policy.Effect) bool {
	return slices.ContainsFunc(e.Target.Segments, func(s policy.Segment) bool { return g.keeper.Reveals(s.Name) }) ||
		g.keeper.Reveals(string(e.Verb)) || g.keeper.Reveals(e.Target.String())
}

func (g *Gate) redactEffect(e policy.Effect) policy.Effect {
	e.Verb = policy.Verb(g.Redact(string(e.Verb)))
	e.Target.Segments = mapSlice(e.Target.Segments, func(s policy.Segment) policy.Segment {
		s.Name = g.Redact(s.Name)
		return s
	})
	if printed := e.Target.String(); g.keeper.Reveals(printed) {
		e.Target = policy.Word.Target(g.Redact(printed))
	}
	return e
}

// forCard hides secrets, and spells out bytes that are not UTF-8, which would
// otherwise all reach the approver as the same mark.
func (g *Gate) forCard(text string) string {
	if text = g.Redact(text); !utf8.ValidString(text) {
		return plaintext.Block(text)
	}
	return text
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
