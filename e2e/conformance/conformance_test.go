// Package conformance holds every protocol to the same promise: an action
// reaches its upstream only when it is allowed or approved, and on record.
// A new protocol adds one file and one line to protocols.
package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// marker is part of every attempted action, for upstreams to look for.
const marker = "conformance-marker"

// A subject is one protocol's upstream, and a client for the agent "coder".
type subject struct {
	hcl      string // declares the endpoint
	endpoint string
	verb     string // of the attempt
	otherUse string // a verb that lets the agent in without allowing the attempt

	otherScope string // narrows that rule, where the attempt has the only verb

	// connect is called while the gateway is healthy. Its attempt returns the
	// refusal as the client sees it.
	connect func(*gatewaytest.Gateway) (attempt func() error)

	reached func() bool
}

var protocols = map[string]func(*testing.T) subject{
	"postgres simple":   postgresSimple,
	"postgres extended": postgresExtended,
	"postgres prepared": postgresPrepared,
	"postgres copy":     postgresCopy,
	"http":              plainHTTP,
	"https":             httpsOne,
	"https 2":           httpsTwo,
	"graphql":           graphqlMutation,
	"mcp":               mcpCall,
	"git push":          gitPush,
	"file write":        fileWrite,
	"git add":           gitAdd,
	"tool":              toolRun,
	"passthrough":       passthrough,
	"kubernetes create": kubernetesCreate,
	"kubernetes exec":   kubernetesExec,
	"exec":              execCommand,
}

var scenarios = []struct {
	name        string
	rule, extra string
	before      func(*gatewaytest.Gateway)
	during      func(*gatewaytest.Gateway, subject)
	refusal     string // empty if the action must go through
}{
	{name: "allowed", rule: "allow"},
	{name: "approved", rule: "hold", during: func(g *gatewaytest.Gateway, _ subject) { g.Settle(g.AwaitHold(), true, "") }},
	{name: "no rule", refusal: "no rule allows it"},
	{name: "denied", rule: "deny", extra: `reason = "not today"`, refusal: "not today"},
	{name: "refused hold", rule: "hold", refusal: "a person refused it",
		during: func(g *gatewaytest.Gateway, _ subject) { g.Settle(g.AwaitHold(), false, "") }},
	{name: "expired hold", rule: "hold", extra: `timeout = "50ms"`, refusal: "nobody approved it"},
	{name: "denied while it was held", rule: "hold", refusal: "not today", during: func(g *gatewaytest.Gateway, s subject) {
		hold := g.AwaitHold()
		g.Reconfigure(s.policy("hold", "") + s.rule("deny", `reason = "not today"`))
		g.Settle(hold, true, "")
	}},
	{name: "audit unwritable", rule: "allow", before: (*gatewaytest.Gateway).BreakAudit, refusal: "cannot write its audit log"},
	{name: "audit unwritable for a hold", rule: "hold", before: (*gatewaytest.Gateway).BreakAudit, refusal: "cannot write its audit log"},
}

func (s subject) rule(verdict, extra string) string {
	if verdict == "" {
		return ""
	}
	return fmt.Sprintf("%s \"attempt\" {\n endpoints = [endpoint.%s]\n verbs = [%q]\n %s\n}\n", verdict, s.endpoint, s.verb, extra)
}

func (s subject) policy(verdict, extra string) string {
	return fmt.Sprintf("%s\nagent \"coder\" {}\nallow \"other\" {\n endpoints = [endpoint.%s]\n verbs = [%q]\n%s\n}\n", s.hcl, s.endpoint, s.otherUse, s.otherScope) +
		s.rule(verdict, extra)
}

func TestNothingReachesTheUpstreamUnlessAdmitted(t *testing.T) {
	for name, start := range protocols {
		for _, scenario := range scenarios {
			t.Run(name+"/"+scenario.name, func(t *testing.T) {
				t.Parallel()
				s := start(t)
				g := gatewaytest.Start(t, s.policy(scenario.rule, scenario.extra))
				attempt := s.connect(g)
				if scenario.before != nil {
					scenario.before(g)
				}
				done := make(chan error)
				go func() { done <- attempt() }()
				if scenario.during != nil {
					scenario.during(g, s)
				}
				err := <-done
				if scenario.refusal == "" {
					if err != nil || !s.reached() {
						t.Errorf("error %v, reached %v; want it to go through", err, s.reached())
					}
					return
				}
				if err == nil || !strings.Contains(err.Error(), scenario.refusal) {
					t.Errorf("the client got %v, want a refusal that says %q", err, scenario.refusal)
				}
				if s.reached() {
					t.Error("the action reached the upstream")
				}
			})
		}
	}
}
