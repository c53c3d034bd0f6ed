package limits_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	kib, mib = 1 << 10, 1 << 20

	cluster = "https://prod.k8s.wirelatch.internal"

	policy = `
gateway {
  postgres = %q
  proxy    = %q
  console  = %q
  %s
}
agent "hog" {}
agent "neighbour" {}
endpoint "http" "api" {
  hosts   = [%q]
  graphql = "/graphql"
  mcp     = "/mcp"
  git     = true
}
credential "token" "prod" { secret = file("token") }
endpoint "kubernetes" "prod" {
  server     = %q
  ca_file    = "cluster.pem"
  credential = credential.prod
}
endpoint "files" "work" { root = %q }

allow "reads" {
  endpoints = [endpoint.db, endpoint.api, endpoint.prod, endpoint.work]
  verbs     = ["@read"]
}
allow "writes" {
  endpoints = [endpoint.api, endpoint.work]
  verbs     = ["call", "push", "write"]
}
allow "orders" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  require   = http.body.total < 100
}
allow "pods" {
  endpoints = [endpoint.prod]
  verbs     = ["create"]
  require   = k8s.object.kind == "Pod"
}
allow "inserts" {
  endpoints      = [endpoint.db]
  verbs          = ["insert"]
  budget_actions = 1000
}
hold "changes" {
  endpoints = [endpoint.db, endpoint.api]
  verbs     = ["update", "put"]
}
hold "releases" {
  endpoints = [endpoint.work]
  verbs     = ["write"]
  targets   = ["release/**"]
}
`
)

// A rig is the real program, before a real database and servers that accept anything.
type rig struct {
	*testing.T
	db                        pgtest.Database
	dir, postgres, proxy, api string
	gateway                   *exec.Cmd
	hog, neighbour            *agent
}

// start gives the gateway so many descriptors.
func start(t *testing.T, descriptors int, settings string) *rig {
	upstream := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/events" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	api, kube := httptest.NewServer(upstream), httptest.NewTLSServer(upstream)
	t.Cleanup(api.Close)
	t.Cleanup(kube.Close)
	r := &rig{
		T: t, db: pgtest.New(t, "create table orders (total int, note text); insert into orders values (0)"), api: api.URL,
		dir: t.TempDir(), postgres: gatewaytest.FreeAddress(t), proxy: gatewaytest.FreeAddress(t),
	}
	for name, content := range map[string]string{ //nolint:gosec // for throwaway servers
		"token":       "the-cluster's-real-token",
		"cluster.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: kube.Certificate().Raw})),
		"wirelatch.hcl": fmt.Sprintf(policy, r.postgres, r.proxy, gatewaytest.FreeAddress(t), settings, api.URL, kube.URL, t.TempDir()) +
			gatewaytest.PostgresEndpoint(t, r.db, r.db.Address(), ""),
	} {
		r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
	}
	r.gateway = exec.Command("sh", "-c", `ulimit -n "$1" && exec "$0" serve >log 2>&1`, testprograms.Wirelatch(t), strconv.Itoa(descriptors))
	r.gateway.Dir = r.dir
	r.must(r.gateway.Start())
	t.Cleanup(func() {
		_ = r.gateway.Process.Kill() // it may be dead already
		if _ = r.gateway.Wait(); t.Failed() {
			t.Logf("the gateway's log:\n%.4000s", r.log())
		}
	})
	gatewaytest.Eventually(t, "the gateway to listen", func() bool { return strings.Contains(r.log(), "is listening") })
	r.hog, r.neighbour = r.login("hog"), r.login("neighbour")
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) has(got, want string) {
	r.Helper()
	if !strings.Contains(got, want) {
		r.Fatalf("want %q in: %.600s", want, got)
	}
}

func (r *rig) log() string {
	text, _ := os.ReadFile(filepath.Join(r.dir, "log")) // there is none at first
	return string(text)
}

func (r *rig) run(args ...string) []byte {
	r.Helper()
	command := exec.Command(testprograms.Wirelatch(r), args...)
	command.Dir = r.dir
	output, err := command.Output()
	r.must(err)
	return output
}

// wantPeakBelow checks the most that the gateway has ever had resident.
func (r *rig) wantPeakBelow(mebibytes int) {
	r.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.gateway.Process.Pid))
	r.must(err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	r.must(err)
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		mebibytes *= 10 // what the detector may take
	}
	if r.Logf("at most %d MiB were resident", peak/kib); peak/kib >= mebibytes {
		r.Errorf("the cap is %d MiB", mebibytes)
	}
}

// An agent's methods return what it was told, an error included.
type agent struct {
	*rig
	name, token string
	roots       *x509.CertPool
}

func (r *rig) login(name string) *agent {
	var env map[string]string
	dir := r.TempDir()
	r.must(json.Unmarshal(r.run("env", name, "--format", "json", "--dir", dir), &env))
	bundle, err := os.ReadFile(filepath.Join(dir, "ca.pem"))
	r.must(err)
	a := &agent{r, name, env["WIRELATCH_TOKEN"], x509.NewCertPool()}
	a.roots.AppendCertsFromPEM(bundle)
	return a
}

func (a *agent) connect() (*pgconn.PgConn, error) {
	conn, err := pgconn.Connect(a.Context(), fmt.Sprintf("postgres://%s:%s@%s/db?sslmode=disable", a.name, a.token, a.postgres))
	if err == nil {
		a.Cleanup(func() { _ = conn.Conn().Close() })
	}
	return conn, err
}

func (a *agent) inSession(use func(*pgconn.PgConn) error) string {
	conn, err := a.connect()
	if err == nil {
		defer conn.Close(a.Context())
		err = use(conn)
	}
	return outcome(err)
}

func outcome(err error) string {
	if err != nil {
		return err.Error()
	}
	return "done"
}

func (a *agent) query(text string) string {
	return a.inSession(func(conn *pgconn.PgConn) error { return conn.Exec(a.Context(), text).Close() })
}

// send takes headers as a name, its value, the next name and so on.
func (a *agent) send(method, address, body string, headers ...string) string {
	request, err := http.NewRequestWithContext(a.Context(), method, address, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	transport := &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", User: url.UserPassword(a.name, a.token), Host: a.proxy}),
		TLSClientConfig: &tls.Config{RootCAs: a.roots},
	}
	defer transport.CloseIdleConnections()
	return describe(transport.RoundTrip(request))
}

func describe(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // what has come says enough
	return response.Status + " " + string(body)
}

func (a *agent) files() *client.Client { return client.New("http://"+a.proxy, a.token, nil) }

func (a *agent) write(path string, content io.Reader) string {
	_, err := a.files().WriteFile(a.Context(), agentapi.FileWrite{Path: path}, content)
	return outcome(err)
}

// works does a little of everything, on new connections.
func (a *agent) works() {
	a.Helper()
	a.has(a.query("insert into orders values (1)"), "done")
	a.has(a.send("POST", a.api+"/orders", `{"total": 1}`), "200 OK")
	a.has(a.send("GET", cluster+"/api/v1/namespaces/dev/pods", ""), "200 OK")
	a.has(a.write("work/notes", strings.NewReader("text")), "done")
}

// A line is a bare connection to the proxy.
type line struct {
	net.Conn
	replies *bufio.Reader
}

func (r *rig) dial(address string) line {
	r.Helper()
	conn, err := net.Dial("tcp", address)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	return line{conn, bufio.NewReaderSize(conn, 512)}
}

// begin sends the head of a request.
func (a *agent) begin(l line, method, target string, length int) {
	a.Helper()
	_, err := fmt.Fprintf(l, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nProxy-Authorization: Bearer %[4]s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n",
		method, target, strings.TrimPrefix(a.api, "http://"), a.token, length)
	a.must(err)
}

func (l line) reply() (*http.Response, error) {
	_ = l.SetReadDeadline(time.Now().Add(gatewaytest.Patience)) // a closed connection shows below
	return http.ReadResponse(l.replies, nil)
}
