package site

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// maxListed bounds a table of connections, tokens or grants.
const maxListed = 200

// A standing is the order that one agent, or all of them, is under.
type standing struct {
	Order approvals.Order
	Mode  string
}

func (s *Site) standingOf(agent string) standing {
	found := approvals.Order{Agent: agent, Mode: approvals.Running}
	for _, order := range s.gate.Orders() {
		if order.Agent == agent {
			found = order
		}
	}
	return standing{found, string(found.Mode)}
}

// A table is the first rows of a list, and how many there are besides.
type table[T any] struct {
	Rows []T
	Left int
}

func tableOf[T any](rows []T) table[T] {
	shown := min(len(rows), maxListed)
	return table[T]{rows[:shown], len(rows) - shown}
}

func (v *visit) agentNames() []string {
	return visible(v, slices.Sorted(maps.Keys(v.config.Agents)), func(name string) string { return name })
}

type agent struct {
	standing
	Name        string
	Shown       string // its own mode, or that of all agents if stricter
	Endpoints   []*config.Endpoint
	Notes       []access.Note
	Connections int
}

func (s *Site) agentsPage(v *visit) (page, error) {
	tokens, tokensErr := s.gate.Tokens(v.Context())
	grants, grantsErr := s.gate.Grants(v.Context())
	now, all, open := time.Now(), s.standingOf(""), map[string]int{}
	tokens = slices.DeleteFunc(tokens, func(t access.Token) bool { return !v.sees(t.Agent) || !now.Before(t.Expires) })
	grants = slices.DeleteFunc(grants, func(g access.Grant) bool { return !v.sees(g.Agent) || !now.Before(g.Expires) })
	slices.SortFunc(tokens, func(a, b access.Token) int { return b.Created.Compare(a.Created) })
	slices.SortFunc(grants, func(a, b access.Grant) int { return b.Created.Compare(a.Created) })
	for _, connection := range s.gate.Connections() {
		open[connection.Agent]++
	}
	var agents []agent
	for _, name := range v.agentNames() {
		a := agent{standing: s.standingOf(name), Name: name, Endpoints: v.config.EndpointsFor(name), Connections: open[name]}
		if a.Shown = a.Mode; all.Order.Mode == approvals.Stopped || a.Order.Mode == approvals.Running {
			a.Shown = all.Mode
		}
		a.Notes = slices.DeleteFunc(slices.Clone(s.gate.Notes()), func(note access.Note) bool { return note.Agent != name })
		agents = append(agents, a)
	}
	return page{"agents", "Agents", struct {
		IsOwner bool
		All     standing
		Agents  []agent
		Tokens  table[access.Token]
		Grants  table[access.Grant]
	}{v.IsOwner(), all, agents, tableOf(tokens), tableOf(grants)}}, cmp.Or(tokensErr, grantsErr)
}

func (s *Site) connectionsPage(v *visit) (page, error) {
	var rows []gateway.Connection
	for _, c := range s.gate.Connections() {
		if only := v.FormValue("agent"); v.sees(c.Agent) && (only == "" || only == c.Agent) {
			rows = append(rows, c)
		}
	}
	return page{"connections", "Connections", struct {
		IsOwner bool
		table[gateway.Connection]
	}{v.IsOwner(), tableOf(rows)}}, nil
}

func (s *Site) policyPage(v *visit) (page, error) {
	rules := slices.DeleteFunc(slices.Clone(v.config.Rules), func(rule *policy.Rule) bool {
		return rule.Agents != nil && !slices.ContainsFunc(rule.Agents, v.sees)
	})
	slices.SortStableFunc(rules, func(a, b *policy.Rule) int { return cmp.Compare(a.Verdict, b.Verdict) })
	endpoints := slices.SortedFunc(maps.Values(v.config.Endpoints), func(a, b *config.Endpoint) int { return cmp.Compare(a.Name, b.Name) })
	endpoints = slices.DeleteFunc(endpoints, func(e *config.Endpoint) bool {
		return !v.IsOwner() && !slices.ContainsFunc(v.agents, func(agent string) bool { return v.config.Policy.Reaches(agent, e.Name) })
	})
	return page{"policy", "Policy", struct {
		Rules     []*policy.Rule
		Endpoints []*config.Endpoint
	}{rules, endpoints}}, nil
}

func (s *Site) supervise(mode approvals.Mode) func(*visit) (reply, error) {
	return func(v *visit) (reply, error) {
		order := approvals.Order{Agent: v.PostFormValue("agent"), Mode: mode, By: v.Name}
		return reply{Message: cmp.Or(order.Agent, "The gateway") + " is " + string(mode) + "."}, s.gate.Supervise(v.Context(), order)
	}
}

func (s *Site) leaveNote(v *visit) (reply, error) {
	note := access.Note{Agent: v.PostFormValue("agent"), Text: v.PostFormValue("text"), By: v.Name}
	return reply{Message: "The note will ride on the agent's next refusal."}, s.gate.LeaveNote(v.Context(), note)
}

func (s *Site) endConnection(v *visit) (reply, error) {
	return reply{Message: "The connection is ended."}, s.gate.EndConnection(v.Context(), v.PostFormValue("id"), v.Name)
}

func (s *Site) revokeToken(v *visit) (reply, error) {
	id := v.PostFormValue("id")
	if id == "" {
		return reply{}, refuse(http.StatusBadRequest, "name the token to revoke")
	}
	_, err := s.gate.RevokeTokens(v.Context(), access.TokenChoice{ID: id}, v.Name, "")
	return reply{Message: "The token is revoked, and its connections have ended."}, err
}

func (s *Site) revokeGrant(v *visit) (reply, error) {
	_, err := s.gate.RevokeGrant(v.Context(), v.PostFormValue("id"), v.Name, "")
	return reply{Message: "The grant is revoked."}, err
}
