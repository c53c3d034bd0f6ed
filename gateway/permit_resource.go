package gateway

import (
	"context"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/policy"
)

// Sight says how much of a target, and perhaps of what is below it, the
// permitted action may show or touch. It records nothing.
func (p *Permit) Sight(endpoint string, effect policy.Effect, below bool) policy.Sight {
	action := policy.Action{Agent: p.identity.Agent, Profiles: p.identity.Profiles, Endpoint: endpoint, Effects: []policy.Effect{effect}}
	return p.gate.Config().Policy.Sight(&action, below, p.approved)
}

// TakeNote returns what the agent's owner has left for it, once.
func (p *Permit) TakeNote(ctx context.Context) string { return p.gate.takeNote(ctx, p.identity.Agent) }

// Secrets finds every configured secret, and gives none away.
func (g *Gate) Secrets() *scrub.Set { return g.keeper.Secrets() }
