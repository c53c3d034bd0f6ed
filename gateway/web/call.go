package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// An exchange is a call on its way through the gateway.
type exchange struct {
	Call
	body    Body
	session *session
	reading Reading
	request gateway.Request

	hearsOfHolds bool
}

// serve takes one request, bound for host, along the decision path.
func (s *server) serve(w http.ResponseWriter, r *http.Request, session *session, host config.Host) {
	if !s.enter(w, r, session.allowance) {
		return
	}
	defer session.allowance.requests.give(1)

	if isPoll(r) {
		reportHold(s.gate, w, r, session, strings.TrimPrefix(r.URL.Path, pollPath))
		return
	}
	x := &exchange{session: session, body: Body{client: w, agent: session.allowance}}
	x.Call = Call{Request: r, Body: &x.body, Agent: session.identity.Agent, Profiles: session.identity.Profiles, Config: s.gate.Config()}
	defer x.body.release()
	if _, x.hearsOfHolds = r.Header[agentapi.HoldHeader]; x.hearsOfHolds {
		delete(r.Header, agentapi.HoldHeader)
	}
	x.reading = s.dialects.read(&x.Call, host)
	x.request = gateway.Request{
		Identity: session.identity, Protocol: x.reading.Protocol, Endpoint: x.Endpoint, Action: x.reading.Action, Waiter: x, Trace: s.gate.TraceOf(r.Header),
	}
	session.withhold(&x.request.Action)

	if x.reading.Endless {
		defer session.allowance.endless()()
	}
	permit, refusal := x.admit(s.gate)
	tunnelling := r.Method == http.MethodConnect && r.ProtoMajor == 1 && passesThrough(x.Endpoint)
	switch {
	case refusal != nil && tunnelling:
		refuseTunnel(w, refused(refusal))
	case refusal != nil && refusal.Cause == gateway.Deferred:
		reportHold(s.gate, w, r, session, refusal.HoldID)
	case refusal != nil:
		reject(w, r, &x.body, x.reading.Reject, refused(refusal))
	case tunnelling:
		x.passThrough(w, &permit, host)
	default:
		(&relay{exchange: x, permit: permit}).run(w)
	}
}

func (x *exchange) admit(gate *gateway.Gate) (gateway.Permit, *gateway.Refusal) {
	if x.reading.Admit == nil {
		return gate.Admit(x.Request.Context(), &x.request)
	}
	return x.reading.Admit(func() (gateway.Permit, *gateway.Refusal) { return gate.Admit(x.Request.Context(), &x.request) })
}

// withhold refuses an action that would put the agent's token on record, and
// takes the token out of it.
func (s *session) withhold(a *policy.Action) {
	inEffect := func(e policy.Effect) bool {
		return slices.ContainsFunc(e.Target.Segments, func(segment policy.Segment) bool { return s.shows(segment.Name) })
	}
	if s.shows(a.Text) || slices.ContainsFunc(a.Params, s.shows) || slices.ContainsFunc(a.Effects, inEffect) || (a.Problem != nil && s.shows(a.Problem.Error())) {
		*a = policy.Action{Text: s.hide(a.Text), Problem: errors.New("the request holds the agent's own token, which is for the gateway alone")}
	}
}

func (s *session) shows(text string) bool {
	return s.signature != "" && strings.Contains(text, s.signature)
}

func (s *session) hide(text string) string {
	if !s.shows(text) {
		return text
	}
	return strings.ReplaceAll(text, s.signature, credentials.Redacted)
}
