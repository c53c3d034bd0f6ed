package web_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type deployment struct {
	Env string `json:"env"`
}

func TestMCP(t *testing.T) {
	for name, options := range map[string]*mcp.StreamableHTTPOptions{"events": {}, "JSON": {JSONResponse: true}, "stateless": {Stateless: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			server := mcp.NewServer(&mcp.Implementation{Name: "ops"}, nil)
			for _, tool := range []string{"deploy", "restart", "wipe"} {
				mcp.AddTool(server, &mcp.Tool{Name: tool}, func(_ context.Context, _ *mcp.CallToolRequest, in deployment) (*mcp.CallToolResult, deployment, error) {
					calls.Add(1)
					return nil, in, nil
				})
			}
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
			f := start(t, setup{handler: handler.ServeHTTP, attributes: `mcp = "/mcp"`, rules: `
				allow "staging" {
					endpoints = [endpoint.api]
					verbs     = ["call"]
					targets   = ["deploy"]
					require   = mcp.arguments.env == "staging"
				}
				hold "restarts" {
					endpoints = [endpoint.api]
					verbs     = ["call"]
					targets   = ["restart"]
				}`})
			session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: f.URL + "/mcp", HTTPClient: f.client(1)}, nil)
			must(t, err)
			defer session.Close()

			var listed []string
			for tool, err := range session.Tools(t.Context(), nil) {
				must(t, err)
				listed = append(listed, tool.Name)
			}
			if fmt.Sprint(listed) != "[deploy restart]" {
				t.Errorf("the tools are %v", listed)
			}
			call := func(ctx context.Context, tool, env string) error {
				_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: deployment{env}})
				return err
			}
			wantParts(t, fmt.Sprint(call(t.Context(), "wipe", "staging")), "wirelatch denied call wipe", "Audit id")
			wantParts(t, fmt.Sprint(call(t.Context(), "deploy", "prod")), `requires mcp.arguments.env == "staging"`)
			must(t, call(t.Context(), "deploy", "staging"))

			// The client gives up, and its retry has another id.
			ctx, giveUp := context.WithCancel(t.Context())
			done := inBackground(func() error { return call(ctx, "restart", "prod") })
			hold := f.AwaitHold()
			giveUp()
			wantParts(t, fmt.Sprint(<-done), "canceled")
			f.awaitAudit("the client left")
			f.Settle(hold, true, "")
			must(t, call(t.Context(), "restart", "prod"))
			if calls.Load() != 2 {
				t.Errorf("%d calls reached the server", calls.Load())
			}
		})
	}
}
