// Package config loads and checks the HCL configuration. It never reads a
// secret, so it is safe to run on a pull request that nobody has reviewed.
package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// A Config is one consistent reading of the configuration. It never changes.
type Config struct {
	Gateway     Settings
	Agents      map[string]*Agent
	Credentials map[string]*Credential
	Endpoints   map[string]*Endpoint
	Approvers   map[string]*Approver
	People      map[string]*Person
	Rules       []*policy.Rule
	Profiles    map[string]*policy.Profile // the built-in ones too
	Tests       []*Test
	Policy      *policy.Set
	OIDC        *OIDC // nil without an oidc block

	// Backend is set only in the configuration of `wirelatch backend`.
	Backend *Backend

	routes  map[Host]*Endpoint
	columns map[agentOnEndpoint]*sql.ColumnRules
	named   []string // paths, for [Config.OwnFiles]
}

// An Agent is a name that tokens are minted for.
type Agent struct {
	Name     string
	Profiles []string
}

// A Credential is a login, with the place that declares it.
type Credential struct {
	credentials.Credential
	Kind string
	At   hcl.Range

	definition string
}

// EndpointsFor lists, by name, the endpoints that the agent can reach.
func (c *Config) EndpointsFor(agent string, profiles ...string) []*Endpoint {
	var endpoints []*Endpoint
	for _, name := range slices.Sorted(maps.Keys(c.Endpoints)) {
		if c.Policy.Reaches(agent, name, profiles...) {
			endpoints = append(endpoints, c.Endpoints[name])
		}
	}
	return endpoints
}

// Problems are everything that is wrong with a configuration.
type Problems hcl.Diagnostics

// Error gives a line for each problem, up to a limit. It quotes no source text, which might
// hold a secret that was pasted in by mistake.
func (p Problems) Error() string {
	sorted := slices.SortedStableFunc(slices.Values(p), func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Subject.Filename, b.Subject.Filename), a.Subject.Start.Line-b.Subject.Start.Line, cmp.Compare(a.Summary, b.Summary))
	})
	sorted = sorted[:min(len(sorted), maxProblems)]
	lines := make([]string, len(sorted))
	for i, problem := range sorted {
		lines[i] = plaintext.Line(Position(*problem.Subject) + ": " + Describe(problem))
	}
	if len(p) > maxProblems {
		lines = append(lines, "there are more; correct these first")
	}
	return strings.Join(slices.Compact(lines), "\n")
}

// Describe is a problem's message, without its place.
func Describe(problem *hcl.Diagnostic) string {
	if problem.Detail == "" {
		return problem.Summary
	}
	return problem.Summary + ": " + strings.Join(strings.Fields(problem.Detail), " ")
}

// Position prints a place as file:line.
func Position(at hcl.Range) string {
	return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line)
}
