package limits_test

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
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
	"github.com/wirelatch/wirelatch/internal/processtest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	kib, mib = 1 << 10, 1 << 20

	cluster = "https://prod.k8s.wirelatch.internal"

	policy = `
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
	*processtest.Host
	db             pgtest.Database
	api            string
	hog, neighbour *agent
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
		Host: processtest.NewHost(t, gatewaytest.FreeListeners(t)), api: api.URL,
		db: pgtest.New(t, "create table orders (total int, note text); insert into orders values (0)"),
	}
	r.Write("token", "the-cluster's-real-token")
	r.Write("cluster.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: kube.Certificate().Raw})))
	r.Configure(settings, fmt.Sprintf(policy, api.URL, kube.URL, t.TempDir())+gatewaytest.PostgresEndpoint(t, r.db, r.db.Address(), ""))
	r.Launch(r.Program("sh", "-c", `ulimit -n "$1" && exec "$0" serve`, testprograms.Wirelatch(t), strconv.Itoa(descriptors))).AwaitListening()
	r.hog, r.neighbour = &agent{r, r.Login("hog")}, &agent{r, r.Login("neighbour")}
	return r
}

// wantPeakBelow checks the most that the gateway has ever had resident.
func (r *rig) wantPeakBelow(mebibytes int) {
	r.Helper()
	peak := r.Gateway.Memory("VmHWM") / mib
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		mebibytes *= 10 // what the detector may take
	}
	if r.Logf("at most %d MiB were resident", peak); peak >= mebibytes {
		r.Errorf("the cap is %d MiB", mebibytes)
	}
}

// An agent's methods return what it was told, an error included.
type agent struct {
	*rig
	login processtest.Login
}

func (a *agent) connect() (*pgconn.PgConn, error) {
	conn, err := pgconn.Connect(a.Context(), a.DatabaseURL(a.login))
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
		Proxy:           http.ProxyURL(a.ProxyURL(a.login)),
		TLSClientConfig: &tls.Config{RootCAs: a.login.Roots},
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

func (a *agent) files() *client.Client { return client.New("http://"+a.Proxy, a.login.Token, nil) }

func (a *agent) write(path string, content io.Reader) string {
	_, err := a.files().WriteFile(a.Context(), agentapi.FileWrite{Path: path}, content)
	return outcome(err)
}

// works does a little of everything, on new connections.
func (a *agent) works() {
	a.Helper()
	a.Has(a.query("insert into orders values (1)"), "done")
	a.Has(a.send("POST", a.api+"/orders", `{"total": 1}`), "200 OK")
	a.Has(a.send("GET", cluster+"/api/v1/namespaces/dev/pods", ""), "200 OK")
	a.Has(a.write("work/notes", strings.NewReader("text")), "done")
}

// A line is a bare connection to the proxy.
type line struct {
	net.Conn
	replies *bufio.Reader
}

func (r *rig) dial(address string) line {
	r.Helper()
	conn, err := net.Dial("tcp", address)
	r.Must(err)
	r.Cleanup(func() { _ = conn.Close() })
	return line{conn, bufio.NewReaderSize(conn, 512)}
}

// begin sends the head of a request.
func (a *agent) begin(l line, method, target string, length int) {
	a.Helper()
	_, err := fmt.Fprintf(l, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nProxy-Authorization: Bearer %[4]s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n",
		method, target, strings.TrimPrefix(a.api, "http://"), a.login.Token, length)
	a.Must(err)
}

func (l line) reply() (*http.Response, error) {
	_ = l.SetReadDeadline(time.Now().Add(gatewaytest.Patience)) // a closed connection shows below
	return http.ReadResponse(l.replies, nil)
}
