package site_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wirelatch/wirelatch/console/site"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestLinksSessionsAndBlocksKeepTheirTimes(t *testing.T) {
	g := gatewaytest.Start(t, people)
	realTime := time.Now().Add(time.Hour).Round(0)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(realTime)) // the audit log's rate limit runs on both clocks
		c := newClient(t, g)
		used, good, late := c.ticket(""), c.ticket(""), c.ticket("")
		first := c.post(http.StatusOK, "/login/link", "ticket", used)
		if first.header.Get("Set-Cookie") != "" {
			t.Error("a cookie would go to every port of the host")
		}
		c.post(http.StatusForbidden, "/login/link", "ticket", used)

		time.Sleep(9 * time.Second)
		neighbour, stranger := c, c
		neighbour.from, neighbour.header = "[::1]:1000", http.Header{"X-Forwarded-For": {"192.0.2.9"}}
		stranger.from = "192.0.2.1:1000"
		if wait := neighbour.post(http.StatusTooManyRequests, "/login/link", "ticket", good).header.Get("Retry-After"); wait != "10" {
			t.Errorf("Retry-After is %q", wait)
		}
		c.post(http.StatusTooManyRequests, "/login/passkey")
		c.post(http.StatusTooManyRequests, "/enroll/begin")
		stranger.as("lead")
		time.Sleep(time.Second)
		c.as("lead")

		// A neighbour who keeps failing delays a good link by one block, and no more.
		time.Sleep(5 * time.Second)
		c.post(http.StatusForbidden, "/login/link", "ticket", "wrong")
		c.post(http.StatusTooManyRequests, "/login/link", "ticket", good)
		time.Sleep(4 * time.Second)
		c.post(http.StatusOK, "/login/link", "ticket", good)

		time.Sleep(site.LinkLife)
		c.post(http.StatusForbidden, "/login/link", "ticket", late)
		time.Sleep(12 * time.Hour)
		c.session = first.Session
		c.post(http.StatusUnauthorized, "/logout")
	})
	contains(t, g.AuditText(), `"event":"console-login","subject":"lead"`, `"event":"login-failed","subject":"127.0.0.1"`)
}

func TestNothingIsShownOrDoneWithoutASession(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c, token := newClient(t, g), g.Token("coder")
	gone := c.as("lead")
	gone.post(http.StatusOK, "/logout")
	c.header = http.Header{"Authorization": {"Bearer " + token}}
	for _, c.session = range []string{"", token, gone.session, c.ticket("")} {
		for _, path := range []string{"/", "/holds/x", "/activity", "/activity/000001-000001.1", "/connections", "/agents", "/policy", "/account", "/live"} {
			contains(t, c.view(http.StatusUnauthorized, path), "Log in to Wirelatch", "!coder")
		}
		for _, path := range append([]string{"/holds/x", "/holds/x/begin", "/passkeys/remove"}, ownersOnly...) {
			c.post(http.StatusUnauthorized, path)
		}
	}
	c.post(http.StatusForbidden, "/login/link", "ticket", token)
	for _, person := range []string{"guest", "coder"} {
		if _, err := c.site.Link(person); err == nil {
			t.Errorf("%s, who has no role, got a link", person)
		}
	}
}

func TestOtherHostsAndSitesAreTurnedAway(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("")
	contains(t, c.do(http.MethodGet, "/holds/x").header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "!unsafe")
	_, port, _ := net.SplitHostPort(g.Settings.Console)
	for origin, want := range map[string]int{
		"http://rebound.test:" + port: http.StatusMisdirectedRequest, "http://localhost:1": http.StatusMisdirectedRequest,
		"http://127.0.0.1:" + port: http.StatusTemporaryRedirect, "http://LOCALHOST:" + port: http.StatusOK,
	} {
		other := c
		other.origin = origin
		if got := other.do(http.MethodGet, "/activity").status; got != want {
			t.Errorf("%s: %d, want %d", origin, got, want)
		}
	}
	for _, c.header = range []http.Header{{"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"http://localhost:1"}}} {
		c.post(http.StatusForbidden, "/stop")
	}
	c.header = nil
	c.post(http.StatusBadRequest, "/note", "text", strings.Repeat("x", 1<<20))
	if len(g.Orders()) > 0 {
		t.Error("another site stopped the agents")
	}
}

func TestAnAgentCannotReachTheConsoleThroughTheGateway(t *testing.T) {
	g := gatewaytest.Start(t, people)
	address := "http://" + g.Settings.Console
	g.Reconfigure(people + fmt.Sprintf(`
endpoint "http" "loop" { hosts = [%q] }
allow "loop" {
  endpoints = [endpoint.loop]
  verbs     = ["get"]
}`, address))
	response, err := (&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(g.ProxyURL("coder")), DisableKeepAlives: true}}).Get(address + "/view/login")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	contains(t, string(body)+g.Logs(), "!Log in", "the gateway itself")
}

func TestNobodyElseMayHoldTheOtherLocalhost(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	if _, err := site.Listen(config.ConsoleSettings{Console: fmt.Sprintf("[::1]:%d", taken.Addr().(*net.TCPAddr).Port)}); err == nil {
		t.Error("the console listens where a browser may find someone else first")
	}
}

// withConsole returns the gateway as if its gateway block had said otherwise.
func withConsole(t *testing.T, g *gatewaytest.Gateway, settings config.ConsoleSettings) *gatewaytest.Gateway {
	t.Helper()
	cfg := *g.Config()
	cfg.Gateway.ConsoleSettings = settings
	gate, err := gateway.New(t.Context(), &cfg, g.Parts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = gate.Close() })
	return &gatewaytest.Gateway{Gate: gate, Settings: cfg.Gateway}
}

func TestBehindAProxyOnlyItsOwnHopCounts(t *testing.T) {
	c := newClient(t, withConsole(t, gatewaytest.Start(t, people), config.ConsoleSettings{ConsoleURL: "https://gate.test"}))
	c.header = http.Header{"X-Forwarded-For": {"192.0.2.1, 192.0.2.2"}}
	c.post(http.StatusForbidden, "/login/link")
	c.header = http.Header{"X-Forwarded-For": {"192.0.2.3", "192.0.2.2"}}
	c.post(http.StatusTooManyRequests, "/login/link")
	c.header = http.Header{"X-Forwarded-For": {"192.0.2.1"}}
	c.as("lead")
}

func TestTheConsoleSpeaksTLS(t *testing.T) {
	g := gatewaytest.Start(t, people)
	leaf, err := g.Authority.Leaf("127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	file := func(kind string, der []byte) string {
		return gatewaytest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	settings := config.ConsoleSettings{ConsoleURL: "https://" + listener.Addr().String(), ConsoleCertFile: file("CERTIFICATE", leaf.Certificate[0]), ConsoleKeyFile: "missing"}
	if _, err := site.New(withConsole(t, g, settings).Gate); err == nil || !strings.Contains(err.Error(), "console_key_file") {
		t.Errorf("without its key: %v", err)
	}
	settings.ConsoleKeyFile = file("PRIVATE KEY", key)
	c := newClient(t, withConsole(t, g, settings))
	go c.site.Serve(t.Context(), listener, http.NotFoundHandler()) //nolint:errcheck // a failure shows in the request
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: g.Roots()}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport}).Get(c.origin + "/view/login")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	contains(t, string(body), "Log in to Wirelatch", "!passkey") // an IP address can have none
}
