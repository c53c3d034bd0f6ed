package credentials_test

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// An agent reaches one upstream through a gateway, and keeps all that it receives.
type agent struct {
	*gatewaytest.Gateway
	t   *testing.T
	url string
	env *agentenv.Environment

	transport *http.Transport
	mu        sync.Mutex
	received  bytes.Buffer
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func secretFile(t *testing.T, content string) string {
	return fmt.Sprintf("file(%q)", gatewaytest.File(t, content))
}

func serveTLS(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server
}

func caFile(t *testing.T, server *httptest.Server) string {
	return fmt.Sprintf("ca_file = %q\n", gatewaytest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
}

func configFor(t *testing.T, upstream *httptest.Server, kind, attributes string) string {
	return fmt.Sprintf(`
		agent "coder" {}
		credential %q "api" {
			%s
		}
		endpoint "http" "api" {
			hosts      = [%q]
			credential = credential.api
			%s
		}
		allow "all" {
			endpoints = [endpoint.api]
			verbs     = ["@read", "@write"]
		}
	`, kind, attributes, upstream.URL, caFile(t, upstream))
}

// startAgent gives the upstream a credential named api.
func startAgent(t *testing.T, upstream *httptest.Server, kind, attributes string) *agent {
	t.Helper()
	a := &agent{Gateway: gatewaytest.Start(t, configFor(t, upstream, kind, attributes)), t: t, url: upstream.URL}
	var err error
	a.env, err = agentenv.New(a.Config(), agentenv.Options{Agent: "coder", TTL: time.Hour, Dir: t.TempDir()})
	check(t, err)
	fmt.Fprint(&a.received, a.env.Set)
	a.transport = &http.Transport{Proxy: http.ProxyURL(a.ProxyURL("coder")), TLSClientConfig: &tls.Config{RootCAs: a.Roots(), MinVersion: tls.VersionTLS12}}
	t.Cleanup(a.transport.CloseIdleConnections)
	return a
}

// Do sends a request as the agent.
func (a *agent) Do(request *http.Request) (*http.Response, error) {
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	dump, err := httputil.DumpResponse(response, true)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.received.Write(dump)
	return response, err
}

// call takes an Authorization header, and any form to post.
func (a *agent) call(path, authorization, form string) (status int, body string) {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodPost, a.url+path, strings.NewReader(form))
	check(a.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := a.Do(request)
	check(a.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(a.t, err)
	return response.StatusCode, string(text)
}

func (a *agent) bearer() string { return "Bearer " + a.env.Get("API_TOKEN") }

func (a *agent) expect(want int, path, authorization, form string) string {
	a.t.Helper()
	status, body := a.call(path, authorization, form)
	if status != want {
		a.t.Fatalf("got %d %s, want %d", status, body, want)
	}
	return body
}

// expectEchoes has the login echoed in every way, and expects each echo to read as what was sent.
func (a *agent) expectEchoes(authorization string) {
	a.t.Helper()
	for _, way := range []string{"/plain", "/json", "/gzip", "/split"} {
		if body := a.expect(http.StatusOK, way, authorization, ""); !strings.Contains(body, authorization) {
			a.t.Errorf("%s: %q is missing from %s", way, authorization, body)
		}
	}
	a.expect(http.StatusBadGateway, "/malformed", authorization, "")
	a.expect(http.StatusForbidden, "/plain", "Bearer a-token-of-the-agents-own", "")
}

// expectNoLeak greps everything the agent received, the audit log and the operator's log.
func (a *agent) expectNoLeak(secrets ...string) {
	a.t.Helper()
	check(a.t, a.Audit.Event(a.t.Context(), "test", "the end", ""))
	gatewaytest.Eventually(a.t, "the audit log", func() bool { return strings.Contains(a.AuditText(), "the end") })
	for place, text := range map[string]string{"what the agent received": a.received.String(), "the audit log": a.AuditText(), "the log": a.Logs()} {
		for _, secret := range secrets {
			spellings := []string{secret, url.QueryEscape(secret)}
			for shift := range 3 {
				whole := secret[shift:]
				spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
			}
			for _, spelling := range spellings {
				if strings.Contains(text, spelling) {
					a.t.Errorf("%s has %q, which spells %q", place, spelling, secret)
				}
			}
		}
	}
}

// echo is an upstream that repeats the whole of a request, if it accepts its login.
func echo(accepts func(*http.Request) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		user, password, _ := r.BasicAuth()
		text := fmt.Sprint(string(dump), " ", user, " ", password, " ", r.URL.Query())
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Location", "/login?next="+url.QueryEscape(text))
		if !accepts(r) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		switch r.URL.Path {
		case "/json":
			_ = json.NewEncoder(w).Encode(text)
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			_, _ = io.WriteString(packer, text)
			packer.Close()
		case "/split":
			w.Header().Set("Trailer", "Echo")
			for _, b := range []byte(text) {
				_, _ = w.Write([]byte{b})
				w.(http.Flusher).Flush()
			}
			w.Header().Set("Echo", r.Header.Get("Authorization"))
		case "/malformed":
			conn, _, _ := w.(http.Hijacker).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n"+r.Header.Get("Authorization")+"\r\n\r\n")
			conn.Close()
		default:
			_, _ = io.WriteString(w, text)
		}
	}
}

func bearerIs(token string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+token }
}

func basicLogin(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

const realKey = "k9/Vt2+xQ7mZ=Lw4Tb8RkYv1"

func TestToken(t *testing.T) {
	t.Parallel()
	a := startAgent(t, serveTLS(t, echo(func(r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		return bearerIs(realKey)(r) || password == realKey || r.FormValue("key") == realKey
	})), "token", `headers = ["authorization"]
		query  = ["key"]
		fields = ["key"]
		secret = `+secretFile(t, realKey+"\n"))
	placeholder := a.env.Get("API_TOKEN")
	a.expectEchoes(a.bearer())
	a.expectEchoes(basicLogin("x-access-token", placeholder))
	a.expect(http.StatusOK, "/split?key="+placeholder, "", "")
	a.expect(http.StatusOK, "/json", "", "key="+placeholder)
	a.expect(http.StatusUnauthorized, "/plain?note="+placeholder, "", "note="+placeholder)
	a.expect(http.StatusForbidden, "/plain", a.bearer(), "key=own")
	// Nor is a secret recorded that the agent came by some other way.
	a.expect(http.StatusForbidden, "/plain?key="+url.QueryEscape(realKey), "Bearer "+realKey, "")
	a.expect(http.StatusOK, "/plain?note="+url.QueryEscape(realKey), a.bearer(), "note="+realKey)
	a.expectNoLeak(realKey)
}

func TestBasic(t *testing.T) {
	t.Parallel()
	a := startAgent(t, serveTLS(t, echo(func(r *http.Request) bool { return r.Header.Get("Authorization") == basicLogin("deploy", realKey) })),
		"basic", "user = \"deploy\"\nsecret = "+secretFile(t, realKey))
	a.expectEchoes(basicLogin(a.env.Get("API_USER"), a.env.Get("API_PASSWORD")))
	a.expect(http.StatusOK, "/plain", basicLogin("someone-else", a.env.Get("API_PASSWORD")), "")
	a.expect(http.StatusForbidden, "/plain", basicLogin("deploy", "own password"), "")
	a.expect(http.StatusUnauthorized, "/plain", "", "")
	a.expectNoLeak(realKey)
}

func TestACommandIsRotatedAndDeniesWhenItFails(t *testing.T) {
	t.Parallel()
	const next = "the-key-after-rotation"
	path := gatewaytest.File(t, realKey)
	upstream := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		echo(bearerIs(next))(w, r)
		fmt.Fprint(w, "the last key was ", realKey)
	})
	a := startAgent(t, upstream, "token", fmt.Sprintf("refresh = \"1s\"\nsecret = command(\"sh\", \"-c\", \"cat $0; cat $0 >&2; ! grep -q broken $0\", %q)", path))
	a.expect(http.StatusUnauthorized, "/", a.bearer(), "")
	a.await(http.StatusOK, func() { check(t, os.WriteFile(path, []byte(next), 0o600)) })
	a.await(http.StatusServiceUnavailable, func() { check(t, os.WriteFile(path, []byte("a-broken-key"), 0o600)) })
	if !strings.Contains(a.Logs(), "exit status 1") {
		t.Error("the operator is not told why")
	}
	a.expectNoLeak(realKey, next, "a-broken-key")
}

// await makes a change, and waits until calls get the status.
func (a *agent) await(want int, change func()) {
	a.t.Helper()
	change()
	gatewaytest.Eventually(a.t, fmt.Sprint("status ", want), func() bool {
		time.Sleep(50 * time.Millisecond)
		status, _ := a.call("/", a.bearer(), "")
		return status == want
	})
}
