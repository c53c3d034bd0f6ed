package faults_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/processtest"
)

// An agent has one token. Its calls return what happened as text, failure or not.
type agent struct {
	*gateway
	login processtest.Login
}

func (g *gateway) agent(name string) *agent {
	g.Helper()
	return &agent{g, g.Login(name)}
}

func (a *agent) connect() *pgconn.PgConn {
	a.Helper()
	return pgtest.Connect(a, a.DatabaseURL(a.login))
}

func (g *gateway) send(conn *pgconn.PgConn, query string) string {
	return processtest.Send(g.Context(), conn, query)
}

// ask is send on a new connection.
func (a *agent) ask(query string) string {
	conn, err := pgconn.Connect(a.Context(), a.DatabaseURL(a.login))
	if err != nil {
		return err.Error()
	}
	defer conn.Close(a.Context())
	return a.send(conn, query)
}

// lastWord waits for the gateway to end an idle session.
func (g *gateway) lastWord(conn *pgconn.PgConn) string {
	g.Helper()
	return g.later(func() string { return fmt.Sprint(conn.WaitForNotification(g.Context())) })()
}

// awaitSessions waits until the server has that many of which the condition holds.
func (g *gateway) awaitSessions(count int, condition string) {
	g.Helper()
	direct := pgtest.Connect(g, g.db.OwnerURL())
	defer direct.Close(g.Context())
	g.Soon(fmt.Sprintf("<%d>", count), func() string {
		return pgtest.Value(g, direct, "select '<' || count(*) || '>' from pg_stat_activity where datname = current_database() and "+condition)
	})
}

// lockOrders blocks every reader of that table until unlock is called.
func (g *gateway) lockOrders() (unlock func()) {
	g.Helper()
	direct := pgtest.Connect(g, g.db.OwnerURL())
	g.Has(g.send(direct, "BEGIN; LOCK orders"), "LOCK TABLE")
	return func() { g.Has(g.send(direct, "COMMIT"), "COMMIT") }
}

const blocked = "wait_event_type = 'Lock'"

// A caller is an agent's HTTP client, of one version.
type caller struct {
	*agent
	*http.Transport
}

func (a *agent) http(version int) caller {
	transport := &http.Transport{Proxy: http.ProxyURL(a.ProxyURL(a.login)), TLSClientConfig: &tls.Config{RootCAs: a.login.Roots}, ForceAttemptHTTP2: version == 2}
	a.Cleanup(transport.CloseIdleConnections)
	return caller{a, transport}
}

func (c caller) open(method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(c.Context(), method, "https://"+c.api.address+path, body)
	if err != nil {
		return nil, err
	}
	return c.RoundTrip(request)
}

// stream returns the body of a response that has begun.
func (c caller) stream(path string) io.Reader {
	c.Helper()
	response, err := c.open("GET", path, nil)
	c.Must(err)
	c.Cleanup(func() { _ = response.Body.Close() })
	c.Has(response.Status, "200")
	return response.Body
}

// call returns the status and body, or the error.
func (c caller) call(method, path, body string) string {
	response, err := c.open(method, path, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s: %s", response.Status, text)
}

// end waits for a stream to be over.
func (g *gateway) end(stream io.Reader) string {
	g.Helper()
	return g.later(func() string {
		size, err := io.Copy(io.Discard, stream)
		if err != nil {
			return "broken off"
		}
		return fmt.Sprint("whole at ", size)
	})()
}
