package gateway

import (
	"context"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/policy"
)

// Sight says how much of a target, and perhaps of what is below it, the
// permitted action may show or touch. It records nothing.
func (p *Permit) Sight(endpoint string, effect policy.Effect, below bool) policy.Sight {
	return p.gate.Config().Policy.Sight(p.part(endpoint, effect), below, p.approved)
}

// WouldHold reports whether the effect would be held, were it an action of its own.
func (p *Permit) WouldHold(endpoint string, effect policy.Effect) bool {
	return p.gate.Config().Policy.Decide(p.part(endpoint, effect)).Verdict == policy.Hold
}

func (p *Permit) part(endpoint string, effect policy.Effect) *policy.Action {
	return &policy.Action{Agent: p.identity.Agent, Profiles: p.identity.Profiles, Endpoint: endpoint, Effects: []policy.Effect{effect}}
}

// TakeNote returns what the agent's owner has left for it, once.
func (p *Permit) TakeNote(ctx context.Context) string { return p.gate.takeNote(ctx, p.identity.Agent) }

// Secrets finds every configured secret, and gives none away.
func (g *Gate) Secrets() *scrub.Set { return g.keeper.Secrets() }
