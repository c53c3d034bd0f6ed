package postgres_test

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func openStore(t *testing.T, rules string) shop {
	t.Helper()
	db := pgtest.New(t, storeSchema)
	endpoint := gatewaytest.PostgresEndpoint(t, db, db.Address(), "")
	return shop{gatewaytest.Start(t, endpoint+rules), t, db, endpoint}
}

const untouched = "select count(*) from parts where n = 0"

func TestMaxRowsSaysWhatHappened(t *testing.T) {
	t.Parallel()
	s := openStore(t, storeRules)
	conn := s.connect("coder")
	reply := wantCode(t, run(t.Context(), conn, "delete from parents where id <= 2"), "42501")
	if want := `wirelatch denied this (rule "small"): it changed 8 rows, more than max_rows = 6, and was rolled back`; reply.Message != want {
		t.Errorf("message = %q, want %q", reply.Message, want)
	}
	mustRun(t, conn, "delete from parents where id = 1; update parts set n = 1 where id <= 6")
	gatewaytest.Eventually(t, "both outcomes are recorded", func() bool {
		log := s.AuditText()
		return strings.Contains(log, `"rolled_back":8`) && strings.Contains(log, `"changed":10`)
	})
	if reply := wantCode(t, run(t.Context(), conn, "select 1; update parts set n = nope"), "42703"); reply.Position != 32 {
		t.Errorf("position = %d, want 32", reply.Position)
	}
}

func TestCountsInALargeCatalogLeaveOutEarlierWrites(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t, storeSchema, manyRelations)
	g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, db, db.Address(), "")+`
agent "coder" {}
allow "free" {
  endpoints = [endpoint.db]
  verbs     = ["select", "insert"]
}
allow "small" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
  max_rows  = 6
}`)
	conn := pgtest.Connect(t, g.DatabaseURL("coder", "db"))
	const six, eight = "update watched set n = 1 where id <= 3", "update watched set n = 1 where id <= 4" // with the trigger's rows in log
	for range 3 {
		mustRun(t, conn, "update parts set n = 1 where id = 1")
		mustRun(t, conn, "insert into log (n) select generate_series(1, 50)")
		mustRun(t, conn, six)
		mustRun(t, conn, "update parts set n = 1 where id = 1")
		mustRun(t, conn, six)
		wantCode(t, run(t.Context(), conn, eight), "42501")
		wantCode(t, run(t.Context(), conn, "update parents set n = 1 / (5 - id)"), "22012")
		mustRun(t, conn, "update parents set n = 1 where id <= 6")
	}
}

func TestCountingCannotBeDodged(t *testing.T) {
	t.Parallel()
	s := openStore(t, storeRules)
	s.db.Run(t, `create procedure wipe() language plpgsql as 'begin update parts set n = 1; commit; end';
		create function empty() returns void language sql as 'truncate parts';
		create function sly() returns int stable language plpgsql as 'begin return bump(12); end';
		select lo_create(0) from generate_series(1, 7);
		create table secured (id int); alter table secured enable row level security; alter table secured force row level security;
		create schema evil; create view evil.pg_class as select * from pg_class where false;
		create function evil.never(oid, oid) returns bool language sql as 'select false';
		create operator evil.> (leftarg = oid, rightarg = oid, function = evil.never)`)
	mustRun(t, pgtest.Connect(t, s.db.SuperuserURL()), `grant set on parameter track_counts to `+pgtest.User+`;
		create foreign data wrapper nowhere; create server nowhere foreign data wrapper nowhere; create foreign table far (id int) server nowhere`)
	const all = "update parts set n = 1"
	for _, steps := range [][]string{
		{"set track_counts = off", all},
		{all + " where set_config('track_counts', 'off', true) <> ''"},
		{"set search_path = evil, pg_catalog, public", all},
		{"update parts set n = 0 where id = 1", "deallocate all", all},
		{"call wipe()"},
		{"do 'begin " + all + "; commit; end'"},
		{"declare c cursor with hold for select bump(12)"},
		{"create function later() returns void begin atomic " + all + "; end"},
		{"alter table parts rename to others"},
		{"alter table parts alter n type bigint using 1"},
		{"drop table parts"},
		{"create table kept as with gone as (delete from parts returning id) select * from gone"},
		{"select empty()"},
		{"create table kept as select empty()::text"},
		{"create table later (n int default bump(12))"},
		{"drop owned by current_user"},
		{"select lo_unlink(oid) from pg_largeobject_metadata"},
		{"begin isolation level repeatable read", "truncate log"},
		{"truncate secured"},
		{"delete from far"},
	} {
		conn := s.connect("coder")
		for _, step := range steps[:len(steps)-1] {
			mustRun(t, conn, step)
		}
		if err := run(t.Context(), conn, steps[len(steps)-1]); err == nil || !strings.Contains(err.Error(), "wirelatch") || !strings.Contains(err.Error(), "42501") {
			t.Errorf("%q: %v, want a refusal", steps, err)
		}
		mustRun(t, conn, "commit")
		s.wantStored(untouched, "12")
	}

	t.Run("by replacing the gateway's statement", func(t *testing.T) {
		conn := s.connect("coder")
		mustRun(t, conn, "update parts set n = 0 where id = 1")
		name := pgtest.Value(t, conn, "select quote_ident(name) from pg_prepared_statements")
		mustRun(t, conn, "deallocate "+name+"; prepare "+name+" as select 'on', null")
		wantCode(t, run(t.Context(), conn, all), "42501")
	})
	t.Run("while it is planned", func(t *testing.T) {
		w := s.wire("coder")
		w.expect("ParseComplete BindComplete ERROR:42501 ready:I", parse("", "select from parents where id = sly()"), bind("", ""), syncMessage)
		w.expect("ParseComplete BindComplete row[1] SELECT_1 ready:I", append(extended("select bump(0)"), syncMessage)...)
	})
	t.Run("in a table that the snapshot hides", func(t *testing.T) {
		conn := s.connect("coder")
		mustRun(t, conn, "begin isolation level repeatable read; select 1")
		s.db.Run(t, "create table newer (id int)")
		mustRun(t, conn, "insert into newer select generate_series(1, 6)")
		wantCode(t, run(t.Context(), conn, "insert into newer select generate_series(1, 7)"), "42501")
	})
	t.Run("by running its portal another way", func(t *testing.T) {
		w := s.wire("coder")
		w.expect("BEGIN ready:T ParseComplete BindComplete ParseComplete BindComplete ready:T SAVEPOINT ready:T", query("begin"),
			parse("", all+" returning id"), bind("p", ""), parse("", "fetch all from p"), bind("q", ""), syncMessage, query("savepoint s"))
		for _, attempt := range [][]message{
			{query("fetch all from p")}, {query("move all in q")}, {query("select cursor_to_xml('p', 99, false, false, '')")}, {execute("q"), syncMessage},
			{parse("", "select nope"), &pgproto3.Close{ObjectType: 'P', Name: "p"}, syncMessage, query("rollback to s"), execute("p"), syncMessage},
		} {
			w.send(append(attempt, query("rollback to s; select 'end'"))...)
			if replies := w.until("row[end]", 1) + w.until("ready", 1); !strings.Contains(replies, "ERROR:42501") {
				t.Errorf("replies = %s, want a refusal", replies)
			}
		}
		w.expect("COMMIT ready:I", query("commit"))
	})
	s.wantStored(untouched, "12")
}

func TestLimitedQueryAnswersLikeAnyOther(t *testing.T) {
	t.Parallel()
	s := openStore(t, storeRules)
	limited, direct := s.wire("coder"), hijack(t, s.db.OwnerURL())
	for _, messages := range [][]message{
		{query("update parts set n = 0 where id = 1 returning id; show datestyle;")},
		{query("update parts set n = 0 where id = 1; select 1 / 0; select 2")},
		{query("insert into friends values (50, 50)")}, // fails at its commit
		{query("begin; insert into friends values (50, 50); insert into parents values (50); rollback")},
		{query("copy log from stdin"), &pgproto3.CopyData{Data: []byte("bad\n")}}, // and sends no more
		{query("copy log from stdin"), &pgproto3.CopyFail{}},
		{query("begin; update late set n = 1 where id = 1; insert into friends values (50, 50); insert into parents values (50); rollback")},
		append(extended("delete from log; delete from log"), syncMessage),
		{query("begin; update parts set n = 0 where id = -1")},
		{&pgproto3.Describe{ObjectType: 'P'}, syncMessage}, // it has left no portal
		{&pgproto3.Describe{ObjectType: 'S'}, syncMessage}, // and no statement
		{query("rollback; begin")},
		{parse("", ""), execute("absent"), syncMessage},
		{query("update parts set n = 0 where id = -1")}, // fails before its first step
		{&pgproto3.Describe{ObjectType: 'S'}, syncMessage},
	} {
		limited.send(messages...)
		got := limited.until("ready", 1)
		direct.send(messages...)
		if want := direct.until("ready", 1); got != want {
			t.Errorf("%+v: replies = %s, want %s", messages[0], got, want)
		}
	}
}

// countTurns relays to the server, and counts the times that the gateway has had to wait for it.
func countTurns(t *testing.T, upstream string) (address string, turns *atomic.Int64) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	turns = new(atomic.Int64)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayTurns(t, client, upstream, turns)
		}
	}()
	return listener.Addr().String(), turns
}

// relayTurns counts writes: the gateway makes one each time that it is about to wait.
func relayTurns(t *testing.T, client net.Conn, upstream string, turns *atomic.Int64) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", upstream)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	buffer := make([]byte, 1<<16)
	for catalog := false; ; {
		n, err := client.Read(buffer)
		if catalog = catalog || bytes.Contains(buffer[:n], []byte("wirelatch catalog")); !catalog && n > 0 {
			turns.Add(1)
		}
		if _, failed := server.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}

func TestMaxRowsCostsOneRoundTrip(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t, storeSchema)
	address, turns := countTurns(t, db.Address())
	g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, db, address, `sslmode = "disable"`)+storeRules+`
agent "reader" {}
allow "few" {
  endpoints       = [endpoint.db]
  agents          = [agent.reader]
  verbs           = ["select"]
  max_result_rows = 3
}`)
	w, reader := hijack(t, g.DatabaseURL("coder", "db")), hijack(t, g.DatabaseURL("reader", "db"))
	const write, read = "update parts set n = 1 where id = 1", "select n from parts where id = 1"
	for _, tt := range []struct {
		messages []message
		want     int64
	}{
		{[]message{query(write)}, 2},
		{append(extended(write), syncMessage), 2},
		{[]message{query("begin; " + write + "; " + read + "; commit")}, 2},
		{[]message{query("truncate log")}, 2},
		{append(extended("select bump(1)"), syncMessage), 2},
		{[]message{query(read)}, 1},
		{append(extended(read), syncMessage), 1},
	} {
		before := turns.Load()
		w.send(tt.messages...)
		if replies := w.until("ready", 1); strings.Contains(replies, "ERROR") || turns.Load()-before != tt.want {
			t.Errorf("%+v took %d round trips, want %d; replies: %s", tt.messages[0], turns.Load()-before, tt.want, replies)
		}
	}
	const lone = "select id from parts where id = 1"
	before := turns.Load()
	reader.expect("RowDescription row[1] SELECT_1 ready:I", query(lone))
	reader.expect("ParseComplete BindComplete row[1] SELECT_1 ready:I", append(extended(lone), syncMessage)...)
	if took := turns.Load() - before; took != 2 {
		t.Errorf("two reads under max_result_rows took %d round trips", took)
	}
}

func TestMaxResultRows(t *testing.T) {
	t.Parallel()
	s := openStore(t, `
agent "coder" {}
allow "read" {
  endpoints       = [endpoint.db]
  verbs           = ["select", "update"]
  max_result_rows = 3
}`)
	w := s.wire("coder")
	const three, four = "select id from parts where id <= 3", "select id from parts where id <= 4"
	suspended := func(text string) []message {
		two := &pgproto3.Execute{Portal: "p", MaxRows: 2}
		return []message{parse("", text), bind("p", ""), two, two, two, syncMessage}
	}
	queries := func(texts ...string) (messages []message) {
		for _, text := range texts {
			messages = append(messages, query(text))
		}
		return messages
	}
	for _, tt := range []struct {
		messages []message
		rows     int // sent, with a COPY's header or trailer
		refused  bool
	}{
		{queries(three), 3, false},
		{queries(three + ";" + three), 6, false},
		{queries(four), 3, true},
		{queries(four + "; update parts set n = 1; commit"), 3, true},
		{queries("begin", "update parts set n = 1", four), 3, true},
		{queries("update parts set n = 1 returning id"), 3, true},
		{queries("select generate_series(1, 1e12::int8) from parts"), 3, true},
		{queries("select oid from pg_type limit 5"), 5, false},
		{slices.Concat(extended(four), extended("update parts set n = 1"), []message{syncMessage}), 3, true},
		{append(extended(three), syncMessage), 3, false},
		{append(extended(four), syncMessage), 3, true},
		{append(extended("select generate_series(1, 1e12::int8) from parts"), syncMessage), 3, true},
		{slices.Concat(extended("update parts set n = 1"), extended(four), []message{syncMessage}), 3, true},
		{slices.Concat(extended("update parts set n = 1"), queries(four)), 3, true},
		{slices.Concat(queries("begin", "update parts set n = 1"), extended(four), []message{syncMessage}), 3, true},
		{suspended(three), 3, false},
		{suspended(four), 3, true},
		{queries("copy (" + three + ") to stdout (format csv, header)"), 4, false},
		{queries("copy (" + three + ") to stdout (format binary)"), 4, false},
		{queries("copy (" + four + ") to stdout (header false)"), 3, true},
		{queries("copy parents to stdout (format binary)"), 3, true},
		{queries("begin", "declare c cursor for "+three, "fetch 2 c", "fetch all c"), 3, false},
		{queries("begin", "declare c cursor for "+four, "fetch 2 c", "fetch 2 c"), 3, true},
		{queries("begin; declare c cursor for "+four+"; close c", "declare c cursor for select generate_series(1, 5); fetch all c"), 5, false},
		{append(queries("begin", "declare c cursor for "+four), execute("c"), syncMessage), 3, true},
		{slices.Concat(queries("begin", "declare c cursor for "+four), suspended("fetch all c")), 3, true},
		{queries("declare h cursor with hold for "+four, "declare h cursor with hold for select 1", "fetch all h"), 3, true},
		{queries("prepare r as "+four, "execute r"), 3, true},
	} {
		w.send(append(tt.messages, query("commit"), query("select 'end'"))...)
		replies := w.until("row[end]", 1) + w.until("ready", 1)
		rows := strings.Count(replies, "row[") + strings.Count(replies, "CopyData") - 1
		if rows != tt.rows || strings.Contains(replies, "ERROR:42501") != tt.refused || strings.Contains(replies, "57014") || (!tt.refused && strings.Contains(replies, "ERROR")) {
			t.Errorf("%+v: replies = %s, want %d rows, refused: %v", tt.messages[0], replies, tt.rows, tt.refused)
		}
	}
	s.wantStored(untouched, "12")
}
