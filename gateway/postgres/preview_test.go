package postgres_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func heldStoreRules(attributes string) string {
	return `
agent "coder" {}
allow "read" {
  endpoints = [endpoint.db]
  verbs     = ["select", "call", "create"]
}
allow "scratch" {
  endpoints = [endpoint.db]
  verbs     = ["insert"]
  targets   = ["pg_temp.*", "public.log*"]
}
hold "changes" {
  endpoints = [endpoint.db]
  verbs     = ["insert", "update", "delete", "truncate", "alter", "drop"]
  except    = ["pg_temp.*", "public.log*"]
  ` + attributes + `
}
`
}

// held sends text, and returns its hold and the way to its result.
func (s shop) held(conn *pgconn.PgConn, text string) (approvals.Hold, <-chan error) {
	s.t.Helper()
	done := inBackground(func() error { return run(s.t.Context(), conn, text) })
	return s.AwaitHold(), done
}

// previewOf has a statement held and denied.
func (s shop) previewOf(conn *pgconn.PgConn, text string) string {
	s.t.Helper()
	hold, done := s.held(conn, text)
	s.Settle(hold, false, "")
	wantCode(s.t, <-done, "42501")
	return hold.Preview.String()
}

func TestPreviews(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules(""))
	s.db.Run(t, `
		create table tree (id int primary key, up int references tree on delete cascade on update cascade);
		insert into tree select i, nullif(i - 1, 0) from generate_series(1, 5) i;
		create table hidden (id int); alter table hidden enable row level security; alter table hidden force row level security;
		create function loud() returns int immutable language plpgsql as $$begin raise 'it ran'; end$$;
		create policy loud on hidden using (loud() = 1);
		analyze parts`)
	conn := s.connect("coder")
	mustRun(t, conn, "prepare wipe as delete from parts")
	for _, tt := range []struct{ text, want string }{
		{"update parts set n = 1 where id <= 3", "Changes 3 rows\nupdate public.parts: 3 rows\nIt is rolled back if it changes more than 8 rows."},
		{"delete from parents where id <= 2", "Changes 8 rows, 6 of them by cascade\ndelete public.parents: 2 rows\n" +
			"delete public.children: 4 rows, by cascade\nupdate public.friends: 2 rows, by cascade"},
		{"delete from tree where id in (2, 3)", "Changes 4 rows, 2 of them by cascade"},
		{"update tree set id = 9 where id = 2", "Changes 2 rows, 1 of them by cascade"},
		{"with few as (select 2 as most) delete from only watched w using few, parts where w.id <= most returning w.id -- where", "Changes 2 rows"},
		{"update parts as p set n = (select 1 where true), id = (p.n is distinct from 1)::int from children c where c.parent = p.id;", "Changes 3 rows"},
		{"insert into parts (id) (select id from parents where id > 8) on conflict do nothing", "Changes 4 rows"},
		{"insert into parts values (1, default), (2, 2)", "Changes 2 rows"},
		{"update parts set n = loud()", "Changes 12 rows"},
		{"begin; update parts set n = 1; delete from late where id = 1; commit", "Changes 13 rows"},
		{"delete from parts where 1 / (id - 5) = 7 or true", "Changes 12 rows"},
		{"delete from parts where 1 / (id - 5) = 7", "the planner's estimate, not a count"},
		{"delete from parts where id = loud()", "Rows not counted: counting would have to run a function or a write\nNothing limits"},
		{"delete from hidden", "Rows not counted: row security"},
		{"with gone as (delete from parts) select 1", "About 12 rows: the planner's estimate, not a count\ndelete \"parts\": about 12 rows"},
		{"with gone as (delete from parts returning id) insert into late select id from gone", "About 24 rows"},
		{"merge into parts using (values (1)) v on true when matched then delete", "About 12 rows"},
		{"with gone as (delete from parts where id = loud()) select 1", "Rows not counted: only a plain"},
		{"execute wipe", "About 12 rows"},
		{"copy parts from stdin", "Rows not counted: only a plain"},
		{"truncate parts", "Takes the lock ACCESS EXCLUSIVE, which blocks reads and writes\npublic.parts: 16 kB, about 12 rows"},
	} {
		if got := s.previewOf(conn, tt.text); !strings.Contains(got, tt.want) {
			t.Errorf("%s: preview is\n%s\nwant\n%s", tt.text, got, tt.want)
		}
	}
	s.wantStored(untouched, "12")

	owner := pgtest.Connect(t, s.db.OwnerURL())
	for _, text := range []string{
		"alter table watched add column x int", "create index on watched (n)", "alter table watched alter n set statistics 10",
		"alter table watched add foreign key (n) references parents not valid", "alter table watched disable trigger note",
		"alter table watched set (fillfactor = 90)", "comment on table watched is ''",
	} {
		mustRun(t, owner, "begin; "+text)
		taken := pgtest.Value(t, owner, `select upper(trim(regexp_replace(replace(mode, 'Lock', ''), '([A-Z])', ' \1', 'g'))) from pg_locks
			where relation = 'watched'::regclass and pid = pg_backend_pid() and mode not in ('AccessShareLock', 'RowShareLock')`)
		mustRun(t, owner, "rollback")
		if got := s.previewOf(conn, text); !strings.HasPrefix(got, "Takes the lock "+taken+",") || !strings.Contains(got, "public.watched: ") {
			t.Errorf("%s takes %s, but its preview is\n%s", text, taken, got)
		}
	}
}

func TestSlowPreviewFallsBackToAnEstimate(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules(""))
	if got := s.previewOf(s.connect("coder"), "delete from parts where pg_sleep(60)::text = ''"); !strings.Contains(got, "the planner's estimate") {
		t.Errorf("preview is\n%s", got)
	}
}

func TestPreviewLeavesNoTraceInTheTransaction(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t, storeSchema)
	endpoint := gatewaytest.PostgresEndpoint(t, db, startPooler(t, db.Server, ""), "")
	s := shop{gatewaytest.Start(t, endpoint+heldStoreRules("")), t, db, endpoint}
	w := s.wire("coder")
	const write = "update parts set n = $1 where id in (select id from mine) and id < $2"
	w.send(slices.Concat(extended("begin"), extended("create temp table mine as select generate_series(1, 4) as id"), extended(write, "7", "4"),
		extended("select current_setting('transaction_read_only'), current_setting('statement_timeout')"), extended("commit"), []message{syncMessage})...)
	hold := s.AwaitHold()
	if hold.Preview.Summary != "Changes 3 rows" {
		t.Errorf("preview is\n%s", hold.Preview)
	}
	s.wantStored("select count(*) from pg_locks where relation = 'parts'::regclass and database = (select oid from pg_database where datname = current_database())", "0")
	s.Settle(hold, true, "")
	const both = "ParseComplete BindComplete "
	w.expect(both + "BEGIN " + both + "SELECT_4 NoticeResponse " + both + "UPDATE_3 " + both)
	if got := w.until("ready", 1); got != "row[off 15min] SELECT_1 "+both+"COMMIT ready:I" {
		t.Errorf("replies = %s", got)
	}
	s.wantStored(untouched, "9")
}

func TestApprovalBindsTheCount(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules("max_rows = 20"))
	conn, err := pgx.Connect(t.Context(), s.DatabaseURL("coder", "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	approveAfter := func(meanwhile, summary string) (approvals.Hold, error) {
		t.Helper()
		done := inBackground(func() error {
			_, err := conn.Exec(t.Context(), "update parts set n = n + $1 where id > $2", 1, 10)
			return err
		})
		hold := s.AwaitHold()
		if hold.Preview.Summary != summary {
			t.Errorf("preview is\n%s\nwant %s", hold.Preview, summary)
		}
		s.db.Run(t, meanwhile)
		s.Settle(hold, true, "")
		return hold, <-done
	}
	hold, err := approveAfter("insert into parts select generate_series(21, 26)", "Changes 2 rows")
	if reply := wantCode(t, err, "42501"); !strings.HasSuffix(reply.Message, "it changed 8 rows, more than the approval allows, and was rolled back") {
		t.Errorf("message = %q", reply.Message)
	}
	s.wantStored(untouched, "18")
	gatewaytest.Eventually(t, "the approver is told", func() bool {
		now, err := s.Holds.Get(t.Context(), hold.ID)
		return err == nil && strings.Contains(now.Summary(), "it changed 8 rows, more than the approval allows, and was rolled back (the limit was 7)")
	})
	if _, err := approveAfter("insert into parts select generate_series(31, 35)", "Changes 8 rows"); err != nil {
		t.Errorf("within the margin: %v", err)
	}
	s.wantStored(untouched, "10")
	_, err = approveAfter("insert into parts select generate_series(41, 50)", "Changes 13 rows")
	if reply := wantCode(t, err, "42501"); !strings.Contains(reply.Message, "max_rows = 20") {
		t.Errorf("message = %q", reply.Message)
	}
}

func TestApprovalLeavesRoomForTriggers(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules(""))
	conn := s.connect("coder")
	for _, tt := range []struct {
		meanwhile string
		runs      bool
	}{
		{"select", true},
		{"insert into watched select generate_series(21, 26)", false}, // the room is not for its own rows
		{"create or replace function note() returns trigger language plpgsql as 'begin insert into log (n) values (1), (2), (3); return null; end'", false},
	} {
		hold, done := s.held(conn, "update watched set n = n + 1")
		if !strings.Contains(hold.Preview.Text, "Its triggers may also change up to") && tt.runs {
			t.Errorf("preview is\n%s", hold.Preview)
		}
		s.db.Run(t, tt.meanwhile)
		s.Settle(hold, true, "")
		if err := <-done; (err == nil) != tt.runs {
			t.Errorf("after %s: %v", tt.meanwhile, err)
		}
	}
}

func TestPreviewChecksNoDomainOfAParameter(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules(""))
	s.db.Run(t, `create function loud(int) returns bool language plpgsql as $$begin raise 'it ran'; end$$;
		create domain checked as int check (loud(value)); create table typed (n checked)`)
	w := s.wire("coder")
	for text, want := range map[string]string{
		"insert into typed select $1": "Rows not counted: counting would have to run a function", "update typed set n = $1": "Changes 0 rows",
		"with w as (update typed set n = $1) select": "Rows not counted: only a plain",
	} {
		w.send(parse("", text), &pgproto3.Describe{ObjectType: 'S'}, syncMessage)
		w.until("ready", 1)
		w.send(bind("", "", "1"), execute(""), syncMessage)
		hold := s.AwaitHold()
		if s.Settle(hold, false, ""); !strings.HasPrefix(hold.Preview.Summary, want) {
			t.Errorf("%s: preview is\n%s", text, hold.Preview)
		}
		w.until("ready", 1)
	}
}

func TestAboveRows(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules("above_rows = 3"))
	s.db.Run(t, "create sequence numbers")
	conn := s.connect("coder")
	mustRun(t, conn, "update parts set n = 1 where id <= 3")
	mustRun(t, conn, "with gone as (delete from parts where id = 1) select 1")
	for _, text := range []string{
		"update parts set n = 1 where id > 8", "delete from parents where id = 1", "truncate friends", "select setval('numbers', 1)",
		"update parts set n = 1 where id > 10; update parts set n = 1 where id in (5, 6)", "drop table friends",
	} {
		s.previewOf(conn, text)
	}

	s.wantStored(untouched, "9")

	// Nothing but the rollback can undo what came before in the same message.
	const twice = "update watched set n = 1 where id = 1; update watched set n = 1 where id = 2"
	if reply := wantCode(t, run(t.Context(), conn, twice), "42501"); !strings.Contains(reply.Hint, "will be held") {
		t.Errorf("hint = %q", reply.Hint)
	}
	if got := s.previewOf(conn, twice); !strings.HasPrefix(got, earlierTry) {
		t.Errorf("preview is\n%s", got)
	}
}

const earlierTry = "Changed 4 rows in an earlier try, which was rolled back"

func TestFirstTryIsUndoneAndHeld(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules("above_rows = 3"))
	w := s.wire("coder")
	const (
		write = "update watched set n = n + 1 where id <= 2 returning n" // and its trigger adds two rows
		mark  = "insert into log (n) values (9)"
		both  = "ParseComplete BindComplete "
	)
	for _, tt := range []struct {
		messages []message
		approve  bool
		want     string
	}{
		{[]message{query(write)}, true, "NoticeResponse RowDescription row[1] row[1] UPDATE_2 ready:I"},
		{[]message{query(write)}, false, "NoticeResponse ERROR:42501 ready:I"},
		{append(extended(write), syncMessage), true, both + "NoticeResponse row[2] row[2] UPDATE_2 ready:I"},
		{
			[]message{query("begin; " + mark), query(write + " -- again"), query("commit")}, true,
			"BEGIN INSERT_0_1 ready:T NoticeResponse RowDescription row[3] row[3] UPDATE_2 ready:T COMMIT ready:I",
		},
		{
			slices.Concat(extended("begin"), extended(mark), []message{parse("", write), bind("p", ""), execute("p")}, extended("commit"), []message{syncMessage}), true,
			both + "BEGIN " + both + "INSERT_0_1 " + both + "NoticeResponse row[4] row[4] UPDATE_2 " + both + "COMMIT ready:I",
		},
		{append(extended(write), syncMessage), false, both + "NoticeResponse ERROR:42501 ready:I"},
	} {
		w.send(tt.messages...)
		hold := s.AwaitHold()
		if hold.Preview.Summary != earlierTry {
			t.Errorf("preview is\n%s", hold.Preview)
		}
		before, _, _ := strings.Cut(tt.want, "NoticeResponse")
		w.expect(before + "NoticeResponse")
		s.Settle(hold, tt.approve, "")
		w.expect(tt.want[len(before+"NoticeResponse"):])
	}
	s.wantStored("select count(*) || ' ' || sum(n) from log", "10 18")

	// One that keeps within its cap leaves the transaction as it would have.
	w.expect("BEGIN ready:T RowDescription row[5] UPDATE_1 ready:T "+both+"UPDATE_1 ready:T COMMIT ready:I", slices.Concat(
		[]message{query("begin"), query("update watched set n = 5 where id = 9 returning n")},
		extended("update watched set n = 5 where id = $1", "10"), []message{syncMessage, query("commit")})...)
	s.wantStored("select count(*) from watched where n = 5", "2")
}

func TestGrantDoesNotBeatALimit(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules("max_rows = 3"))
	if _, err := s.Grant(t.Context(), access.Grant{Agent: "coder", Endpoint: "db", Verbs: []string{"update"}, By: "test"}, time.Hour); err != nil {
		t.Fatal(err)
	}
	conn := s.connect("coder")
	mustRun(t, conn, "update parts set n = 1 where id <= 3")
	wantCode(t, run(t.Context(), conn, "update parts set n = 1 where id > 8"), "42501")
	s.wantStored(untouched, "9")
}

func TestHeldReadsAreNotRunForAPreview(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules("")+`
hold "private" {
  endpoints = [endpoint.db]
  verbs     = ["select"]
  targets   = ["public.parents"]
}`)
	if got := s.previewOf(s.connect("coder"), "delete from parts where id in (select id from parents)"); !strings.Contains(got, "the planner's estimate") {
		t.Errorf("preview is\n%s", got)
	}
}
