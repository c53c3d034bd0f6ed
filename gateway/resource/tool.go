package resource

import (
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources/tool"
)

// A tool's token outlasts its run by enough for any hold, or else for a pause. It is
// revoked when the call is over, and then takes memory until it expires.
const heldToolSlack, allowedToolSlack = 24 * time.Hour, 15 * time.Minute

type tools struct {
	*Service
	latest atomic.Pointer[namedPolicy]
}

// A namedPolicy lets a backend tell that the policy is the one that it last asked about.
type namedPolicy struct {
	set  *policy.Set
	name string
}

func (t *tools) run(c *web.APICall) {
	asked, ok := web.Decode[agentapi.ToolCall](c)
	if !ok {
		return
	}
	job, order := programJob("tool", append([]string{"tool", asked.Tool}, asked.Args...), asked.Stdin), tool.Job{Args: asked.Args}
	if job.Endpoint, job.Action.Problem = Endpoint(c, "tool", asked.Tool); job.Action.Problem == nil {
		effect, err := job.Endpoint.Tool.Read(asked.Args)
		if job.object(err); err == nil {
			job.Action.Effects, order.Verb = []policy.Effect{effect}, string(effect.Verb)
		}
	}
	job.Identity = c.Identity
	verdict, redact := c.Gate.Verdict(&job.Request), c.Gate.Redact
	if verdict == policy.Allow { // an approval may show more
		order.View = t.viewOf(c)
	}
	if verdict != policy.Deny && job.Endpoint.Tool.Network {
		slack := heldToolSlack
		if verdict == policy.Allow {
			slack = allowedToolSlack
		}
		token, end, err := c.Gate.LendToken(c.Request.Context(), c.Identity, job.Endpoint.Tool.Timeout+slack)
		if err != nil {
			fail(c, err)
			return
		}
		defer end()
		order.Way = wayBack(c, token)
		redact = func(text string) string {
			return strings.ReplaceAll(c.Gate.Redact(text), order.Way.Token, credentials.Redacted)
		}
	}
	if result, receipt, ok := Do(t.Service, c, job, tool.Run, &order); ok {
		replyWithOutput(c, result, receipt, redact)
	}
}

func (t *tools) viewOf(c *web.APICall) string {
	set, latest := c.Gate.Config().Policy, t.latest.Load()
	if latest == nil || latest.set != set {
		latest = &namedPolicy{set, rand.Text()}
		t.latest.Store(latest)
	}
	return strings.Join(append([]string{latest.name, c.Identity.Agent}, c.Identity.Profiles...), " ")
}

// wayBack is what a tool needs to reach the gateway.
func wayBack(c *web.APICall, token string) *tool.Way {
	cfg, agent := c.Gate.Config(), c.Identity
	way := &tool.Way{Token: token, CA: c.Gate.Authority.CertificatePEM()}
	way.Address, way.TLS = cfg.Gateway.AgentAddress(cfg.Gateway.Proxy)
	for _, endpoint := range cfg.EndpointsFor(agent.Agent, agent.Profiles...) {
		if endpoint.HTTP != nil && endpoint.Credential != nil {
			for _, variable := range endpoint.Credential.Variables {
				way.Placeholders = append(way.Placeholders, variable.Name+"="+variable.Value)
			}
		}
	}
	return way
}

func listTools(c *web.APICall) {
	if c.Barred() {
		return
	}
	cfg, listed := c.Gate.Config(), []agentapi.Tool{}
	may := func(endpoint *config.Endpoint, verb policy.Verb) bool {
		return cfg.Policy.Grants(c.Identity.Agent, endpoint.Name, func(spec *policy.VerbSpec) bool { return spec.Verb == verb }, c.Identity.Profiles...)
	}
	for _, endpoint := range cfg.EndpointsFor(c.Identity.Agent, c.Identity.Profiles...) {
		if endpoint.Tool == nil {
			continue
		}
		about := tool.Describe(endpoint)
		if !may(endpoint, argv.Inspect) {
			about.ReadOnly = nil
		}
		if about.MayRun = may(endpoint, argv.Run); about.MayRun || about.ReadOnly != nil {
			listed = append(listed, about)
		}
	}
	web.Reply(c, listed)
}
