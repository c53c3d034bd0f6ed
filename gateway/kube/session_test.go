package kube_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
)

var holdExec = rule("hold", "shell", `verbs = ["exec"]`)

func (a *agent) ran(want ...string) {
	a.t.Helper()
	if got := a.ns.Kubelet.Sessions(a.ns.Name); !slices.Equal(got, want) {
		a.t.Errorf("the kubelet served %q, want %q", got, want)
	}
}

func TestSessions(t *testing.T) {
	for name, webSockets := range map[string]string{"WebSocket": "true", "SPDY": "false"} {
		t.Run(name, func(t *testing.T) {
			a := start(t, allowAll, rule("deny", "shells", `verbs = ["exec"]`, `when = k8s.command[0] == "sh"`))
			a.environ = append(a.environ, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+webSockets, "KUBECTL_PORT_FORWARD_WEBSOCKETS="+webSockets)
			a.ns.RunPod(t, "web")

			a.can("exec web -- echo hello there", "hello there\n")
			large := strings.Repeat("a line of input\n", 1<<16)
			if r := <-a.begin("exec -i web -- cat", large); r.err != nil || !strings.HasPrefix(r.output, large) {
				t.Errorf("cat gave back %d of %d bytes (%v)", len(r.output), len(large), r.err)
			}
			a.fails(a.begin("exec web -- missing", ""), "exit code 127")
			a.cannot("exec web -- sh -c date", `(rule "shells")`)
			a.can("attach web")

			listening := a.next(a.follow("port-forward --address 127.0.0.1 web :80"), "Forwarding from")
			conn, err := net.Dial("tcp", strings.Fields(listening)[2])
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			echo := []byte("ping")
			if _, err = conn.Write(echo); err == nil && conn.SetDeadline(time.Now().Add(gatewaytest.Patience)) == nil {
				clear(echo)
				_, err = io.ReadFull(conn, echo)
			}
			if string(echo) != "ping" || err != nil {
				t.Errorf("the port echoed %q (%v)", echo, err)
			}
			a.ran("exec web echo hello there", "exec web cat", "exec web missing", "attach web", "portForward web")
			a.has("the audit log", a.AuditText(), map[string]string{"true": "GET ", "false": "POST "}[webSockets]+a.ns.Path("pods/web/attach"))
		})
	}
}

func TestAllowedProxyReachesTheServer(t *testing.T) {
	a := start(t, rule("allow", "db", `verbs = ["proxy"]`, `targets = ["NS/services/db"]`))
	// There is no such service, so the API server has nothing to dial.
	_, reply := a.send("PUT", a.ns.Path("services/db:80/proxy/a%2Fb"), "not JSON")
	a.has("the reply", reply, `\"db\" not found`)
}

func TestRefusedExecAsksOnce(t *testing.T) {
	a := start(t, allowRead, holdExec)
	a.ns.RunPod(t, "web")
	done := a.begin("exec -i web -- echo hi", "")
	a.has("the card", a.answer(false), `Command: ["echo" "hi"]`, "takes input")
	a.fails(done, "a person refused it: as I said")
	a.ran()

	// That answer was for kubectl's own retry alone.
	done = a.begin("exec -i web -- echo hi", "")
	a.answer(true)
	a.succeeds(done, "hi\n")
	a.ran("exec web echo hi")
}

// front puts a load balancer before the API server, which serves it under /cluster.
func front(t *testing.T, ns kubetest.Namespace, passes func(*http.Request) bool) string {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(ns.CAFile, ns.KeyFile)
	server, urlError := url.Parse(ns.URL)
	if err != nil || urlError != nil {
		t.Fatal(err, urlError)
	}
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport = ns.Transport()
	balancer := httptest.NewUnstartedServer(http.StripPrefix("/cluster", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !passes(r) {
			http.Error(w, "not through here", http.StatusBadRequest)
			return
		}
		proxy.ServeHTTP(w, r)
	})))
	balancer.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	balancer.StartTLS()
	t.Cleanup(balancer.Close)
	return balancer.URL + "/cluster"
}

func TestApprovedExecAsksOnceWhereWebSocketsFail(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	ns.RunPod(t, "web")
	server := front(t, ns, func(r *http.Request) bool { return r.Header.Get("Upgrade") != "websocket" })
	a := startWith(t, ns, tokenEndpoint(t, ns, server)+allowRead+holdExec)
	done := a.begin("exec web -- echo hi", "")
	a.answer(true)
	a.succeeds(done, "hi\n")
	a.ran("exec web echo hi")
	a.asksAgainOverSPDY()
}

func TestApprovedExecRunsOnce(t *testing.T) {
	a := start(t, allowRead, holdExec)
	a.ns.RunPod(t, "web")
	done := a.begin("exec web -- echo hi", "")
	a.answer(true)
	a.succeeds(done, "hi\n")
	a.asksAgainOverSPDY()
}

func (a *agent) asksAgainOverSPDY() {
	a.t.Helper()
	a.environ = append(a.environ, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false")
	done := a.begin("exec web -- echo hi", "")
	a.answer(false)
	a.fails(done, "a person refused it")
	a.ran("exec web echo hi")
}

// Off loopback the proxy itself is reached over TLS, which the one CA must cover too.
func TestProxyOverTLS(t *testing.T) {
	a := start(t, allowRead, holdExec)
	a.ns.RunPod(t, "web")
	a.has("the environment", a.environ[1], "HTTPS_PROXY=http://")
	a.environ[1] = strings.Replace(a.environ[1], "http://", "https://", 1)
	done := a.begin("exec web -- echo hi", "")
	a.answer(true)
	a.succeeds(done, "hi\n")
}
