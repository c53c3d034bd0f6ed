// Package resource serves the agent's calls for files, git and tools. Each call
// becomes an action, and a backend hears of it only with a permit.
package resource

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/keyed"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
)

// A Service knows the backends of one gateway. The zero Service is ready to use.
type Service struct {
	embedded resources.Backend
	remotes  remotes
	spooled  keyed.Map[string, atomic.Int64]  // bytes, by agent
	running  keyed.Map[string, chan struct{}] // an item for each of the agent's programs
}

// A Job is a call that has been read.
type Job struct {
	// Request needs no Identity or Waiter.
	gateway.Request

	// Body, if set, goes to the backend beside the operation's arguments. An
	// approval fits only the same one.
	Body *Body

	// Describe, if set, adds to a hold whatever the action's text leaves out.
	Describe func(*gateway.Wait) error
}

// An Outcome is a result that has something to say for the audit log.
type Outcome interface{ Outcome() string }

// Do takes a job to the gate and, with a permit, has the endpoint's backend run
// op. It reads *in only then, so Describe may add to it. Unless it reports true
// it has answered the call. The caller takes the secrets out of the result.
func Do[In, Out any](s *Service, c *web.APICall, job *Job, op resources.Op[In, Out], in *In) (out Out, receipt agentapi.Receipt, ok bool) {
	permit, ok := c.Admit(&job.Request, func(wait *gateway.Wait) error {
		if job.Body != nil {
			wait.Exact = append(wait.Exact, []byte(job.Body.SHA256))
		}
		if job.Describe == nil {
			return nil
		}
		return job.Describe(wait)
	})
	if !ok {
		return out, receipt, false
	}
	out, err := carry(s, c, &permit, job, op, *in)
	if err != nil {
		fail(c, err)
		return out, receipt, false
	}
	return out, receiptOf(c, &permit), true
}

// Prepare has a backend find out what a job would mean, before that is judged
// or shown to an approver. It is an action with no effect, on record like any
// other, so op must change nothing and the agent must not be given its result.
func Prepare[In, Out any](s *Service, c *web.APICall, job *Job, text string, op resources.Op[In, Out], in In) (out Out, err error) {
	step := &Job{Request: gateway.Request{Identity: c.Identity, Protocol: job.Protocol, Endpoint: job.Endpoint, Action: policy.Action{Text: text}}}
	c.Withhold(&step.Action)
	permit, refusal := c.Gate.Admit(c.Request.Context(), &step.Request)
	if refusal != nil {
		return out, resources.Fail(http.StatusForbidden, refusal.Hint(), "%v", refusal)
	}
	return carry(s, c, &permit, step, op, in)
}

func receiptOf(c *web.APICall, permit *gateway.Permit) agentapi.Receipt {
	return agentapi.Receipt{AuditID: string(permit.ID), Note: permit.TakeNote(c.Request.Context())}
}

// carry runs a permitted job until it is done or no longer permitted, and records how it ended.
func carry[In, Out any](s *Service, c *web.APICall, permit *gateway.Permit, job *Job, op resources.Op[In, Out], in In) (out Out, err error) {
	ctx, cancel := context.WithCancelCause(c.Request.Context())
	defer cancel(nil)
	defer permit.Watch(&job.Request, nil, func(why error) {
		cancel(resources.Fail(http.StatusForbidden, "It was ended part way. Check what it did before you go on.", "%v", why))
	})()
	order := resources.Order{Agent: c.Identity.Agent, AuditID: string(permit.ID), Endpoint: job.Endpoint.Name, Body: job.Body.Reader(), Ask: answerer(permit)}
	var call *resources.Call
	done, err := s.awaitTurn(ctx, order.Agent, job)
	defer done()
	switch {
	case err != nil:
	case job.Endpoint.Backend != "":
		out, err = runRemote(ctx, s, c.Gate, job, order, op, in)
	default:
		if call, err = s.embedded.Accept(c.Gate.Config(), order); err == nil {
			out, err = op.Run(ctx, call, in)
		}
	}
	outcome := gateway.Outcome{Status: "done"}
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		outcome = gateway.Outcome{Error: err.Error()}
	} else if result, ok := any(out).(Outcome); ok {
		outcome.Status = result.Outcome()
	}
	permit.Finish(outcome)
	return out, err
}

// maxPrograms is how many runs of git and tools one agent has at a time.
const maxPrograms = 64

// awaitTurn keeps one agent's programs from taking all processes and descriptors.
func (s *Service) awaitTurn(ctx context.Context, agent string, job *Job) (done func(), _ error) {
	if job.Protocol != "git" && job.Protocol != "tool" {
		return func() {}, nil
	}
	running := *s.running.GetOr(agent, func() *chan struct{} { return new(make(chan struct{}, fit.ToDescriptors(maxPrograms))) })
	select {
	case running <- struct{}{}:
		return func() { <-running }, nil
	case <-ctx.Done():
		return func() {}, ctx.Err()
	}
}

// answerer tells a backend which paths the policy keeps from the agent.
func answerer(permit *gateway.Permit) func(context.Context, resources.Question) ([]policy.Sight, error) {
	return func(_ context.Context, q resources.Question) ([]policy.Sight, error) {
		sights := make([]policy.Sight, len(q.Paths))
		for i, path := range q.Paths {
			if clean, err := files.Clean(path); err == nil && path != "" {
				effect, below := files.Effect(q.Verb, clean, files.Facts{}), path[len(path)-1] == '/'
				if sights[i] = permit.Sight(q.Endpoint, effect, below); q.HoldsPass && !below && permit.WouldHold(q.Endpoint, effect) {
					sights[i] = policy.Open
				}
			}
		}
		return sights, nil
	}
}

// fail answers a call with what the agent may know of an error.
func fail(c *web.APICall, err error) {
	if failure, ok := errors.AsType[*resources.Error](err); ok {
		c.Fail(failure.Status, c.Gate.Redact(failure.Message), c.Gate.Redact(failure.Hint))
		return
	}
	if c.Request.Context().Err() == nil {
		c.Gate.Log.Error("a backend failed", "agent", c.Identity.Agent, "error", c.Gate.Redact(err.Error()))
	}
	c.Fail(http.StatusBadGateway, "the backend failed, and the operator's log says why", "Check whether a change went through before you retry it.")
}

// Endpoint finds an endpoint of a kind. Its error, which is for an action's
// Problem, names only those that the agent can reach.
func Endpoint(c *web.APICall, kind, name string) (*config.Endpoint, error) {
	cfg := c.Gate.Config()
	if endpoint := cfg.Endpoints[name]; endpoint != nil && endpoint.Kind == kind {
		return endpoint, nil
	}
	var names []string
	for _, endpoint := range cfg.EndpointsFor(c.Identity.Agent, c.Identity.Profiles...) {
		if endpoint.Kind == kind {
			names = append(names, endpoint.Name)
		}
	}
	if names == nil {
		return nil, fmt.Errorf("no %s endpoint is named %.80q, and no rule gives this agent any; ask the operator", kind, name)
	}
	return nil, fmt.Errorf("no %s endpoint is named %.80q; %s", kind, name, policy.Suggest(name[:min(len(name), 80)], names))
}
