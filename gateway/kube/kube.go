// Package kube serves Kubernetes endpoints through the proxy. The agent knows a
// cluster by an alias and has no login of its own; refusals reach it as the
// Status objects that kubectl prints.
package kube

import (
	"errors"
	"net/http"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/credentials/kubeconfig"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/kube"
)

// decodedSize is about how many times its size a body can take once decoded.
const decodedSize = 32

// A Dialect reads requests to the Kubernetes API. The zero Dialect is ready to use.
type Dialect struct {
	fallbacks fallbacks
}

// Read implements [web.Dialect].
func (d *Dialect) Read(call *web.Call) web.Reading {
	request := kube.Read(call.Request, func() ([]byte, error) {
		body, err := call.Body.Peek(kube.MaxBody + 1)
		if err == nil && len(body) <= kube.MaxBody {
			err = call.Body.Reserve(decodedSize * len(body))
		}
		return body, err
	})
	reading := web.Reading{
		Action: request.Action, Protocol: "kubernetes", Reject: writeStatus, Endless: request.Verb == kube.Watch,
		Describe: func(wait *gateway.Wait) error { return describe(request, wait) },
		Rewrite:  func(out *http.Request) { logIn(call.Endpoint, out) },
	}
	if subject, changes := request.Subject(); changes {
		ch := &change{call, request, subject}
		reading.Send = ch.send
		reading.Describe = func(wait *gateway.Wait) error {
			wait.Preview = ch.previewer(wait)
			return describe(request, wait)
		}
	}
	for _, given := range call.Request.Header["Authorization"] {
		if given != placeholder(call.Endpoint) {
			reading.Action.Problem = errors.New("it carries a login of its own; the gateway logs in for you, so leave out --token")
		}
	}
	d.fallbacks.follow(call, request.Verb, &reading)
	return reading
}

func placeholder(endpoint *config.Endpoint) string {
	return "Bearer " + credentials.Placeholder(endpoint.Credential.Name)
}

// describe binds an approval to a write's own bytes, and shows a safe form of them.
func describe(request *kube.Request, wait *gateway.Wait) (err error) {
	wait.Details = append(request.Details(), wait.Details...)
	if request.IsWrite() {
		wait.Exact = append(wait.Exact, wait.Body)
		wait.Body, err = request.Body()
	}
	return err
}

// logIn leaves a placeholder for the credential to fill. An endpoint with a
// kubeconfig is addressed then too, since only its credential may open that.
func logIn(endpoint *config.Endpoint, out *http.Request) {
	cluster := endpoint.Kubernetes
	if cluster.Server != nil {
		kubeconfig.Address(out, cluster.Server)
	}
	out.Header.Del("Authorization")
	if endpoint.Credential.HTTP != nil {
		out.Header.Set("Authorization", placeholder(endpoint))
	}
	if cluster.Impersonate != "" {
		out.Header.Set("Impersonate-User", cluster.Impersonate)
		for _, group := range cluster.ImpersonateGroups {
			out.Header.Add("Impersonate-Group", group)
		}
	}
}
