package web

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/http1"
	"github.com/wirelatch/wirelatch/parsers/web"
)

// A relay carries an admitted call upstream, and its response back.
type relay struct {
	*exchange
	permit gateway.Permit

	ctx     context.Context
	outcome gateway.Outcome
}

func (r *relay) run(w http.ResponseWriter) {
	ctx, end := context.WithCancelCause(r.Request.Context())
	defer end(nil)
	r.ctx = ctx
	defer r.permit.Watch(&r.request, nil, end)()

	finished := false
	defer func() { // a response that breaks off unwinds through here
		if cause := context.Cause(ctx); cause != nil && r.outcome.Error == "" && (!finished || !errors.Is(cause, context.Canceled)) {
			r.outcome.Error = describeEnd(cause)
		} else if !finished {
			r.outcome.Error = "the response broke off"
		}
		r.permit.Finish(r.outcome)
	}()
	if err := r.carry(w); err != nil {
		r.fail(w, err)
	}
	finished = true
}

// carry returns an error only while the call can still be answered.
func (r *relay) carry(w http.ResponseWriter) error {
	in := r.Request
	room := gateway.Room{Reserve: r.body.Reserve}
	if windows := &r.session.allowance.windows; in.ProtoMajor == 2 && windows.take(1, maxWideWindows) {
		room.WideWindow = true
		defer windows.give(1)
	}
	if in.ContentLength > 0 && in.ContentLength <= http1.MaxBody && in.Header["Expect"] == nil {
		_, _ = r.body.Peek(int(in.ContentLength)) // so that it leaves in one piece; sending meets any error again
	}
	room.WholeBody = !r.body.unread()
	body := r.body.send()
	defer body.abandon()

	response, err := r.roundTrip(r.outgoing(body), room)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := r.amend(response); err != nil {
		return err
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		if begun, err := switchProtocols(r.ctx, w, in.Header.Get("Upgrade"), response); !begun {
			return err
		}
		return nil
	}
	var own *tunnel
	if in.ProtoMajor == 1 {
		own, _ = r.ctx.Value(connKey{}).(*tunnel)
	}
	if sendResponse(w, response, own) != nil {
		panic(http.ErrAbortHandler) // the one way to keep a cut response from looking whole
	}
	return nil
}

func (r *relay) roundTrip(out *http.Request, room gateway.Room) (*http.Response, error) {
	if r.reading.Send == nil {
		return r.permit.RoundTrip(out, room)
	}
	return r.reading.Send(&r.permit, out, func(out *http.Request) (*http.Response, error) { return r.permit.RoundTrip(out, room) })
}

// outgoing is the request as it was judged, but for what its dialect changes.
func (r *relay) outgoing(body io.ReadCloser) *http.Request {
	out := r.Request.WithContext(r.ctx)
	out.URL, out.Header = new(*out.URL), out.Header.Clone()
	out.RequestURI, out.Close, out.Body = "", false, nil
	out.Trailer = nil // they come too late to be judged
	if out.ContentLength != 0 {
		out.Body = body
	}
	if !r.body.unread() {
		delete(out.Header, "Expect")
	}
	if out.Header["Te"] != nil {
		out.Header.Set("Te", "trailers")
	}
	if out.Header["User-Agent"] == nil {
		out.Header.Set("User-Agent", "") // or net/http would name itself
	}
	if r.reading.Upstream != (config.Host{}) {
		aim(out, r.reading.Upstream)
	}
	if r.reading.Rewrite != nil {
		r.reading.Rewrite(out)
	}
	return out
}

func describeEnd(cause error) string {
	if errors.Is(cause, context.Canceled) {
		return "the client left"
	}
	return cause.Error()
}

func (r *relay) amend(response *http.Response) error {
	if response.StatusCode < 100 || response.StatusCode > 999 { // net/http reads these, and panics at writing them
		return errors.New("the upstream answered with the impossible status " + strconv.Itoa(response.StatusCode))
	}
	r.outcome.Status = strconv.Itoa(response.StatusCode)
	delete(response.Header, "Alt-Svc") // it would send the client round the gateway
	if response.StatusCode != http.StatusSwitchingProtocols {
		if dropHopHeaders(response.Header); r.body.unread() {
			closeAfterReply(response.Header, r.Request)
		}
	}
	if r.reading.Respond == nil {
		return nil
	}
	return r.reading.Respond(response)
}

func (r *relay) fail(w http.ResponseWriter, err error) {
	failure := unreachable(r.Endpoint, &r.permit, err)
	r.outcome = gateway.Outcome{Status: strconv.Itoa(failure.Status), Error: err.Error()}
	if cause := context.Cause(r.ctx); cause != nil {
		r.outcome = gateway.Outcome{Error: describeEnd(cause)}
		failure.Status, failure.Message, failure.Reason = http.StatusForbidden, r.outcome.Error, ""
		if errors.Is(cause, gateway.ErrShuttingDown) {
			failure.Status = http.StatusBadGateway
		}
	} else if failure.Status >= http.StatusInternalServerError {
		r.permit.UpstreamFailed()
	}
	reject(w, r.Request, &r.body, r.reading.Reject, failure)
}

// unreachable tells the agent the kind of fault. The error's own text can hold
// addresses, file names and a signed URL, and is for the audit log.
func unreachable(endpoint *config.Endpoint, permit *gateway.Permit, err error) *Failure {
	failure := &Failure{Status: http.StatusBadGateway, Failure: agentapi.Failure{
		AuditID: string(permit.ID), Reason: "the connection to it failed",
		Hint: "Retry later, after checking that a write did not go through. The operator finds the cause under the audit id.",
	}}
	var (
		lookup      *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)
	switch {
	case errors.Is(err, gateway.ErrForbiddenAddress):
		failure.Status, failure.Reason = http.StatusForbidden, "its name leads to an address that the gateway does not connect to"
		failure.Hint = "Nothing was sent. A private address needs its host named exactly in the endpoint; metadata addresses and the gateway itself are never reachable."
	case errors.Is(err, web.ErrOverride):
		failure.Status, failure.Reason = http.StatusForbidden, web.ErrOverride.Error()
		failure.Message, failure.Hint = "wirelatch broke this request off: "+failure.Reason, "Correct the request and try again."
		return failure
	case errors.Is(err, gateway.ErrNoCredential):
		failure.Status, failure.Reason = http.StatusServiceUnavailable, err.Error()
		failure.Hint = "Nothing was sent. Tell the operator, and retry later."
	case errors.Is(err, scrub.ErrWithheld), errors.Is(err, scrub.ErrNoRoom):
		failure.Reason = err.Error()
	case errors.Is(err, gateway.ErrUpstreamProxy):
		failure.Reason = gateway.ErrUpstreamProxy.Error()
	case errors.As(err, &lookup):
		failure.Reason = "its name does not resolve"
	case errors.As(err, &certificate):
		failure.Reason = "its certificate is not trusted"
		failure.Hint = "Nothing was sent. If it has a private CA, ask the operator to set the endpoint's ca_file."
	case errors.Is(err, syscall.ECONNREFUSED):
		failure.Reason = "it refused the connection"
	case errors.As(err, &network) && network.Timeout():
		failure.Reason = "it did not answer in time"
	}
	failure.Message = "wirelatch has no answer from endpoint " + strconv.Quote(endpoint.Name) + ": " + failure.Reason
	return failure
}
