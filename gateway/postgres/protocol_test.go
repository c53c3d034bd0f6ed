package postgres_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

func TestCopyIsAnsweredAsByTheServer(t *testing.T) {
	t.Parallel()
	const copyIn = "copy notes from stdin"
	data := func(text string) message { return &pgproto3.CopyData{Data: []byte(text)} }
	done, sync := &pgproto3.CopyDone{}, []message{syncMessage}
	s := openShop(t)
	for name, script := range map[string][]message{
		"simple in":          {query(copyIn), data("1\ta\n"), data("2\tb\n"), done},
		"twice in a message": {query(copyIn + ";" + copyIn), data("1\ta\n"), done, data("2\tb\n"), done},
		"bad data":           {query(copyIn), data("one\ta\n"), data("2\tb\n"), done},
		"given up":           {query(copyIn), data("1\ta\n"), &pgproto3.CopyFail{Message: "no"}},
		"extended in":        slices.Concat(extended(copyIn), sync, []message{data("1\ta\n"), flushMessage, done}, sync),
		"extended bad data":  slices.Concat(extended(copyIn), sync, []message{data("one\ta\n"), done}, sync),
		"simple out":         {query("copy orders to stdout")},
		"extended out":       append(extended("copy (select * from orders) to stdout"), syncMessage),
		"only the word":      append(extended("select 'copy'"), syncMessage),
	} {
		t.Run(name, func(t *testing.T) {
			transcript := func(url string) string {
				s.db.Run(t, "truncate notes")
				w := hijack(t, url)
				w.send(append(script, query("select 'end', count(*) from notes"))...)
				return w.until("row[end", 1)
			}
			if got, want := transcript(s.DatabaseURL("coder", "db")), transcript(s.db.OwnerURL()); got != want {
				t.Errorf("replies\n\t%s\nwant\n\t%s", got, want)
			}
		})
	}
	_, err := s.connect("reader").CopyFrom(t.Context(), strings.NewReader("1\ta\n"), copyIn)
	wantCode(t, err, "42501")
}

func TestLargeValuesStream(t *testing.T) {
	const size = 48 << 20
	w := openShop(t).wire("reader")
	encoded, err := bind("", "", strings.Repeat("x", size)).Encode(nil)
	if err != nil {
		t.Fatal(err)
	}
	w.send(parse("", "select $1::text"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if _, err := w.conn.Write(encoded); err != nil {
		t.Fatal(err)
	}
	w.send(execute(""), syncMessage, &pgproto3.Terminate{})
	received, err := io.Copy(io.Discard, w.conn)
	runtime.ReadMemStats(&after)
	if err != nil || received < size {
		t.Fatalf("received %d bytes, %v", received, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/3 {
		t.Errorf("%d bytes were allocated to carry %d each way", allocated, size)
	}
}

func TestNotificationsAndNotices(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	w := s.wire("coder")
	w.expect("LISTEN ready:I", query("listen jobs"))
	s.db.Run(t, "notify jobs")
	w.expect("NotificationResponse")
	w.expect("NoticeResponse COMMIT ready:I", query("commit"))
	s.wire("reader").expect("ERROR:42501 ready:I", query("listen jobs"))
}

func (s shop) awaitSleepers(want string) {
	s.t.Helper()
	direct := pgtest.Connect(s.t, s.db.OwnerURL())
	gatewaytest.Eventually(s.t, want+" sleeping queries", func() bool {
		return pgtest.Value(s.t, direct, "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()") == want
	})
}

const sleepRule = "allow \"sleep\" {\n endpoints = [endpoint.db]\n verbs = [\"call\"]\n agents = [agent.coder]\n}\n"

func TestCancelReachesOnlyItsOwnQuery(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+sleepRule)
	for _, version := range []string{"3.0", "3.2"} {
		conn := pgtest.Connect(t, s.DatabaseURL("coder", "db")+"&max_protocol_version="+version)
		done := inBackground(func() error { return run(t.Context(), conn, "select pg_sleep(60)") })
		s.awaitSleepers("1")

		stranger := dial(t, s.Settings.Postgres)
		stranger.expect("closed", &pgproto3.CancelRequest{ProcessID: conn.PID(), SecretKey: bytes.Repeat([]byte{1}, len(conn.SecretKey()))})
		s.awaitSleepers("1")

		if err := conn.CancelRequest(t.Context()); err != nil {
			t.Fatal(err)
		}
		wantCode(t, <-done, "57014")
		wantValue(t, conn, "select pg_backend_pid()", fmt.Sprint(conn.PID()))
	}
}

func TestFastPathCallNeedsARule(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+sleepRule)
	const int4plus = 177
	call := &pgproto3.FunctionCall{Function: int4plus, Arguments: [][]byte{[]byte("1"), []byte("2")}}
	s.wire("reader").expect("ERROR:42501 ready:I", call)
	s.wire("coder").expect("FunctionCallResponse ready:I", call)
}

func TestBadStatementsLeaveTheSessionUsable(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	conn := s.connect("coder")
	for name, tt := range map[string]struct{ text, code string }{
		"syntax":    {"selec 1", "42601"},
		"deep":      {"select 1" + strings.Repeat("+1", 30000), "54001"},
		"nested":    {"select " + strings.Repeat("(select ", 30000) + "1" + strings.Repeat(")", 30000), "54001"},
		"oversized": {"select '" + strings.Repeat("x", sql.MaxStatementBytes+20000) + "'", "54000"},
		"not UTF-8": {"select '\xff'", "22021"},
	} {
		t.Run(name, func(t *testing.T) {
			wantCode(t, run(t.Context(), conn, tt.text), tt.code)
			wantCode(t, conn.ExecParams(t.Context(), tt.text, nil, nil, nil, nil).Read().Err, tt.code)
			wantValue(t, conn, "select 1", "1")
		})
	}
	if reply := wantCode(t, run(t.Context(), conn, "select 1 frum x y"), "42601"); reply.Position != 15 {
		t.Errorf("the error points at %d, want 15", reply.Position)
	}
}

func TestMalformedFramesEndOnlyTheirSession(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	bystander := s.connect("reader")
	for name, frame := range map[string]string{
		"unknown type":       "?\x00\x00\x00\x04",
		"length too small":   "Q\x00\x00\x00\x03",
		"length too large":   "Q\xff\xff\xff\xff",
		"no terminator":      "Q\x00\x00\x00\x08sele",
		"text after a NUL":   "Q\x00\x00\x00\x20select 1\x00delete from orders\x00",
		"short parse":        "P\x00\x00\x00\x06\x00\x00",
		"empty bind":         "B\x00\x00\x00\x04",
		"empty describe":     "D\x00\x00\x00\x04",
		"short execute":      "E\x00\x00\x00\x05\x00",
		"huge execute":       "E\x10\x00\x00\x00",
		"sync with a body":   "S\x00\x00\x00\x05x",
		"short call":         "F\x00\x00\x00\x05x",
		"password after all": "p\x00\x00\x00\x05\x00",
	} {
		t.Run(name, func(t *testing.T) {
			w := hijack(t, s.DatabaseURL("coder", "db"))
			if _, err := io.WriteString(w.conn, frame); err != nil {
				t.Fatal(err)
			}
			w.expect("FATAL:08P01 closed")
			wantValue(t, bystander, "select count(*) from orders", "5")
		})
	}
}

func TestSingleByteEncodingIsReadAsTheServerReadsIt(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+"deny \"salaries\" {\n endpoints = [endpoint.db]\n targets = [\"public.löhne\"]\n}")
	s.db.Run(t, "create table löhne (id int); create table größen as select 'ä' as name")
	conn := pgtest.Connect(t, s.DatabaseURL("reader", "db")+"&client_encoding=LATIN1")
	wantValue(t, conn, "select name from gr\xf6\xdfen", "\xe4")
	if reply := wantCode(t, run(t.Context(), conn, "select * from l\xf6hne"), "42501"); !strings.Contains(reply.Message, "l\xf6hne") {
		t.Errorf("message = %q", reply.Message)
	}
	_, err := pgconn.Connect(t.Context(), s.DatabaseURL("reader", "db")+"&client_encoding=SJIS")
	wantCode(t, err, "0A000")
}

func TestSessionEndsIfCalledCodeChangesHowSQLIsRead(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+sleepRule)
	s.db.Run(t, "create function loosen() returns text language sql as $$select set_config('standard_conforming_strings', 'off', false)$$")
	w := s.wire("coder")
	w.send(query("select loosen()"))
	if got := w.until("closed", 1); !strings.HasSuffix(got, "FATAL:42501 closed") || strings.Contains(got, "ready") {
		t.Errorf("replies: %s", got)
	}
}
