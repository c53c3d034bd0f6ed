package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// Dialects are the kinds of endpoint that the proxy serves, by name.
type Dialects map[string]Dialect

// A Dialect knows what the requests to one kind of endpoint mean.
type Dialect interface {
	// Read says what a call would do. What it cannot read becomes the action's
	// Problem. It must not change the request.
	Read(call *Call) Reading
}

// A Call is one request to a declared endpoint.
type Call struct {
	// Request has its URL's scheme and host set, and only the headers that will
	// be sent. Its body is reached through Body alone.
	Request *http.Request
	Body    *Body

	Agent    string
	Profiles []string // those sealed into its token
	Endpoint *config.Endpoint
	Config   *config.Config
}

// A Reading is a call's action, and how to treat it. Its functions may be nil.
type Reading struct {
	Action   policy.Action
	Protocol string

	// Endless marks a watch, which a gateway that shuts down does not wait for.
	Endless bool

	// Upstream is where to send the call, if not to the host that it names.
	Upstream config.Host

	// Describe amends a hold, whose Exact and Details start as the request's
	// headers, and whose Body as its body. An error denies the call.
	Describe func(wait *gateway.Wait) error

	// Admit stands between the call and the gate, which admit asks.
	Admit func(admit func() (gateway.Permit, *gateway.Refusal)) (gateway.Permit, *gateway.Refusal)

	// Rewrite changes the copy of the request that goes upstream.
	Rewrite func(out *http.Request)

	// Send stands between that copy and the upstream, which roundTrip asks.
	Send func(permit *gateway.Permit, out *http.Request, roundTrip func(*http.Request) (*http.Response, error)) (*http.Response, error)

	// Respond changes the upstream's response. An error fails the call.
	Respond func(response *http.Response) error

	// Reject answers a call that was refused or failed, in place of [Failure.Write].
	Reject func(w http.ResponseWriter, failure *Failure)
}

// Explain reads a request as the proxy would, but sends nothing. The endpoint
// is nil, and the action has a Problem, if none declares the request's host.
func (d Dialects) Explain(cfg *config.Config, agent string, r *http.Request) (*config.Endpoint, policy.Action) {
	if r.ContentLength == 0 && r.Body != nil && r.Body != http.NoBody {
		r.ContentLength = -1 // as a client means it
	}
	call := &Call{Request: r, Body: new(Body), Agent: agent, Config: cfg}
	action := d.read(call, config.HostOf(r.URL.Host, r.URL.Scheme == "http")).Action
	action.Agent = agent
	if call.Endpoint != nil {
		action.Endpoint = call.Endpoint.Name
	}
	return call.Endpoint, action
}

// read completes a call that is bound for host, and has its dialect read it.
func (d Dialects) read(call *Call, host config.Host) Reading {
	r := call.Request
	problem := agreement(r, host)
	aim(r, host)
	web.Normalize(r)
	call.Endpoint = call.Config.Route(host)
	call.Body.source, call.Body.length = r.Body, r.ContentLength
	if call.Endpoint == nil {
		return Reading{Protocol: "http", Action: policy.Action{Text: web.Text(r), Problem: errUndeclared(host)}}
	}
	if credential := call.Endpoint.Credential; credential != nil && credential.HTTP != nil && problem == nil {
		problem = credential.HTTP.Check(call.Body.lend(r))
	}
	reading := d[call.Endpoint.Kind].Read(call)
	if problem != nil {
		reading.Action.Problem = problem
	}
	return reading
}

func errUndeclared(host config.Host) error {
	name := authority(host)
	if host.Plain {
		name = "http://" + name
	}
	return fmt.Errorf("no endpoint declares the host %.300q", name)
}

// agreement requires every name in a request to be that of the host it is sent
// to. A shared front end would route by whichever the gateway did not judge.
func agreement(r *http.Request, host config.Host) error {
	switch {
	case r.URL.Opaque != "" || (r.URL.Scheme != "" && r.URL.Scheme != "http" && r.URL.Scheme != "https"):
		return errors.New("the gateway carries only http and https URLs")
	case r.Host != "" && config.HostOf(r.Host, host.Plain) != host:
		return fmt.Errorf("the Host header is %.300q, but the connection is to %s; they must agree", r.Host, host.Address())
	case r.TLS != nil:
		return sameServerName(r.TLS.ServerName, host)
	}
	return nil
}

func sameServerName(name string, host config.Host) error {
	if name != "" && config.NewHost(name, host.Port).Name != host.Name {
		return fmt.Errorf("the TLS server name is %.300q, but the connection is to %s; they must agree", name, host.Address())
	}
	return nil
}

// authority is the host as a URL has it.
func authority(host config.Host) string {
	switch {
	case host.Port != config.DefaultPort(host.Plain):
		return net.JoinHostPort(host.Name, host.Port)
	case strings.Contains(host.Name, ":"):
		return "[" + host.Name + "]"
	default:
		return host.Name
	}
}

// aim addresses a request to the host, in the one spelling that was judged.
func aim(r *http.Request, host config.Host) {
	r.Host = authority(host)
	r.URL.Scheme, r.URL.Host, r.URL.User = "https", r.Host, nil
	if host.Plain {
		r.URL.Scheme = "http"
	}
}
