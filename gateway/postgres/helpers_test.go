package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const shopSchema = `
	create table orders (id int primary key, total int);
	insert into orders select i, i * 10 from generate_series(1, 5) i;
	create table notes (id int, body text);
	create schema vault;
	create table vault.notes (id int, body text);
	insert into vault.notes values (1, 'CANARY');`

// shopRules let coder read and insert, hold its updates, and let reader only read.
const shopRules = `
agent "coder" {}
agent "reader" {}
allow "read" {
  endpoints = [endpoint.db]
  verbs     = ["select"]
  targets   = ["public.*"]
}
allow "add" {
  endpoints = [endpoint.db]
  agents    = [agent.coder]
  verbs     = ["insert", "create", "listen", "notify"]
}
hold "changes" {
  endpoints = [endpoint.db]
  agents    = [agent.coder]
  verbs     = ["update"]
}
`

// A shop is a gateway in front of a database of its own.
type shop struct {
	*gatewaytest.Gateway
	t        *testing.T
	db       pgtest.Database
	endpoint string
}

func openShop(t *testing.T) shop { return openShopWith(t, "", shopRules) }

func openShopWith(t *testing.T, attributes, rules string) shop {
	t.Helper()
	db := pgtest.New(t, shopSchema)
	endpoint := gatewaytest.PostgresEndpoint(t, db, db.Address(), attributes)
	return shop{gatewaytest.Start(t, endpoint+rules), t, db, endpoint}
}

func (s shop) connect(agent string) *pgconn.PgConn {
	s.t.Helper()
	return pgtest.Connect(s.t, s.DatabaseURL(agent, "db"))
}

func (s shop) wantStored(query, want string) {
	s.t.Helper()
	if got := s.db.Value(s.t, query); got != want {
		s.t.Errorf("%s = %s on the server, want %s", query, got, want)
	}
}

func run(ctx context.Context, conn *pgconn.PgConn, text string) error {
	_, err := conn.Exec(ctx, text).ReadAll()
	return err
}

func mustRun(t *testing.T, conn *pgconn.PgConn, text string) {
	t.Helper()
	if err := run(t.Context(), conn, text); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
}

func wantValue(t *testing.T, conn *pgconn.PgConn, query, want string) {
	t.Helper()
	if got := pgtest.Value(t, conn, query); got != want {
		t.Errorf("%s = %q, want %q", query, got, want)
	}
}

// wantCode returns the error's fields, for further checks.
func wantCode(t *testing.T, err error, code string) pgconn.PgError {
	t.Helper()
	reply, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || reply.Code != code {
		t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
	return *reply
}

func inBackground(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

func psql(t *testing.T, url string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := scratchpg.Program("psql")
	if err != nil {
		t.Fatal(err)
	}
	return exec.CommandContext(t.Context(), path, append([]string{"-XAt", url}, args...)...)
}

// A wire speaks the protocol message by message.
type wire struct {
	*pgproto3.Frontend
	t    *testing.T
	conn net.Conn
}

func newWire(t *testing.T, conn net.Conn) wire {
	t.Cleanup(func() { _ = conn.Close() })
	return wire{pgproto3.NewFrontend(conn, conn), t, conn}
}

func hijack(t *testing.T, url string) wire {
	t.Helper()
	conn := pgtest.Connect(t, url)
	if err := conn.SyncConn(t.Context()); err != nil { // or after a slow write, pgconn takes a reply
		t.Fatal(err)
	}
	hijacked, err := conn.Hijack()
	if err != nil {
		t.Fatal(err)
	}
	return newWire(t, hijacked.Conn)
}

func (s shop) wire(agent string) wire { return hijack(s.t, s.DatabaseURL(agent, "db")) }

type message = pgproto3.FrontendMessage

func query(text string) message          { return &pgproto3.Query{String: text} }
func parse(name, text string) message    { return &pgproto3.Parse{Name: name, Query: text} }
func execute(portal string) message      { return &pgproto3.Execute{Portal: portal} }
func closeStatement(name string) message { return &pgproto3.Close{ObjectType: 'S', Name: name} }

func bind(portal, statement string, params ...string) message {
	m := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	for _, param := range params {
		m.Parameters = append(m.Parameters, []byte(param))
	}
	return m
}

var (
	syncMessage  message = &pgproto3.Sync{}
	flushMessage message = &pgproto3.Flush{}
)

// extended runs text as the unnamed statement, with no Sync.
func extended(text string, params ...string) []message {
	return []message{parse("", text), bind("", "", params...), execute("")}
}

func (w wire) send(messages ...message) {
	w.t.Helper()
	for _, m := range messages {
		w.Send(m)
	}
	if err := w.Flush(); err != nil {
		w.t.Fatal(err)
	}
}

// reply describes the next message in a word, or says "closed".
func (w wire) reply() string {
	w.t.Helper()
	_ = w.conn.SetDeadline(time.Now().Add(gatewaytest.Patience)) // a closed connection shows below
	received, err := w.Receive()
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		w.t.Fatal("no reply came")
	}
	switch m := received.(type) {
	case nil:
		return "closed"
	case *pgproto3.ErrorResponse:
		return m.Severity + ":" + m.Code
	case *pgproto3.ReadyForQuery:
		return "ready:" + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return strings.ReplaceAll(string(m.CommandTag), " ", "_")
	case *pgproto3.DataRow:
		return fmt.Sprintf("row%s", m.Values)
	default:
		return strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3.")
	}
}

// until returns the replies up to and including the count-th that starts with prefix.
func (w wire) until(prefix string, count int) string {
	w.t.Helper()
	var replies []string
	for count > 0 {
		reply := w.reply()
		if replies = append(replies, reply); strings.HasPrefix(reply, prefix) {
			count--
		} else if reply == "closed" {
			break
		}
	}
	return strings.Join(replies, " ")
}

// expect sends messages and checks the next replies.
func (w wire) expect(want string, messages ...message) {
	w.t.Helper()
	w.send(messages...)
	var got []string
	for _, word := range strings.Fields(want) {
		if got = append(got, w.reply()); got[len(got)-1] != word {
			w.t.Fatalf("replies began\n\t%s\nwant\n\t%s", strings.Join(got, " "), want)
		}
	}
}
