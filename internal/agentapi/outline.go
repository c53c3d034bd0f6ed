package agentapi

import (
	"slices"
	"time"
)

// OutlinePath answers a GET with the caller's [Outline].
const OutlinePath = Prefix + "what-may-i-do"

// An Outline tells one agent what it may do. It holds no secret, no address of a
// database, and nothing about other agents.
type Outline struct {
	Agent     string            `json:"agent"`
	Endpoints []EndpointOutline `json:"endpoints"`

	// Postgres is the gateway's listener, if the agent may use a database.
	Postgres    string `json:"postgres,omitempty"`
	PostgresTLS bool   `json:"postgres_tls,omitempty"`

	// CA is the gateway's certificate, in PEM.
	CA string `json:"ca"`
}

// An EndpointOutline is what the agent may do on one endpoint.
type EndpointOutline struct {
	Name  string   `json:"name"`
	Kind  string   `json:"kind"`
	Hosts []string `json:"hosts,omitempty"` // as URLs, for the kind http

	// OnAgent marks files on the agent's own machine, which only the hook asks about.
	OnAgent bool `json:"on_agent,omitempty"`

	// Placeholders stand for the endpoint's credential, as NAME=VALUE.
	Placeholders []string `json:"placeholders,omitempty"`

	// Reads and Changes are the verbs that are usable now, on some target.
	// Grantable are those for which a grant would switch a rule on.
	Reads     []string `json:"reads,omitempty"`
	Changes   []string `json:"changes,omitempty"`
	Grantable []string `json:"grantable,omitempty"`

	Rules    []RuleOutline    `json:"rules"`
	Profiles []ProfileOutline `json:"profiles,omitempty"`
	Grants   []GrantOutline   `json:"grants,omitempty"`
}

// A RuleOutline is a rule as it concerns the agent. No targets means all.
type RuleOutline struct {
	Name    string   `json:"name"`
	Verdict string   `json:"verdict"`
	Verbs   []string `json:"verbs"`
	Targets []string `json:"targets,omitempty"`
	Except  []string `json:"except,omitempty"`
	Require string   `json:"require,omitempty"`
	Reason  string   `json:"reason,omitempty"`

	// Conditional is set when the rule has a condition that is not shown.
	Conditional bool `json:"conditional,omitempty"`
	NeedsGrant  bool `json:"needs_grant,omitempty"`
}

// A ProfileOutline narrows the rules to some targets.
type ProfileOutline struct {
	Name    string   `json:"name"`
	Targets []string `json:"targets,omitempty"`
	Except  []string `json:"except,omitempty"`
}

// A GrantOutline is a grant in force.
type GrantOutline struct {
	ID      string    `json:"id"`
	Scope   string    `json:"scope"`
	Rule    string    `json:"rule,omitempty"` // the hold rule that it stands in for
	Expires time.Time `json:"expires"`
}

// Allows reports whether one of the verbs is usable on some endpoint of the kind.
func (o *Outline) Allows(kind string, verbs ...string) bool {
	return slices.ContainsFunc(o.Endpoints, func(e EndpointOutline) bool {
		return e.Kind == kind && !e.OnAgent && slices.ContainsFunc(slices.Concat(e.Reads, e.Changes), func(verb string) bool { return slices.Contains(verbs, verb) })
	})
}
