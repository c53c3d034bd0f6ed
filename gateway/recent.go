package gateway

import (
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	maxRecent        = 8
	maxRecentEffects = 16 // so that little is kept alive
)

// Recent spares one connection the work of judging and spelling out effects that
// it has just been allowed. It knows them by their address, so it is only for a
// protocol that never changes a slice of effects, or their facts, once admitted.
// Tokens, orders, budgets and secrets in the text are still checked each time.
type Recent struct {
	allowed [maxRecent]*allowed
	next    int
}

// allowed is what follows from one slice of effects.
type allowed struct {
	premises
	decision policy.Decision
	secrets  *scrub.Set // that the effects are known not to reveal
	fields   audit.Repeated
}

// premises are all that the policy's answer, and the fields of its record, rest on.
type premises struct {
	policy   *policy.Set
	identity *Identity
	endpoint string
	first    *policy.Effect
	count    int
}

// decide is set.Decide. It also returns the place for what else follows from the decision, or nil.
func (r *Request) decide(set *policy.Set) (policy.Decision, *allowed) {
	a := &r.Action
	if r.Recent == nil || a.Problem != nil || len(a.Effects) == 0 || len(a.Effects) > maxRecentEffects {
		return set.Decide(a), nil
	}
	key := premises{set, r.Identity, a.Endpoint, &a.Effects[0], len(a.Effects)}
	for _, known := range r.Recent.allowed {
		if known != nil && known.premises == key {
			return known.decision, known
		}
	}
	decision := set.Decide(a)
	if decision.Verdict == policy.Allow {
		r.Recent.allowed[r.Recent.next] = &allowed{premises: key, decision: decision}
		r.Recent.next = (r.Recent.next + 1) % maxRecent
	}
	return decision, nil
}
