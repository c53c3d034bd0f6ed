package web_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const (
	secret      = "sk-live-0f3c9a7e51d24b68" //nolint:gosec // made up
	placeholder = "wirelatch-placeholder-api"

	allowReads = `allow "reads" {
		endpoints = [endpoint.api]
		verbs     = ["@read"]
	}
	`
	allowAll = `allow "all" {
		endpoints = [endpoint.api]
		verbs     = ["@read", "@write", "connect"]
	}
	`
	holdWrites = `hold "writes" {
		endpoints = [endpoint.api]
		verbs     = ["@write"]
	}
	`
)

// A fixture is a gateway in front of one upstream, the endpoint "api".
type fixture struct {
	*gatewaytest.Gateway
	t        testing.TB
	upstream *httptest.Server
	URL      string
	prelude  string // the configuration, without rules

	mu       sync.Mutex
	received []*http.Request
}

type setup struct {
	handler      http.HandlerFunc // echoes the body by default
	attributes   string           // of the endpoint
	rules        string
	plain        bool
	noCredential bool
}

func start(t testing.TB, s setup) *fixture {
	t.Helper()
	f := newUpstream(t, s)
	f.prelude = fmt.Sprintf("agent \"coder\" {}\nagent \"other\" {}\nendpoint \"http\" \"api\" {\nhosts = [%q]\n%s\n", f.URL, s.attributes)
	if !s.plain {
		f.prelude += fmt.Sprintf("ca_file = %q\n", f.caFile())
	}
	if !s.noCredential {
		f.prelude += fmt.Sprintf("credential = credential.api\n}\ncredential \"token\" \"api\" {\nsecret = file(%q)\n", gatewaytest.File(t, secret))
	}
	f.prelude += "}\n"
	f.Gateway = gatewaytest.Start(t, f.prelude+s.rules)
	return f
}

func newUpstream(t testing.TB, s setup) *fixture {
	f := &fixture{t: t}
	if s.handler == nil {
		s.handler = func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "text/plain")
			_, _ = io.Copy(w, strings.NewReader("ok "+string(body)))
		}
	}
	f.upstream = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, timing := t.(*testing.B); !timing {
			f.mu.Lock()
			f.received = append(f.received, r.Clone(context.Background()))
			f.mu.Unlock()
		}
		s.handler(w, r)
	}))
	f.upstream.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.plain {
		f.upstream.Config.Protocols = new(http.Protocols)
		f.upstream.Config.Protocols.SetHTTP1(true)
		f.upstream.Config.Protocols.SetUnencryptedHTTP2(true)
		f.upstream.Start()
	} else {
		f.upstream.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
		f.upstream.StartTLS()
	}
	t.Cleanup(f.upstream.Close)
	f.URL = f.upstream.URL
	return f
}

func (f *fixture) caFile() string {
	return gatewaytest.File(f.t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.upstream.Certificate().Raw})))
}

func (f *fixture) address() string { return f.upstream.Listener.Addr().String() }

func (f *fixture) requests() []*http.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.received)
}

func (f *fixture) wantRequests(n int) []*http.Request {
	f.t.Helper()
	requests := f.requests()
	if len(requests) != n {
		f.t.Fatalf("the upstream got %d requests, want %d", len(requests), n)
	}
	return requests
}

func (f *fixture) awaitAudit(text string) {
	f.t.Helper()
	gatewaytest.Eventually(f.t, text+" in the audit log", func() bool { return strings.Contains(f.AuditText(), text) })
}

var versions = map[string]int{"HTTP1": 1, "HTTP2": 2}

// client is the agent coder's, in the given major version of HTTP.
func (f *fixture) client(version int) *http.Client {
	transport := &http.Transport{
		Proxy:                 http.ProxyURL(f.ProxyURL("coder")),
		TLSClientConfig:       &tls.Config{RootCAs: f.Roots(), MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2:     version == 2,
		ExpectContinueTimeout: gatewaytest.Patience,
		MaxIdleConnsPerHost:   64,
	}
	f.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// request takes headers as "Name: value". A path is one of the upstream's.
func (f *fixture) request(method, path, body string, headers ...string) *http.Request {
	f.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = f.URL + path
	}
	request, err := http.NewRequestWithContext(f.t.Context(), method, path, strings.NewReader(body))
	must(f.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	return request
}

type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func send(client *http.Client, request *http.Request) answer {
	response, err := client.Do(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body), err}
}

func (f *fixture) do(method, path, body string, headers ...string) answer {
	f.t.Helper()
	return send(f.client(1), f.request(method, path, body, headers...))
}

func inBackground[T any](work func() T) <-chan T {
	done := make(chan T, 1)
	go func() { done <- work() }()
	return done
}

func (a answer) want(t testing.TB, status int, parts ...string) answer {
	t.Helper()
	if a.err != nil || a.status != status {
		t.Fatalf("got %d %.500s (%v), want %d", a.status, a.body, a.err, status)
	}
	wantParts(t, a.body, parts...)
	return a
}

func (a answer) failure(t testing.TB) (failure web.Failure) {
	t.Helper()
	must(t, json.Unmarshal([]byte(a.body), &failure))
	return failure
}

func wantParts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command runs a program with nothing but what `wirelatch env` gives an agent.
func (f *fixture) command(program string, args ...string) *exec.Cmd {
	f.t.Helper()
	environment, err := agentenv.New(f.Config(), agentenv.Options{Agent: "coder", TTL: time.Hour, Dir: f.t.TempDir()})
	must(f.t, err)
	command := exec.CommandContext(f.t.Context(), program, args...)
	command.Env = environment.Apply([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.t.TempDir()})
	return command
}

// output is all that a program printed, with its exit status if it failed.
func output(command *exec.Cmd) string {
	text, err := command.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s\nFAILED: %v", text, err)
	}
	return string(text)
}

func (f *fixture) curl(args ...string) string {
	f.t.Helper()
	return output(f.command("curl", append([]string{"-sS", "-w", " status=%{http_code} version=%{http_version}"}, args...)...))
}
