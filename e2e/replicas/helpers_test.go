// Package replicas_test runs the real program several times over one PostgreSQL database.
package replicas_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	stateKey = "0123456789abcdef0123456789abcdef"
	shared   = "state = env(\"STATE_URL\")\nstate_key = env(\"STATE_KEY\")"

	raise = "UPDATE orders SET total = total + 1"

	rules = `
agent "coder" {}
allow "reads" {
  endpoints = [endpoint.db]
  verbs     = ["@read"]
}
allow "sleeps" {
  endpoints = [endpoint.db]
  verbs     = ["call"]
  targets   = ["pg_catalog.pg_sleep"]
}
allow "inserts" {
  endpoints      = [endpoint.db]
  verbs          = ["insert"]
  budget_actions = 5
}
hold "changes" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
  %s
}
`
)

// A fleet is the databases and the policy that its machines have in common.
type fleet struct {
	*testing.T
	state, shop pgtest.Database
	policy      string
}

func newFleet(t *testing.T, holdAttributes, more string) *fleet {
	t.Parallel()
	f := &fleet{T: t, state: pgtest.New(t), shop: pgtest.New(t, "create table orders (total int); insert into orders values (0); create table log (n int)")}
	f.policy = gatewaytest.PostgresEndpoint(t, f.shop, f.shop.Address(), "") + fmt.Sprintf(rules, holdAttributes) + more
	return f
}

// A machine has a state folder of its own, and may run a gateway.
type machine struct {
	*fleet
	dir, settings   string
	postgres, proxy string
	console         string // its URL
	env             []string
	gateway         *exec.Cmd
}

func (f *fleet) machine(settings string) *machine {
	m := &machine{fleet: f, dir: f.TempDir(), env: []string{"STATE_URL=" + f.state.OwnerURL(), "STATE_KEY=" + stateKey, "TZ=UTC"}}
	m.configure(settings)
	return m
}

func (m *machine) configure(settings string) {
	m.postgres, m.proxy = gatewaytest.FreeAddress(m), gatewaytest.FreeAddress(m)
	console := gatewaytest.FreeAddress(m)
	m.settings, m.console = settings, "http://"+strings.Replace(console, "127.0.0.1", "localhost", 1)
	text := fmt.Sprintf("gateway {\npostgres = %q\nproxy = %q\nconsole = %q\n%s\n}\n%s",
		m.postgres, m.proxy, console, settings, m.policy)
	m.must(os.WriteFile(filepath.Join(m.dir, "wirelatch.hcl"), []byte(text), 0o600))
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) has(got string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			f.Fatalf("want %q in:\n%s", part, got)
		}
	}
}

// soon waits until what get returns has the part.
func (f *fleet) soon(part string, get func() string) {
	f.Helper()
	var got string
	defer func() {
		if f.Failed() {
			f.Log("last seen:", got)
		}
	}()
	gatewaytest.Eventually(f, part, func() bool {
		got = get()
		return strings.Contains(got, part)
	})
}

func (m *machine) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testprograms.Wirelatch(m), args...)
	cmd.Dir, cmd.Env = m.dir, append(os.Environ(), m.env...)
	return cmd
}

func (m *machine) run(args ...string) string {
	m.Helper()
	cmd := m.command(args...)
	var problems strings.Builder
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		m.Fatalf("%v: %v\n%s", args, err, &problems)
	}
	return string(output)
}

func (m *machine) refuses(args ...string) string {
	m.Helper()
	output, err := m.command(args...).CombinedOutput()
	if err == nil {
		m.Fatalf("%v succeeded: %s", args, output)
	}
	return string(output)
}

func (m *machine) log() string {
	text, _ := os.ReadFile(filepath.Join(m.dir, "log"))
	return string(text)
}

// serve starts the machines' gateways together, and waits until all listen.
func serve(machines ...*machine) {
	for _, m := range machines {
		log, err := os.Create(filepath.Join(m.dir, "log"))
		m.must(err)
		m.gateway = m.command("serve")
		m.gateway.Stdout, m.gateway.Stderr = log, log
		m.must(m.gateway.Start())
		m.must(log.Close())
		m.Cleanup(func() {
			if m.kill(); m.Failed() {
				m.Log(m.log())
			}
		})
	}
	for _, m := range machines {
		m.soon("is listening", m.log)
	}
}

func (m *machine) kill() {
	_ = m.gateway.Process.Kill() // it may be dead already
	_ = m.gateway.Wait()
}

func (m *machine) stop() {
	m.must(m.gateway.Process.Signal(os.Interrupt))
	m.must(m.gateway.Wait())
}

func (f *fleet) pair() (a, b *machine) {
	a, b = f.machine(shared), f.machine(shared)
	serve(a, b)
	return a, b
}

// A login is what an agent keeps of `wirelatch env`.
type login struct{ token, caFile string }

func (m *machine) login(flags ...string) login {
	var env map[string]string
	dir := m.TempDir()
	m.must(json.Unmarshal([]byte(m.run(append([]string{"env", "coder", "--format", "json", "--dir", dir}, flags...)...)), &env))
	return login{env["WIRELATCH_TOKEN"], filepath.Join(dir, "ca.pem")}
}

func (m *machine) dial(l login) (*pgconn.PgConn, error) {
	mode := "verify-full&sslrootcert=" + l.caFile
	if l.caFile == "" {
		mode = "disable"
	}
	return pgconn.Connect(m.Context(), fmt.Sprintf("postgres://coder:%s@%s/db?sslmode=%s", l.token, m.postgres, mode))
}

func (m *machine) connect(l login) *pgconn.PgConn {
	m.Helper()
	conn, err := m.dial(l)
	m.must(err)
	m.Cleanup(func() { _ = conn.Conn().Close() })
	return conn
}

// send returns the command tag, or the error.
func (f *fleet) send(conn *pgconn.PgConn, query string) string {
	results, err := conn.Exec(f.Context(), query).ReadAll()
	if err != nil {
		return err.Error()
	}
	return results[0].CommandTag.String()
}

// ask is send on a new connection.
func (m *machine) ask(l login, query string) string {
	conn, err := m.dial(l)
	if err != nil {
		return err.Error()
	}
	defer conn.Close(m.Context())
	return m.send(conn, query)
}

func (m *machine) reads(l login) func() string {
	return func() string { return m.ask(l, "SELECT * FROM orders") }
}

func later(get func() string) <-chan string {
	result := make(chan string, 1)
	go func() { result <- get() }()
	return result
}

func (m *machine) raises(l login) <-chan string {
	return later(func() string { return m.ask(l, raise) })
}

// hold waits until exactly one is pending that is not among those known.
func (m *machine) hold(known ...string) string {
	m.Helper()
	var holds []approvals.Hold
	gatewaytest.Eventually(m, "one hold", func() bool {
		m.must(json.Unmarshal([]byte(m.run("holds", "list", "--json")), &holds))
		return len(holds) == 1 && !strings.Contains(strings.Join(known, " "), holds[0].ID)
	})
	return holds[0].ID
}

// A link leads to the state database, and can go silent as a broken network does.
type link struct {
	address string
	silence sync.RWMutex
}

type silenced struct {
	io.Writer
	link *link
}

func (s silenced) Write(p []byte) (int, error) {
	s.link.silence.RLock()
	defer s.link.silence.RUnlock()
	return s.Writer.Write(p)
}

func (f *fleet) link() *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.Cleanup(func() { _ = listener.Close() })
	l := &link{address: listener.Addr().String()}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(silenced{to, l}, from)
		l.silence.RLock() // nor does a hang-up get through
		defer l.silence.RUnlock()
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", f.state.Address()); err == nil {
				go relay(near, far)
				go relay(far, near)
			}
		}
	}()
	return l
}
