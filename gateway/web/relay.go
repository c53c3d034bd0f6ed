package web

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"syscall"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/web"
)

// A relay carries an admitted call upstream, and its response back.
type relay struct {
	*exchange
	permit gateway.Permit

	ctx     context.Context
	writer  responseWriter
	room    gateway.Room
	outcome gateway.Outcome
}

// The outcome's record says what went wrong.
var unlogged = log.New(io.Discard, "", 0)

func (r *relay) run(w http.ResponseWriter) {
	ctx, end := context.WithCancelCause(r.Request.Context())
	defer end(nil)
	r.ctx = ctx
	in := r.Request.WithContext(ctx)
	in.Body, in.Trailer = r.body.send(), nil // trailers come too late to be judged
	defer r.permit.Watch(&r.request, nil, end)()

	r.room.Reserve = r.body.Reserve
	if windows := &r.session.allowance.windows; in.ProtoMajor == 2 && windows.take(1, maxWideWindows) {
		r.room.WideWindow = true
		defer windows.give(1)
	}

	finished := false
	defer func() { // a response that breaks off unwinds through here
		if cause := context.Cause(ctx); cause != nil && r.outcome.Error == "" && (!finished || !errors.Is(cause, context.Canceled)) {
			r.outcome.Error = describeEnd(cause)
		} else if !finished {
			r.outcome.Error = "the response broke off"
		}
		r.permit.Finish(r.outcome)
	}()
	w.Header()["Content-Type"] = nil // or net/http would guess one
	proxy := httputil.ReverseProxy{
		Rewrite: r.rewrite, Transport: r, ModifyResponse: r.respond, ErrorHandler: r.fail,
		BufferPool: &r.writer, ErrorLog: unlogged,
	}
	r.writer.ResponseWriter = w
	if in.ProtoMajor == 1 {
		r.writer.tunnel, _ = ctx.Value(connKey{}).(*tunnel)
	}
	proxy.ServeHTTP(&r.writer, in)
	finished = true
}

func describeEnd(cause error) string {
	if errors.Is(cause, context.Canceled) {
		return "the client left"
	}
	return cause.Error()
}

func (r *relay) rewrite(p *httputil.ProxyRequest) {
	p.Out.URL.RawQuery = p.In.URL.RawQuery // ReverseProxy drops what it cannot parse
	if !r.body.unread() {
		delete(p.Out.Header, "Expect")
	}
	if r.reading.Upstream != (config.Host{}) {
		aim(p.Out, r.reading.Upstream)
	}
	if r.reading.Rewrite != nil {
		r.reading.Rewrite(p.Out)
	}
}

// RoundTrip sheds ReverseProxy's trace, which would pass the headers of interim
// responses to the agent without a search for secrets.
func (r *relay) RoundTrip(out *http.Request) (*http.Response, error) {
	return r.permit.RoundTrip(out.WithContext(r.ctx), r.room)
}

func (r *relay) respond(response *http.Response) error {
	r.outcome.Status = strconv.Itoa(response.StatusCode)
	delete(response.Header, "Alt-Svc") // it would send the client round the gateway
	if response.StatusCode != http.StatusSwitchingProtocols && r.body.unread() {
		closeAfterReply(response.Header, r.Request)
	}
	if r.reading.Respond != nil {
		if err := r.reading.Respond(response); err != nil {
			return err
		}
	}
	r.writer.length = response.ContentLength
	return nil
}

func (r *relay) fail(w http.ResponseWriter, _ *http.Request, err error) {
	failure := unreachable(r.Endpoint, &r.permit, err)
	r.outcome = gateway.Outcome{Status: strconv.Itoa(failure.Status), Error: err.Error()}
	if cause := context.Cause(r.ctx); cause != nil {
		r.outcome = gateway.Outcome{Error: describeEnd(cause)}
		failure.Status, failure.Message, failure.Reason = http.StatusForbidden, r.outcome.Error, ""
	}
	reject(w, r.Request, &r.body, r.reading.Reject, failure)
}

// unreachable tells the agent the kind of fault. The error's own text can hold
// addresses, file names and a signed URL, and is for the audit log.
func unreachable(endpoint *config.Endpoint, permit *gateway.Permit, err error) *Failure {
	failure := &Failure{
		Status: http.StatusBadGateway, AuditID: string(permit.ID), Reason: "the connection to it failed",
		Hint: "Retry later, after checking that a write did not go through. The operator finds the cause under the audit id.",
	}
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
