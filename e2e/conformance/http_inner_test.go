package conformance

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func graphqlMutation(t *testing.T) subject {
	return webRequest{attributes: `graphql = "/graphql"`, verb: "mutation", path: "/graphql", body: `{"query": "mutation { drop }"}`}.start(t)
}

func mcpCall(t *testing.T) subject {
	return webRequest{attributes: `mcp = "/mcp"`, verb: "call", path: "/mcp", body: `{"id": 1, "method": "tools/call", "params": {"name": "drop"}}`}.start(t)
}

func gitPush(t *testing.T) subject {
	command := strings.Repeat("0", 40) + " " + strings.Repeat("1", 40) + " refs/heads/main\x00report-status"
	return webRequest{
		attributes: "git = true", verb: "push", path: "/acme/shop.git/git-receive-pack",
		contentType: "application/x-git-receive-pack-request", body: fmt.Sprintf("%04x%s0000", len(command)+4, command),
	}.start(t)
}

func passthrough(t *testing.T) subject {
	var reached atomic.Bool
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	upstream.Config.ConnState = func(net.Conn, http.ConnState) { reached.Store(true) }
	upstream.StartTLS()
	t.Cleanup(upstream.Close)
	return subject{
		hcl: fmt.Sprintf("endpoint \"http\" \"api\" {\n hosts = [%q]\n passthrough = true\n}", upstream.URL), endpoint: "api", verb: "connect", otherUse: "connect",
		connect: func(g *gatewaytest.Gateway) func() error {
			// The endpoint has no second verb, so the other rule is kept to another host.
			text, err := os.ReadFile(g.ConfigPath)
			if err != nil {
				t.Fatal(err)
			}
			_, rest, _ := strings.Cut(string(text), "}\n") // the gateway block
			g.Reconfigure(strings.Replace(rest, `allow "other" {`, "allow \"other\" {\n when = http.host == \"other.test\"", 1))
			client := upstream.Client()
			client.Transport.(*http.Transport).Proxy = http.ProxyURL(g.ProxyURL("coder"))
			return func() error { return webRequest{}.send(client, upstream.URL) }
		},
		reached: reached.Load,
	}
}
