package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	// MaxGrant is how long a grant can last. What is needed for longer is a rule.
	MaxGrant = 30 * 24 * time.Hour

	// MaxApproval is how long an answer to a hold can stand in for more answers.
	MaxApproval = 24 * time.Hour

	maxGrantedEffects = 100
)

// Grants lists them oldest first, those lately ended too.
func (g *Gate) Grants(ctx context.Context) ([]access.Grant, error) { return g.Access.Grants(ctx) }

// Grant gives an agent verbs on targets for ttl, from now. If no rule with
// granted = true names them and one hold rule does, it stands in for that rule.
func (g *Gate) Grant(ctx context.Context, asked access.Grant, ttl time.Duration) (access.Grant, error) {
	grant := access.Grant{
		Agent: asked.Agent, Endpoint: asked.Endpoint, Verbs: asked.Verbs, Targets: asked.Targets,
		Rule: asked.Rule, By: asked.By, Reason: g.remark(asked.Reason),
	}
	var err error
	if grant.Rule, err = checkGrant(g.Config(), grant, ttl); err != nil {
		return grant, err
	}
	err = g.change(ctx, func(ctx context.Context) error { return g.issue(ctx, &grant, ttl) })
	return grant, err
}

// checkGrant returns the hold rule that a new grant would stand in for, if any.
func checkGrant(cfg *config.Config, grant access.Grant, ttl time.Duration) (rule string, _ error) {
	if ttl < time.Second || ttl > MaxGrant {
		return "", fmt.Errorf("a grant lasts from 1s to %.0fh; for longer, write a rule", MaxGrant.Hours())
	}
	compiled, err := compileGrant(cfg, grant)
	if err != nil {
		return "", err
	}
	return cfg.Policy.RuleFor(compiled)
}

// Grantable reports whether a grant would switch on a rule with granted = true.
func Grantable(cfg *config.Config, grant access.Grant) bool {
	rule, err := checkGrant(cfg, grant, MaxGrant)
	return err == nil && rule == ""
}

// issue stores a grant only once it is on record.
func (g *Gate) issue(ctx context.Context, grant *access.Grant, ttl time.Duration) error {
	if grant.By == "" {
		return errors.New("a grant must say who gave it")
	}
	grant.ID, grant.Created = strings.ToLower(rand.Text()[:10]), time.Now()
	grant.Expires = grant.Created.Add(ttl)
	detail := fmt.Sprintf("%s agent=%s endpoint=%s for=%v rule=%q hold=%q scope=%q reason=%q",
		grant.ID, grant.Agent, grant.Endpoint, ttl, grant.Rule, grant.HoldID, grant.Scope(), grant.Reason)
	if err := g.Audit.Event(ctx, "granted", g.Redact(grant.By), g.Redact(detail)); err != nil {
		return fmt.Errorf("the grant cannot be recorded: %w", err)
	}
	return g.Access.AddGrant(ctx, *grant)
}

// grantHeld gives what a hold's approvers agreed to for a while: a grant for each rule.
func (g *Gate) grantHeld(ctx context.Context, hold approvals.Hold) error {
	var people []string
	for _, vote := range hold.Votes {
		if vote.Approve && vote.Person != "" {
			people = append(people, vote.Person)
		}
	}
	return g.change(ctx, func(ctx context.Context) error {
		for _, need := range hold.Needs {
			grant := access.Grant{
				Agent: hold.Agent, Endpoint: hold.Endpoint, HoldID: hold.ID, Effects: need.Scope, Exact: need.Exact,
				Rule: need.Rule, People: people, By: hold.AnsweredBy, Reason: hold.Note,
			}
			if err := g.issue(ctx, &grant, hold.GrantFor()); err != nil {
				return err
			}
		}
		return nil
	})
}

// RevokeGrant ends a grant, and whatever is running only because of it.
func (g *Gate) RevokeGrant(ctx context.Context, id, by, reason string) (grant access.Grant, err error) {
	revocation := access.Revocation{By: by, Reason: g.remark(reason), Time: time.Now()}
	err = g.change(ctx, func(ctx context.Context) (err error) {
		grant, err = g.Access.RevokeGrant(ctx, id, revocation)
		return err
	})
	if err == nil {
		g.Note(context.WithoutCancel(ctx), "grant-revoked", by, strings.TrimSpace(id+" "+revocation.Reason))
	}
	return grant, err
}

func compileGrant(cfg *config.Config, grant access.Grant) (*policy.Grant, error) {
	if err := knownAgent(cfg, grant.Agent); err != nil {
		return nil, err
	}
	endpoint := cfg.Endpoints[grant.Endpoint]
	if endpoint == nil {
		return nil, fmt.Errorf("no endpoint is named %q; %s", grant.Endpoint, policy.Suggest(grant.Endpoint, slices.Collect(maps.Keys(cfg.Endpoints))))
	}
	compiled, err := policy.NewGrant(grant.Agent, grant.Rule, endpoint.Endpoint, grant.Verbs, grant.Targets, grant.Exact)
	if err == nil {
		compiled.Label = "grant " + grant.ID
	}
	return compiled, err
}

// checkGivers objects to a grant for a rule that, as it is now, takes approvals
// from none of those who gave it.
func checkGivers(cfg *config.Config, grant access.Grant) error {
	for _, rule := range cfg.Rules {
		if rule.Verdict == policy.Hold && rule.Name == grant.Rule && rule.People != nil &&
			!slices.ContainsFunc(grant.People, func(name string) bool { return slices.Contains(rule.People, name) }) {
			return fmt.Errorf("%s takes approvals only from %s", rule, strings.Join(rule.People, ", "))
		}
	}
	return nil
}

// needsOf says what each of the holding rules asks for, and what approving for
// a while would cover.
func (g *Gate) needsOf(r *Request, held *ruling) []approvals.Need {
	findings := held.config.Policy.Explain(&r.Action)
	return mapSlice(held.Holds, func(rule *policy.Rule) approvals.Need {
		need := approvals.Need{Rule: rule.Name, Approval: rule.Approval}
		for i, effect := range r.Action.Effects {
			if !slices.Contains(findings[i].Holds, rule) {
				continue
			}
			exact, ok := effect.Exact()
			if !ok || !rule.Waivable() || g.effectReveals(effect) || len(need.Exact) == maxGrantedEffects {
				return approvals.Need{Rule: rule.Name, Approval: rule.Approval}
			}
			need.Exact, need.Scope = append(need.Exact, exact), append(need.Scope, effect.String())
		}
		return need
	})
}
