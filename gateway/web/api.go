package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// Routes are the gateway's own API for agents, by method and path, as in
// "POST /v1/files/read".
type Routes map[string]func(*APICall)

// An APICall is a request to the gateway itself, from an agent that has proved who it
// is, perhaps long ago. A handler that admits no action must ask [APICall.Barred].
type APICall struct {
	Writer   http.ResponseWriter
	Request  *http.Request
	Gate     *gateway.Gate
	Identity *gateway.Identity

	// Body counts what is read through it against the agent's memory.
	Body *Body

	session *session
}

func isAPI(r *http.Request) bool {
	return r.Method != http.MethodConnect && r.URL.Host == "" && (strings.HasPrefix(r.URL.Path, agentapi.Prefix) || isPoll(r))
}

func (s *server) serveAPI(w http.ResponseWriter, r *http.Request, session *session) {
	if !s.enter(w, r, session.allowance) {
		return
	}
	defer session.allowance.requests.give(1)
	call := &APICall{
		Writer: w, Request: r, Gate: s.gate, Identity: session.identity, session: session,
		Body: &Body{source: r.Body, length: r.ContentLength, client: w, agent: session.allowance},
	}
	defer call.Body.release()
	handle := s.routes[r.Method+" "+r.URL.Path]
	if handle == nil {
		call.Fail(http.StatusNotFound, fmt.Sprintf("wirelatch has no %.20s %.200q", r.Method, r.URL.Path), "Use the same version of wirelatch as the gateway.")
		return
	}
	handle(call)
}

// Decode reads a call's JSON body. If it cannot, it has answered the call.
func Decode[T any](c *APICall) (value T, ok bool) {
	body, err := web.Whole(c.Request, c.Body)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&value)
	}
	if err != nil {
		c.Fail(http.StatusBadRequest, c.session.hide(fmt.Sprintf("wirelatch cannot read this call: %.300s", err)), "Correct the request and try again.")
	}
	return value, err == nil
}

// Reply answers a call with JSON.
func Reply[T any](c *APICall, value T) {
	respond(c.Writer, http.StatusOK, "application/json", encodeJSON(value))
}

// Fail answers a call that went wrong. The hint says what to try instead.
func (c *APICall) Fail(status int, message, hint string) {
	reject(c.Writer, c.Request, c.Body, nil, failed(status, message, hint))
}

// Refuse answers a call with the gate's refusal.
func (c *APICall) Refuse(refusal *gateway.Refusal) {
	if refusal.Cause == gateway.Deferred {
		reportHold(c.Gate, c.Writer, c.Request, c.session, refusal.HoldID)
		return
	}
	reject(c.Writer, c.Request, c.Body, nil, refused(refusal))
}

// Barred answers the call, and reports true, if the agent has been shut out.
func (c *APICall) Barred() bool {
	refusal := c.Gate.Bars(c.Identity)
	if refusal != nil {
		c.Refuse(refusal)
	}
	return refusal != nil
}

// Endless keeps a drain from waiting for the call, until over is called.
func (c *APICall) Endless() (over func()) { return c.session.allowance.endless() }

// Admit takes the call's action to the gate. If it gets no permit, it has
// answered the call. Should the action be held, describe, which may be nil, adds
// to the wait whatever the action's text and effects leave out.
func (c *APICall) Admit(r *gateway.Request, describe func(*gateway.Wait) error) (gateway.Permit, bool) {
	r.Identity, r.Waiter = c.Identity, apiWaiter{c, describe}
	c.session.withhold(&r.Action)
	permit, refusal := c.Gate.Admit(c.Request.Context(), r)
	if refusal != nil {
		c.Refuse(refusal)
	}
	return permit, refusal == nil
}

type apiWaiter struct {
	*APICall
	describe func(*gateway.Wait) error
}

func (w apiWaiter) PrepareWait(ctx context.Context) (*gateway.Wait, error) {
	wait := &gateway.Wait{Context: ctx}
	wait.Detached = slices.ContainsFunc(w.Request.Header["Prefer"], func(prefer string) bool {
		_, async := cutAsync(prefer)
		return async
	})
	if !wait.Detached {
		wait.Started = announceHold(w.Writer)
	}
	if w.describe != nil {
		if err := w.describe(wait); err != nil {
			return nil, err
		}
	}
	w.session.hideIn(wait)
	return wait, nil
}

// hideIn keeps the agent's token off the card.
func (s *session) hideIn(wait *gateway.Wait) {
	for i, detail := range wait.Details {
		wait.Details[i] = s.hide(detail)
	}
	if look := wait.Preview; look != nil {
		wait.Preview = func(ctx context.Context, permit *gateway.Permit, limits policy.RowLimits) (*gateway.Preview, error) {
			preview, err := look(ctx, permit, limits)
			if preview != nil {
				preview.Summary, preview.Text = s.hide(preview.Summary), s.hide(preview.Text)
			}
			return preview, err
		}
	}
	if s.signature != "" && bytes.Contains(wait.Body, []byte(s.signature)) {
		wait.Exact = append(wait.Exact, wait.Body)
		wait.Body = bytes.ReplaceAll(wait.Body, []byte(s.signature), []byte(credentials.Redacted))
	}
}
