package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	grantRequestTimeout = 10 * time.Minute
	maxRequestedScope   = 2000 // bytes, so that a person can read all of it
)

// A GrantRequest is an agent's wish for a grant. It is an action that no rule
// names, and that is always held.
type GrantRequest struct {
	Request

	grant access.Grant
	ttl   time.Duration
}

// NewGrantRequest reads a wish. One that an operator could not grant has a Problem.
func (g *Gate) NewGrantRequest(id *Identity, asked access.Grant, ttl time.Duration) *GrantRequest {
	cfg := g.Config()
	r := &GrantRequest{ttl: ttl, grant: access.Grant{Agent: id.Agent, Endpoint: asked.Endpoint, Verbs: asked.Verbs, Targets: asked.Targets, Reason: g.remark(asked.Reason)}}
	scope := fmt.Sprintf("%.*s for %v", maxRequestedScope, r.grant.Scope(), ttl)
	r.Protocol, r.Action.Text = "grant", fmt.Sprintf("The agent asks for a grant of %s. It says why: %s", scope, r.grant.Reason)
	if !cfg.Policy.Reaches(id.Agent, asked.Endpoint, id.Profiles...) {
		r.Action.Problem = fmt.Errorf("no rule lets this agent use an endpoint named %.80q, and a grant cannot go beyond the rules; ask the operator", asked.Endpoint)
		return r
	}
	r.Endpoint = cfg.Endpoints[asked.Endpoint]
	switch {
	case len(asked.Verbs) == 0 || len(asked.Targets) == 0 || r.grant.Reason == "":
		r.Action.Problem = errors.New("a request for a grant needs verbs, targets and a reason")
	case len(r.grant.Scope()) > maxRequestedScope:
		r.Action.Problem = errors.New("that is too long a list for a person to judge; use * and ** in the targets")
	default:
		r.grant.Rule, r.Action.Problem = checkGrant(cfg, r.grant, ttl)
	}
	if r.Action.Problem != nil {
		return r
	}
	r.Action.Effects = []policy.Effect{{Verb: "request", Target: policy.Word.Target(scope)}}
	r.asks = &policy.Rule{Verdict: policy.Hold, Name: approvals.GrantRequest, Timeout: grantRequestTimeout, Reason: "Approving it switches on the rules that say granted = true."}
	for _, rule := range cfg.Rules {
		if rule.Verdict == policy.Hold && rule.Name == r.grant.Rule {
			r.asks.Chain, r.asks.Reason = rule.Chain, fmt.Sprintf("Approving it stands in for every approval of %s.", rule)
			r.Action.Params = []string{rule.String()}
		}
		if r.grant.Rule == "" && isSwitchedOnBy(rule, r.grant) {
			for _, step := range rule.Chain {
				if !slices.Contains(r.asks.Chain, step) {
					r.asks.Chain = append(r.asks.Chain, step)
				}
			}
		}
	}
	return r
}

// isSwitchedOnBy reports whether an allow waits for grants of that agent and endpoint.
func isSwitchedOnBy(rule *policy.Rule, grant access.Grant) bool {
	return rule.Verdict == policy.Allow && rule.Granted && (len(rule.Agents) == 0 || slices.Contains(rule.Agents, grant.Agent)) &&
		slices.ContainsFunc(rule.Endpoints, func(endpoint policy.Located) bool { return endpoint.Text == grant.Endpoint })
}

func (r *Request) heldForGrant() policy.Decision {
	return policy.Decision{Verdict: policy.Hold, Effect: &r.Action.Effects[0], Rule: r.asks, Reason: r.asks.Reason, Holds: []*policy.Rule{r.asks}}
}

// Grant issues what the permitted request asked for, in the name of whoever approved it.
func (p *Permit) Grant(ctx context.Context, r *GrantRequest) (access.Grant, error) {
	ctx = context.WithoutCancel(ctx) // the approval is spent
	hold, err := p.gate.Holds.Get(ctx, p.holdID)
	if err != nil {
		return access.Grant{}, err
	}
	grant := r.grant
	grant.By = hold.AnsweredBy
	return p.gate.Grant(ctx, grant, r.ttl)
}
