// Package replicas_test runs the real program several times over one PostgreSQL database.
package replicas_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/processtest"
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
	processtest.T
	state, shop pgtest.Database
	policy      string
}

func newFleet(t *testing.T, holdAttributes, more string) *fleet {
	t.Parallel()
	f := &fleet{T: processtest.T{T: t}, state: pgtest.New(t), shop: pgtest.New(t, "create table orders (total int); insert into orders values (0); create table log (n int)")}
	f.policy = gatewaytest.PostgresEndpoint(t, f.shop, f.shop.Address(), "") + fmt.Sprintf(rules, holdAttributes) + more
	return f
}

// A machine has a state folder of its own, and may run a gateway.
type machine struct {
	*processtest.Host
	fleet    *fleet
	settings string
}

func (f *fleet) machine(settings string) *machine {
	m := &machine{Host: processtest.NewHost(f.T.T, gatewaytest.Listeners{}), fleet: f}
	m.Env = append(os.Environ(), "STATE_URL="+f.state.OwnerURL(), "STATE_KEY="+stateKey, "TZ=UTC", "GORACE=atexit_sleep_ms=0")
	m.configure(settings)
	return m
}

func (m *machine) configure(settings string) {
	m.settings, m.Listeners = settings, gatewaytest.FreeListeners(m)
	m.Configure(settings, m.fleet.policy)
}

// serve starts the machines' gateways together, and waits until all listen.
func serve(machines ...*machine) {
	for _, m := range machines {
		m.Launch(m.Command("serve"))
	}
	for _, m := range machines {
		m.Gateway.AwaitListening()
	}
}

func (f *fleet) pair() (a, b *machine) {
	a, b = f.machine(shared), f.machine(shared)
	serve(a, b)
	return a, b
}

func (m *machine) login(flags ...string) processtest.Login { return m.Login("coder", flags...) }

func (m *machine) dial(l processtest.Login) (*pgconn.PgConn, error) {
	mode := "verify-full&sslrootcert=" + l.CAFile
	if l.CAFile == "" {
		mode = "disable"
	}
	return pgconn.Connect(m.Context(), fmt.Sprintf("postgres://coder:%s@%s/db?sslmode=%s", l.Token, m.Postgres, mode))
}

func (m *machine) connect(l processtest.Login) *pgconn.PgConn {
	m.Helper()
	conn, err := m.dial(l)
	m.Must(err)
	m.Cleanup(func() { _ = conn.Conn().Close() })
	return conn
}

// ask is send on a new connection.
func (m *machine) ask(l processtest.Login, query string) string {
	conn, err := m.dial(l)
	if err != nil {
		return err.Error()
	}
	defer conn.Close(m.Context())
	return processtest.Send(m.Context(), conn, query)
}

func (m *machine) reads(l processtest.Login) func() string {
	return func() string { return m.ask(l, "SELECT * FROM orders") }
}

func later(get func() string) <-chan string {
	result := make(chan string, 1)
	go func() { result <- get() }()
	return result
}

func (m *machine) raises(l processtest.Login) <-chan string {
	return later(func() string { return m.ask(l, raise) })
}

// hold waits until exactly one is pending that is not among those known.
func (m *machine) hold(known ...string) string {
	m.Helper()
	var holds []approvals.Hold
	gatewaytest.Eventually(m, "one hold", func() bool {
		holds = m.Pending()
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
	f.Must(err)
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
