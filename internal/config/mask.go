package config

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// decodeMask makes a deny of every use of the columns but the one in which the
// gateway replaces the value, so that a mask is judged like any other rule.
func decodeMask(b *block) {
	before := len(b.problems)
	b.require("endpoints", "[endpoint.NAME]")
	b.require("targets", `["public.users.email"]`)
	rule := b.rule("mask", policy.Scope{Endpoints: b.references("endpoints", "endpoint"), Targets: b.texts("targets"), Except: b.texts("except")})
	rule.Mask, rule.Reason = true, sql.MaskReason
	for _, name := range rule.Endpoints {
		if endpoint := b.config.Endpoints[name.Text]; endpoint != nil && endpoint.Postgres == nil {
			b.fail(name.At, "endpoint %q has no columns to mask; name only postgres endpoints", name.Text)
		}
	}
	for _, target := range rule.Targets {
		if !sql.NamesColumn(target.Text) {
			b.fail(target.At, `a mask's target is schema.table.column, as in "public.users.email", or "public.users.*" for every column`)
		}
	}
	if len(b.problems) == before && len(rule.Targets) > 0 {
		rule.Scope = sql.MaskScope(rule.Scope)
		b.config.Rules = append(b.config.Rules, rule)
	}
}

type agentOnEndpoint struct{ agent, endpoint string }

// Columns returns what an agent's SQL must be resolved with. It is nil where no
// target on the endpoint names a column.
func (c *Config) Columns(agent, endpoint string) *sql.ColumnRules {
	return c.columns[agentOnEndpoint{agent, endpoint}]
}

func (c *Config) gatherColumns() {
	c.columns = map[agentOnEndpoint]*sql.ColumnRules{}
	for name, endpoint := range c.Endpoints {
		if endpoint.Postgres == nil {
			continue
		}
		var scopes []policy.Scope
		for _, profile := range c.Profiles {
			if includes(profile.Scope, name) {
				scopes = append(scopes, profile.Scope)
			}
		}
		var masks []*policy.Rule
		for _, rule := range c.Rules {
			if includes(rule.Scope, name) {
				if scopes = append(scopes, rule.Scope); rule.Mask {
					masks = append(masks, rule)
				}
			}
		}
		if unmasked := sql.NewColumnRules(scopes); unmasked != nil {
			for agent := range c.Agents {
				c.columns[agentOnEndpoint{agent, name}] = unmasked.For(masksOf(agent, masks), c.verbsOf(agent, endpoint))
			}
		}
	}
}

// verbsOf returns those that the agent may use, or could with a grant.
func (c *Config) verbsOf(agent string, endpoint *Endpoint) (verbs []policy.Verb) {
	outline := c.Policy.Outline(agent, endpoint.Endpoint)
	for _, spec := range slices.Concat(outline.Usable, outline.Grantable) {
		verbs = append(verbs, spec.Verb)
	}
	return verbs
}

func includes(scope policy.Scope, endpoint string) bool {
	return scope.Endpoints == nil || slices.ContainsFunc(scope.Endpoints, func(name policy.Located) bool { return name.Text == endpoint })
}

func masksOf(agent string, masks []*policy.Rule) (scopes []policy.Scope) {
	for _, mask := range masks {
		if mask.Agents == nil || slices.Contains(mask.Agents, agent) {
			scopes = append(scopes, mask.Scope)
		}
	}
	return scopes
}
