package web_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A wire is a connection to the proxy on which a test writes its own bytes.
type wire struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

func (f *fixture) dial() *wire {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.Settings.Proxy)
	must(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	must(f.t, conn.SetDeadline(time.Now().Add(gatewaytest.Patience)))
	return &wire{conn, f.t, bufio.NewReader(conn)}
}

func (f *fixture) connectTo(address string) string {
	return "CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\nProxy-Authorization: Bearer " + f.Token("coder") + "\r\n\r\n"
}

// tunnel is open to the upstream, with TLS for the given server name.
func (f *fixture) tunnel(serverName string) *wire {
	f.t.Helper()
	w := f.dial()
	w.ask(f.connectTo(f.address())).want(f.t, http.StatusOK)
	conn := tls.Client(w.Conn, &tls.Config{ServerName: serverName, InsecureSkipVerify: true}) //nolint:gosec // the name may be wrong on purpose
	return &wire{conn, f.t, bufio.NewReader(conn)}
}

func (w *wire) ask(request string) answer {
	w.t.Helper()
	if _, err := io.WriteString(w, request); err != nil {
		return answer{err: err}
	}
	response, err := http.ReadResponse(w.reader, nil) //nolint:bodyclose // the connection is closed
	if err != nil {
		return answer{err: err}
	}
	if response.Status == "200 Connection established" || response.StatusCode < http.StatusOK {
		return answer{status: response.StatusCode}
	}
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, response.Status + " " + string(body), err}
}

func TestLogin(t *testing.T) {
	t.Parallel()
	f := start(t, setup{plain: true, rules: allowReads})
	basic := func(user, token string) string {
		request := f.request("GET", "/", "")
		request.SetBasicAuth(user, token)
		return request.Header.Get("Authorization")
	}
	for _, first := range []string{"GET " + f.URL + "/", "CONNECT " + f.address()} {
		ask := func(w *wire, authorization string) answer {
			return w.ask(first + " HTTP/1.1\r\nHost: x\r\nProxy-Authorization: " + authorization + "\r\n\r\n")
		}
		for _, bad := range []string{"", "Basic !", "Bearer nonsense", basic("other", f.Token("coder")), "Bearer " + f.Token("nobody")} {
			if got := ask(f.dial(), bad).want(t, http.StatusProxyAuthRequired, "wirelatch env"); got.header.Get("Proxy-Authenticate") == "" {
				t.Errorf("no challenge for %q", bad)
			}
		}
		ask(f.dial(), basic("coder", f.Token("coder"))).want(t, http.StatusOK)
	}
	w := f.dial()
	w.ask("GET "+f.URL+"/ HTTP/1.1\r\nHost: x\r\nProxy-Authorization: bearer "+f.Token("coder")+"\r\n\r\n").want(t, http.StatusOK)
	w.ask("GET "+f.URL+"/ HTTP/1.1\r\nHost: x\r\n\r\n").want(t, http.StatusProxyAuthRequired)
	f.wantRequests(2)
}

func TestNamesMustAgree(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll})
	get := func(target, host string) string { return "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }
	w := f.tunnel("")
	w.ask(get("/", f.address())).want(t, http.StatusOK)
	w.ask(get("/", "other.test")).want(t, http.StatusForbidden, "Host header")
	w.ask(get("/", "127.0.0.1")).want(t, http.StatusForbidden, "Host header")
	w.ask(get("https://other.test/", f.address())).want(t, http.StatusForbidden, "Host header")
	w.ask("CONNECT "+f.address()+" HTTP/1.1\r\nHost: x\r\n\r\n").want(t, http.StatusForbidden, "CONNECT")
	f.tunnel("other.test").ask(get("/", f.address())).want(t, http.StatusForbidden, "TLS server name")

	request := f.request("GET", "/", "")
	request.Host = "other.test"
	send(f.client(2), request).want(t, http.StatusForbidden, "Host header")

	// Plain HTTP in the tunnel must not reach a host that is declared with TLS.
	plain := f.dial()
	plain.ask(f.connectTo(f.address())).want(t, http.StatusOK)
	plain.ask(get("/", f.address())).want(t, http.StatusForbidden, "no endpoint declares")
	f.wantRequests(1)
}

func TestWhatIsJudgedIsSent(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll, handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		w.Header().Set("Location", "/elsewhere")
		w.Header().Set("Alt-Svc", `h3=":443"`)
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, "<html>")
	}})
	got := f.tunnel("").ask("GET /a%2fb|c?x=%zz;y HTTP/1.1\r\nHost: "+f.address()+"\r\nX-Forwarded-Host: other\r\nConnection: X-Gone\r\nX-Gone: 1\r\nX-Kept: 1\r\n\r\n").want(t, http.StatusFound)
	if got.header.Get("Location") != "/elsewhere" || got.header["Alt-Svc"] != nil || got.header["Content-Type"] != nil {
		t.Errorf("the agent got %v", got.header)
	}
	sent := f.wantRequests(1)[0]
	sent.Header.Del("Accept-Encoding")
	if sent.RequestURI != "/a%2fb%7Cc?x=%zz;y" || fmt.Sprint(sent.Header) != "map[X-Kept:[1]]" {
		t.Errorf("the upstream got %s with %v", sent.RequestURI, sent.Header)
	}
	f.awaitAudit(`"status":"302"`)
}

func TestRequestsThatNeedNoWaitForTheTunnel(t *testing.T) {
	t.Parallel()
	f := start(t, setup{plain: true, rules: allowReads})
	w := f.dial()
	w.ask(f.connectTo(f.address())+"GET / HTTP/1.1\r\nHost: "+f.address()+"\r\n\r\n").want(t, http.StatusOK)
	w.ask("").want(t, http.StatusOK, "ok")

	// Axios sends an https URL to the proxy as it is.
	f = start(t, setup{rules: allowReads})
	f.dial().ask("GET "+f.URL+" HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Bearer "+f.Token("coder")+"\r\n\r\n").want(t, http.StatusOK, "ok")
}

func TestBadInputHarmsNobody(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll})
	bystander := f.tunnel("")
	f.dial().ask("nonsense\r\n\r\n").want(t, http.StatusBadRequest)
	f.dial().ask("GET / HTTP/1.1\r\nHost: x\r\n\r\n").want(t, http.StatusBadRequest, "not a web server")
	f.dial().ask(f.connectTo("not..a.name:443")).want(t, http.StatusForbidden, "403 wirelatch denied this: no endpoint declares")
	f.tunnel("").ask("GET / HTTP/1.1\r\nX: "+strings.Repeat("x", 140<<10)+"\r\n\r\n").want(t, http.StatusRequestHeaderFieldsTooLarge)
	f.tunnel("").ask("POST / HTTP/1.1\r\nHost: "+f.address()+"\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab").want(t, http.StatusBadRequest)
	f.do("TRACE", "/", "").want(t, http.StatusForbidden, "TRACE")
	f.do("GET", "/", "", "Authorization: Bearer my-own").want(t, http.StatusForbidden, placeholder)
	f.wantRequests(0)
	bystander.ask("GET / HTTP/1.1\r\nHost: "+f.address()+"\r\n\r\n").want(t, http.StatusOK)
}

func TestRefusal(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll + `deny "admin" {
		endpoints = [endpoint.api]
		targets   = ["/admin/**"]
		reason    = "Ask the platform team"
	}`})
	for _, version := range versions {
		got := send(f.client(version), f.request("PUT", "/admin/x", strings.Repeat("x", 4<<20))).want(t, http.StatusForbidden).failure(t)
		if got.Effect != "put /admin/x" || got.Rule != "admin" || got.Reason != "Ask the platform team" || got.Hint == "" {
			t.Errorf("the refusal is %+v", got)
		}
		wantParts(t, f.AuditText(), `"id":"`+got.AuditID+`"`)
	}
	f.BreakAudit()
	f.do("GET", "/", "").want(t, http.StatusServiceUnavailable, "audit log")
	f.wantRequests(0)
}

func TestUpstreamFailures(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll, handler: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			fmt.Fprint(w, "the first half")
			_ = http.NewResponseController(w).Flush()
		}
		if r.URL.Path != "/" {
			panic(http.ErrAbortHandler)
		}
	}})
	for _, version := range versions {
		if got := send(f.client(version), f.request("GET", "/cut", "")); got.err == nil {
			t.Errorf("a response that broke off looked whole: %q", got.body)
		}
	}
	f.awaitAudit("the response broke off")

	f.do("GET", "/", "").want(t, http.StatusOK)
	f.do("POST", "/charge", "", "Idempotency-Key: 1").want(t, http.StatusBadGateway, "connection to it failed")
	if sent := f.wantRequests(4)[3]; sent.Header.Get("Idempotency-Key") != "1" { // and so it was not sent twice
		t.Errorf("the upstream got %v", sent.Header)
	}

	f.Reconfigure(strings.Replace(f.prelude, "ca_file", "# ca_file", 1) + allowAll)
	f.do("GET", "/", "").want(t, http.StatusBadGateway, "not trusted", "ca_file")
	f.upstream.Close()
	got := f.do("GET", "/", "", "Authorization: Bearer "+placeholder).want(t, http.StatusBadGateway, `endpoint \"api\"`, "refused the connection", "audit_id")
	if strings.Contains(got.body+f.AuditText()+f.Logs(), secret) {
		t.Error("the secret leaked")
	}
}

func TestAnImpossibleStatusIsABadGateway(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll, handler: func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 099 Odd\r\nContent-Length: 0\r\n\r\n")
			conn.Close()
		}
	}})
	for _, body := range []string{"", strings.Repeat("x", 1<<20)} { // each has a transport of its own
		send(f.client(1), f.request("POST", "/", body)).want(t, http.StatusBadGateway)
	}
	f.awaitAudit("impossible status 99")
}

func TestConnectionsAreReusedUntilTheEndpointChanges(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads})
	client := f.client(1)
	send(client, f.request("GET", "/", "")).want(t, http.StatusOK)
	f.do("GET", "/", "").want(t, http.StatusOK)
	f.Reconfigure(strings.Replace(f.prelude, "hosts =", "git = true\nhosts =", 1) + allowReads)
	send(client, f.request("GET", "/", "")).want(t, http.StatusOK)
	if got := f.wantRequests(3); got[0].RemoteAddr != got[1].RemoteAddr || got[1].RemoteAddr == got[2].RemoteAddr {
		t.Errorf("the requests came from %s, %s and %s", got[0].RemoteAddr, got[1].RemoteAddr, got[2].RemoteAddr)
	}
	f.Reconfigure(f.prelude)
	send(client, f.request("GET", "/", "")).want(t, http.StatusForbidden)
}

func TestInterimResponsesAreNotRelayed(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads, handler: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusEarlyHints)
	}})
	got := f.curl("-i", "-H", "Authorization: Bearer "+placeholder, f.URL)
	if wantParts(t, got, "status=200", placeholder); strings.Contains(got, secret) {
		t.Errorf("the secret leaked: %s", got)
	}
}
