package postgres_test

import (
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func TestClosedPortalsDoNotCount(t *testing.T) {
	t.Parallel()
	w := openShop(t).wire("reader")
	w.expect("BEGIN ready:T ParseComplete", query("begin"), parse("s", "select 1"), flushMessage)
	for round := range 11 {
		var messages []message
		for i := range 100 {
			name := fmt.Sprint("C_", round, "_", i) // as JDBC does when it has a fetch size
			messages = append(messages, bind(name, "s"), &pgproto3.Close{ObjectType: 'P', Name: name})
		}
		w.expect(strings.Repeat("BindComplete CloseComplete ", 100)+"ready:T", append(messages, syncMessage)...)
	}
}

// fillAllowance announces statements that never arrive, until the agent has
// under 4 MiB of its allowance left.
func (s shop) fillAllowance(agent string) (fillers []wire) {
	const length = 16<<20 + 2<<10 // four times this is charged, but for 256 KiB
	for range 16 {
		w := s.wire(agent)
		// The empty query is sent on only once the gateway waits for the large one.
		if _, err := w.conn.Write(binary.BigEndian.AppendUint32([]byte("Q\x00\x00\x00\x05\x00Q"), length)); err != nil {
			s.t.Fatal(err)
		}
		w.expect("EmptyQueryResponse ready:I")
		fillers = append(fillers, w)
	}
	return fillers
}

func padded(bytes int) string { return "select 1 -- " + strings.Repeat("x", bytes) }

func TestSessionsShareTheirAgentsAllowance(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	fillers := s.fillAllowance("coder")
	conn := s.connect("coder")
	wantCode(t, run(t.Context(), conn, padded(2<<20)), "54000")
	wantValue(t, conn, "select 1", "1")
	wantValue(t, s.connect("reader"), padded(2<<20), "1")

	list := "select array[" + strings.Repeat("1+1,", 600) + "1]"
	for name, keep := range map[string]func(string) []message{
		"Parse":   func(name string) []message { return []message{parse(name, list)} },
		"PREPARE": func(name string) []message { return []message{query("prepare " + name + " as " + list)} },
		"portals": func(name string) []message { return []message{parse("", list), bind(name, "")} },
	} {
		w := s.wire("coder")
		messages := []message{query("begin")}
		for i := range 30 {
			messages = append(messages, keep(fmt.Sprint("n", i))...)
		}
		w.send(append(messages, syncMessage, &pgproto3.Terminate{})...)
		if got := w.until("closed", 1); !strings.Contains(got, "ERROR:54000") {
			t.Errorf("%s kept more than the allowance: %s", name, got)
		}
	}

	for _, w := range fillers {
		_ = w.conn.Close()
	}
	gatewaytest.Eventually(t, "the allowance to come back", func() bool { return run(t.Context(), conn, padded(2<<20)) == nil })
}

func TestSilentConnectionsMakeWayForLogins(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	established := s.connect("reader")
	var silent []wire
	for range 2100 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.Settings.Postgres)
		if err != nil {
			t.Fatal(err)
		}
		silent = append(silent, newWire(t, conn))
	}
	wantValue(t, s.connect("reader"), "select 1", "1")
	wantValue(t, established, "select 1", "1")
	silent[0].expect("closed", startupAs("reader"))
	silent[2099].expect("AuthenticationCleartextPassword", startupAs("reader"))
}

func startupAs(agent string) message {
	return &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": agent, "database": "db"}}
}

func TestLoginsAreCountedAndFailTogether(t *testing.T) {
	t.Parallel()
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, pgtest.New(t, ""), mute.Addr().String(), `sslmode = "disable"`)+shopRules)
	token := g.Token("coder")
	logIn := func() wire {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", g.Settings.Postgres)
		if err != nil {
			t.Fatal(err)
		}
		w := newWire(t, conn)
		w.send(startupAs("coder"), &pgproto3.PasswordMessage{Password: token})
		return w
	}
	var waiting []wire
	for range 500 {
		waiting = append(waiting, logIn())
	}
	gatewaytest.Eventually(t, "the logins to be admitted", func() bool { return strings.Count(g.AuditText(), "connect db") == 500 })
	logIn().expect("AuthenticationCleartextPassword FATAL:53300 closed")

	// One attempt fails. The server stays mute to any other.
	attempt, err := mute.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_ = attempt.Close()
	for _, w := range waiting {
		w.expect("AuthenticationCleartextPassword FATAL:08001 closed")
	}
	_ = mute.Close()
	logIn().expect("AuthenticationCleartextPassword FATAL:08001 closed")
}

func TestIdleTimeoutHoldsWhateverCameLast(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.db.Run(t, "alter database "+s.db.Name+" set idle_in_transaction_session_timeout = '1s'")
	wires := map[string]wire{}
	for name, messages := range map[string][]message{
		"no Flush":         extended("insert into notes values (1)"),
		"a lone Flush":     {query("begin"), flushMessage},
		"a word like COPY": {query("begin; select 1 as copyright")},
	} {
		wires[name] = s.wire("coder")
		wires[name].send(messages...)
	}
	for name, w := range wires {
		if got := w.until("closed", 1); !strings.Contains(got, "FATAL:25P03") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestBadMessageDuringCopyEndsTheSession(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	for _, bad := range []string{"Q\x00\x00\x00\x05\x00", "d\x00\x00\x00\x01"} {
		w := s.wire("coder")
		w.expect("CopyInResponse", query("copy notes from stdin"))
		if _, err := w.conn.Write([]byte(bad)); err != nil {
			t.Fatal(err)
		}
		w.expect("FATAL:08P01 closed")
	}
	gatewaytest.Eventually(t, "the server to let go", func() bool {
		return s.db.Value(t, "select count(*) from pg_stat_activity where datname = current_database() and query like 'copy%'") == "0"
	})
}

func TestSyntaxErrorQuotesNoPasswordInTheAudit(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	conn := s.connect("coder")
	for _, text := range []string{"alter role app password 'hunter2", "alter role app password hunter2", `alter role app password "hunter2"`} {
		if reply := wantCode(t, run(t.Context(), conn, text), "42601"); !strings.Contains(reply.Message, "hunter2") {
			t.Errorf("the client is told %q, not what a server would say", reply.Message)
		}
	}
	if audit := s.AuditText(); strings.Contains(audit, "hunter2") || !strings.Contains(audit, "syntax error") {
		t.Errorf("the audit log is:\n%s", audit)
	}
}

func TestPasswordGivenToExecuteIsNotInTheAudit(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.db.Run(t, "create function dblink_connect(text) returns text language sql return 'OK'")
	conn := s.connect("coder")
	mustRun(t, conn, "prepare p(text) as select dblink_connect($1)")
	wantCode(t, run(t.Context(), conn, "execute p('host=a password=hunter2')"), "42501")
	if audit := s.AuditText(); strings.Contains(audit, "hunter2") || !strings.Contains(audit, "host=a") {
		t.Errorf("the audit log is:\n%s", audit)
	}
}
