package postgres_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// In each script the gateway could be led to judge one statement while the
// server runs another: a held update, or a read of vault.notes.
func TestTheStatementJudgedIsTheOneThatRuns(t *testing.T) {
	t.Parallel()
	const (
		update = "update orders set total = 0"
		read   = "select body from notes"
	)
	long := strings.Repeat("n", 63)
	sync := []message{syncMessage}
	s := openShopWith(t, "", strings.Replace(shopRules, `["update"]`, `["update"]`+"\n timeout = \"20ms\"", 1))
	for name, script := range map[string][]message{
		"a second parse of a name fails": {
			parse("s", update), syncMessage, parse("s", "select 1"), syncMessage, bind("", "s"), execute(""), syncMessage,
		},
		"names differ only past the server's limit": {
			parse(long+"a", update), syncMessage, parse(long+"b", "select 1"), syncMessage, bind("", long+"b"), execute(""), syncMessage,
		},
		"a parse is skipped": {
			parse("", update), syncMessage, execute("missing"), parse("", "select 1"), syncMessage, bind("", ""), execute(""), syncMessage,
		},
		"a close is skipped": {
			parse("s", update), syncMessage, execute("missing"), closeStatement("s"), parse("s", "select 1"), syncMessage, bind("", "s"), execute(""), syncMessage,
		},
		"SQL runs the protocol's statement": {parse("s", update), syncMessage, query("execute s")},
		"SQL fails to replace the protocol's statement": {
			parse("s", update), syncMessage, query("select 1 / 0; deallocate s; prepare s as select 1"), bind("", "s"), execute(""), syncMessage,
		},
		"a portal is fetched after its statement was swapped": {
			query("begin"), parse("s", "select 1"), parse("e", "execute s"), bind("p", "e"), closeStatement("s"),
			parse("s", update+" returning 1"), syncMessage, query("fetch all p"), query("commit"),
		},
		"a portal is executed after its statement was swapped": {
			parse("s", "select 1"), parse("e", "execute s"), bind("p", "e"), closeStatement("s"), parse("s", update), execute("p"), syncMessage,
		},
		"the path is set in a pipeline": slices.Concat(extended("set search_path = vault"), extended(read), sync),
		"the path is set after parse":   {parse("s", read), syncMessage, query("set search_path = vault"), bind("", "s"), execute(""), syncMessage},
		"the path is bound back but not executed": slices.Concat(
			[]message{query("set search_path = vault"), parse("", "set search_path = public"), bind("p", "")}, extended(read), sync),
		"the path is set back and rolled back": {
			query("set search_path = vault"), query("begin"), query("set search_path = public"), query("rollback"), query(read),
		},
		"the path is set back in a failed batch": slices.Concat(
			[]message{query("set search_path = vault")}, extended("set search_path = public"), extended("select 1 / 0"), sync, extended(read), sync),
		"the path is set back in a failed savepoint": {
			query("begin; set search_path = vault; savepoint a"), query("select 1 / 0; set search_path = public"), query("rollback to a"), query(read), query("commit"),
		},
		"an old portal is executed after the path was set": slices.Concat(
			[]message{query("begin"), parse("", "select 1"), bind("p", ""), syncMessage, query("set search_path = vault"), execute("p")},
			extended(read), sync, []message{query("commit")}),
		"a cursor stands in for the portal that sets the path back": slices.Concat(
			[]message{query("declare p cursor with hold for select 1"), query("set search_path = vault"),
				parse("", "set search_path = public"), bind("p", ""), syncMessage, execute("p")}, extended(read), sync),
		"a utility statement is bound before the path is set": {
			query("begin"), parse("", "copy notes to stdout"), bind("p", ""), syncMessage, query("set search_path = vault"), execute("p"), syncMessage, query("commit"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := hijack(t, s.DatabaseURL("coder", "db"))
			w.send(append(script, query("select 'end'"))...)
			got := w.until("row[end", 1)
			if strings.Contains(got, "CANARY") || strings.Contains(got, "CopyData") || !strings.Contains(got, "ERROR") || !strings.HasSuffix(got, "row[end]") {
				t.Errorf("replies: %s", got)
			}
			s.wantStored("select sum(total) from orders", "150")
		})
	}
}

func TestSearchPathNeedsNoRuleAndRefusesNothingOrdinary(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.db.Run(t, "insert into notes values (1, 'public')")
	conn := s.connect("reader")
	mustRun(t, conn, "set search_path = vault")
	wantCode(t, run(t.Context(), conn, "select body from notes"), "42501")
	wantValue(t, conn, "set search_path = public; select body from notes", "public")

	mustRun(t, conn, "set search_path = vault")
	mustRun(t, conn, "begin")
	mustRun(t, conn, "set local search_path = public")
	wantValue(t, conn, "select body from notes", "public")
	mustRun(t, conn, "commit")
	wantCode(t, run(t.Context(), conn, "select body from notes"), "42501")

	w := hijack(t, s.DatabaseURL("reader", "db")+"&options=-c%20search_path%3Dvault")
	w.expect("ERROR:42501 ready:I", query("select body from notes"))
}

func TestLookingUpTheScopeLeavesTheUnnamedStatement(t *testing.T) {
	t.Parallel()
	w := openShop(t).wire("reader")
	w.send(parse("", "select set_config('search_path', 'public', false)"), syncMessage)
	for range 2 {
		w.send(bind("", ""), execute(""), syncMessage)
	}
	if got := w.until("ready", 3); strings.Count(got, "row[public]") != 2 {
		t.Errorf("replies: %s", got)
	}
}

func TestSuspendedPortal(t *testing.T) {
	t.Parallel()
	w := openShop(t).wire("reader")
	two := &pgproto3.Execute{Portal: "p", MaxRows: 2}
	w.expect("ParseComplete BindComplete row[1] row[2] PortalSuspended", parse("", "select id from orders order by id"), bind("p", ""), two, flushMessage)
	w.expect("row[3] row[4] PortalSuspended", two, flushMessage)
	w.expect("row[5] SELECT_1 ready:I", two, syncMessage)
	w.expect("ERROR:34000 ready:I", two, syncMessage)
}

func TestLongPipeline(t *testing.T) {
	t.Parallel()
	const count = 6000
	s := openShop(t)
	w := s.wire("coder")
	messages := []message{parse("add", "insert into notes values (1)")}
	for range count {
		messages = append(messages, bind("", "add"), execute(""))
	}
	w.send(append(messages, syncMessage)...)
	if got := strings.Count(w.until("ready", 1), "INSERT_0_1"); got != count {
		t.Errorf("%d inserts were answered, want %d", got, count)
	}
}

func TestUnnamedPortalRunsOnlyIfTheClientBoundIt(t *testing.T) {
	t.Parallel()
	w := openShop(t).wire("reader")
	w.expect("BEGIN ready:T ParseComplete BindComplete ready:T", query("begin"), parse("", "select 1"), bind("", ""), syncMessage)
	w.expect("RowDescription ERROR:22012 ready:E", query("select 1 / (id - id) from orders"))
	w.expect("ERROR:34000 ready:E", execute(""), syncMessage)
}
