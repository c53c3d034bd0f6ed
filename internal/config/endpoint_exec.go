package config

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/policy"
)

// Exec is what an endpoint of kind "exec" adds.
type Exec struct {
	// Debuggers lets a traced process start programs, though they cannot be verified.
	Debuggers bool
}

func decodeExec(b *block, e *Endpoint) {
	e.Vocabularies = []*policy.Vocabulary{argv.ExecVocabulary}
	e.Exec = &Exec{Debuggers: b.flag("debuggers")}
}

// ExecEndpoints lists, by name, the exec endpoints that an allow or hold rule gives
// the agent. Profiles and grants play no part: one that took the endpoint away
// would switch the gate off, and so widen what the agent can do.
func (c *Config) ExecEndpoints(agent string) (endpoints []*Endpoint) {
	for _, rule := range c.Rules {
		if rule.Verdict == policy.Deny || rule.Agents != nil && !slices.Contains(rule.Agents, agent) {
			continue
		}
		for _, name := range rule.Endpoints {
			if endpoint := c.Endpoints[name.Text]; endpoint.Exec != nil && !slices.Contains(endpoints, endpoint) {
				endpoints = append(endpoints, endpoint)
			}
		}
	}
	slices.SortFunc(endpoints, func(a, b *Endpoint) int { return strings.Compare(a.Name, b.Name) })
	return endpoints
}
