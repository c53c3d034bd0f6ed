package web_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

var schemes = map[string]bool{"HTTPS": false, "plain": true}

func greetTheSecret(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, "welcome=", r.Header.Get("Authorization") == "Bearer "+secret)
}

func TestPythonAndNode(t *testing.T) {
	for name, plain := range schemes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, setup{plain: plain, rules: allowReads, handler: greetTheSecret})
			const refusal = `refused 403 {"message":"wirelatch denied post /`
			wantParts(t, output(f.command(testprograms.Path(t, "clients", "python3"), "testdata/client.py", f.URL)),
				"strict True", "urllib welcome=true", "requests welcome=true", refusal)
			wantParts(t, output(f.command(testprograms.Path(t, "clients", "node"), "testdata/client.mjs", f.URL)), "fetch welcome=true", refusal)
			f.wantRequests(3)
		})
	}
}

// startNamed serves the upstream as example.com. Go programs use no proxy for
// loopback, and npm cannot check the certificate of a bare address.
func startNamed(t *testing.T, s setup) *fixture {
	f := newUpstream(t, s)
	n := &network{server: f.address(), names: map[string][]string{"example.com": {"203.0.113.7"}}}
	endpoint := endpointWith(fmt.Sprintf("hosts = [\"example.com\"]\nca_file = %q\n%s", f.caFile(), s.attributes))
	f.Gateway, f.URL = gatewaytest.StartWith(t, endpoint+s.rules, n.dialer()), "https://example.com"
	return f
}

func TestNpm(t *testing.T) {
	t.Parallel()
	f := startNamed(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/@acme%2fshop" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, `{"name": "@acme/shop", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"name": "@acme/shop", "version": "1.2.3"}}}`)
	}})
	node := testprograms.Path(t, "clients", "node")
	command := f.command(node, filepath.Join(filepath.Dir(node), "npm"), "view", "@acme/shop", "version", "--no-update-notifier", "--fetch-retries=0", "--fetch-timeout=30000", "--registry", f.URL)
	wantParts(t, output(command), "1.2.3")
}

// echoGRPC sends each message back, and counts them in a trailer.
func echoGRPC(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/grpc")
	if strings.HasSuffix(r.URL.Path, "/Missing") || r.Header.Get("Authorization") != "Bearer "+secret || r.Header.Get("Te") != "trailers" {
		w.Header().Set("Grpc-Status", "5")
		w.Header().Set("Grpc-Message", "no such thing")
		return
	}
	if strings.HasSuffix(r.URL.Path, "/Leak") {
		leakGRPC(w, r)
		return
	}
	messages := 0
	for prefix := make([]byte, 5); ; messages++ {
		if _, err := io.ReadFull(r.Body, prefix); err != nil {
			break
		}
		_, _ = w.Write(prefix)
		_, _ = io.CopyN(w, r.Body, int64(binary.BigEndian.Uint32(prefix[1:])))
		_ = http.NewResponseController(w).Flush()
	}
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	w.Header().Set(http.TrailerPrefix+"Messages", fmt.Sprint(messages))
}

func TestGRPC(t *testing.T) {
	for name, plain := range schemes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, setup{plain: plain, handler: echoGRPC, rules: `allow "echo" {
				endpoints = [endpoint.api]
				verbs     = ["post"]
				targets   = ["/shop.Echo/*"]
			}`})
			wantParts(t, output(f.command(testprograms.Path(t, "clients", "python3"), "testdata/grpc_client.py", f.URL)),
				"unary hello 1", "stream xxx", "NOT_FOUND no such thing", "PERMISSION_DENIED wirelatch denied post /shop.Admin/Drop",
				fmt.Sprintf("leaked Bearer %[1]s|Bearer %[1]s|Bearer %[2]s|Bearer %[2]s\n", placeholder[:len(secret)], placeholder))
			f.wantRequests(4)
		})
	}
}

func TestGitHubCLI(t *testing.T) {
	t.Parallel()
	f := startNamed(t, setup{attributes: `graphql = "/api/graphql"`, rules: allowReads, handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"data": {"viewer": {"login": "octocat"}}}`)
	}})
	gh := func(query string) string {
		command := f.command(testprograms.Path(t, "clients", "gh"), "api", f.URL+"/api/graphql", "-f", "query="+query)
		command.Env = append(command.Env, "GH_TOKEN=x", "GH_NO_UPDATE_NOTIFIER=1")
		return output(command)
	}
	wantParts(t, gh("{ viewer { login } }"), "octocat")
	wantParts(t, gh("mutation { deleteRef(input: {}) { clientMutationId } }"), "FAILED", "gh: wirelatch denied mutation deleteRef")
	f.wantRequests(1)
}
