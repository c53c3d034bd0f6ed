package web_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
)

type apiMessage struct {
	Method string `json:"method"`
}

// serveAPI has one route, which asks whether a method may be used on the fixture's endpoint.
func (f *fixture) serveAPI() (url string) {
	ask := func(call *web.APICall) {
		asked, ok := web.Decode[apiMessage](call)
		if !ok {
			return
		}
		endpoint, action := web.Dialects{"http": web.HTTP{}}.Explain(f.Config(), "coder", f.request(asked.Method, "/", ""))
		if permit, ok := call.Admit(&gateway.Request{Protocol: "http", Endpoint: endpoint, Action: action}, nil); ok {
			permit.Finish(gateway.Outcome{})
			web.Reply(call, asked)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	served := inBackground(func() error {
		return web.Proxy{Routes: web.Routes{"POST /v1/ask": ask}}.Serve(f.t.Context(), f.Gate, listener)
	})
	f.t.Cleanup(func() { must(f.t, <-served) })
	return "http://" + listener.Addr().String()
}

func TestAgentAPI(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads + `hold "posts" {
		endpoints = [endpoint.api]
		verbs     = ["post"]
	}`})
	url := f.serveAPI()
	agent := client.New(url, f.Token("coder"), nil)
	ask := func(ctx context.Context, c *client.Client, method string) error {
		reply, err := client.Call[apiMessage](ctx, c, "/v1/ask", apiMessage{method})
		if err == nil && reply.Method != method {
			t.Errorf("the reply is %+v", reply)
		}
		return err
	}
	wantFailure := func(err error, status int, part string) {
		t.Helper()
		if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Status != status || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want status %d and %q", err, status, part)
		}
	}
	must(t, ask(t.Context(), agent, "GET"))
	wantFailure(ask(t.Context(), agent, "PUT"), http.StatusForbidden, "Audit id")
	wantFailure(ask(t.Context(), client.New(url, "nonsense", nil), "GET"), http.StatusUnauthorized, "wirelatch env")
	_, err := client.Call[apiMessage](t.Context(), agent, "/v1/other", apiMessage{})
	wantFailure(err, http.StatusNotFound, "/v1/other")
	_, err = client.Call[apiMessage](t.Context(), agent, "/v1/ask", struct{ Verb string }{})
	wantFailure(err, http.StatusBadRequest, "Verb")

	// A client hears of its hold at once, may leave, and gets through once it is approved.
	var heard string
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	if err := ask(client.OnHold(ctx, func(id string) { heard = id; leave() }), agent, "POST"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	f.awaitAudit("the client left")
	hold := f.AwaitHold()
	if heard != hold.ID {
		t.Errorf("heard of hold %q, want %q", heard, hold.ID)
	}
	f.Settle(hold, true, "")
	must(t, ask(t.Context(), agent, "POST"))
}
