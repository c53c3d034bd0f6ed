package postgres_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const (
	heldUpdate = "update orders set total = 0 where id = 1"
	firstTotal = "select total from orders where id = 1"
)

func TestPsqlIsToldOfItsHold(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	cmd := psql(t, s.DatabaseURL("coder", "db"), "-c", heldUpdate)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	done := inBackground(cmd.Run)
	hold := s.AwaitHold()
	s.wantStored(firstTotal, "10")
	s.Settle(hold, true, "")
	if err := <-done; err != nil || !strings.Contains(output.String(), "NOTICE:  wirelatch is waiting") ||
		!strings.Contains(output.String(), hold.ID) || !strings.HasSuffix(output.String(), "UPDATE 1\n") {
		t.Errorf("psql: %v\n%s", err, &output)
	}
	s.wantStored(firstTotal, "0")
}

func TestCardShowsParametersAndTransaction(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	conn, err := pgx.Connect(t.Context(), s.DatabaseURL("coder", "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	long := strings.Repeat("x", 2<<20)
	done := inBackground(func() error {
		return pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), "update notes set body = $1 where id = $2 or body = $3 or body = $4", "it's", 42, nil, long)
			return err
		})
	})
	hold := s.AwaitHold()
	if want := []string{"'it''s'", "'42'", "NULL", "'" + long + "'"}; !slices.Equal(hold.Params, want) {
		t.Errorf("params = %.40q, want %.40q", hold.Params, want)
	}
	if !hold.InTransaction || hold.Expires.Sub(hold.Created) > approvals.MaxWaitInTransaction {
		t.Errorf("in a transaction: %v, for %v", hold.InTransaction, hold.Expires.Sub(hold.Created))
	}
	s.Settle(hold, false, "use the archive job")
	if reply := wantCode(t, <-done, "42501"); !strings.Contains(reply.Message, "use the archive job") {
		t.Errorf("message = %q", reply.Message)
	}
}

func TestHoldInAPipeline(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	w := s.wire("coder")
	pipeline := slices.Concat(extended("insert into notes values (1)"), extended(heldUpdate), extended("select 1"), []message{syncMessage})
	earlier := "ParseComplete BindComplete INSERT_0_1 NoticeResponse"

	w.expect(earlier, pipeline...)
	s.Settle(s.AwaitHold(), false, "")
	w.expect("ERROR:42501 ready:I")
	s.wantStored("select count(*) from notes", "0")

	w.expect(earlier, pipeline...)
	s.Settle(s.AwaitHold(), true, "")
	w.expect("ParseComplete BindComplete UPDATE_1 ParseComplete BindComplete row[1] SELECT_1 ready:I")
	s.wantStored("select count(*) from notes", "1")
}

func TestHeldStatementTakesNoLockWhileItWaits(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.wire("coder").expect("NoticeResponse", append(extended(heldUpdate), syncMessage)...)
	if s.AwaitHold().InTransaction {
		t.Error("the hold counts as inside a transaction")
	}
	s.wantStored("select count(*) from pg_locks where relation = 'orders'::regclass and database = (select oid from pg_database where datname = current_database())", "0")
}

func TestNobodyIsAskedAboutWhatCannotRun(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	w := s.wire("coder")
	w.expect("ParseComplete ERROR:22012 ready:I", slices.Concat(extended("select 1 / 0"), extended(heldUpdate), []message{syncMessage})...)
	w.expect("BEGIN ERROR:22012 ready:E ERROR:25P02 ready:E", query("begin; select 1 / 0"), query(heldUpdate))
	if holds, err := s.Holds.Recent(t.Context()); err != nil || len(holds) > 0 {
		t.Errorf("holds: %v, %v", holds, err)
	}
}

func TestCancelWithdrawsTheHold(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	conn := s.connect("coder")
	done := inBackground(func() error { return run(t.Context(), conn, heldUpdate) })
	hold := s.AwaitHold()
	if err := conn.CancelRequest(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantCode(t, <-done, "57014")
	if after, err := s.Holds.Get(t.Context(), hold.ID); err != nil || after.Status != approvals.Withdrawn {
		t.Errorf("the hold is %s (%v)", after.Status, err)
	}
	wantValue(t, conn, firstTotal, "10")
}

func TestApprovalOutlivesItsClientForOneRetry(t *testing.T) {
	t.Parallel()
	backlog := &pgproto3.CopyData{Data: make([]byte, 1<<20+64<<10)}
	for name, after := range map[string][]message{"idle": nil, "with unread data": {backlog}} {
		t.Run(name, func(t *testing.T) {
			s := openShop(t)
			const add = "update orders set total = total + $1 where id = 1"
			w := s.wire("coder")
			w.expect("NoticeResponse", slices.Concat(extended(add, "1"), []message{syncMessage}, after)...)
			hold := s.AwaitHold()
			if err := w.conn.Close(); err != nil {
				t.Fatal(err)
			}
			gatewaytest.Eventually(t, "the client to be missed", func() bool { return strings.Contains(s.AuditText(), "the client left") })
			s.Settle(hold, true, "")
			s.wantStored(firstTotal, "10")

			s.wire("coder").expect("NoticeResponse", append(extended(add, "1000"), syncMessage)...)
			retry := s.wire("coder")
			retry.expect("ParseComplete BindComplete UPDATE_1 ready:I", append(extended(add, "1"), syncMessage)...)
			retry.expect("NoticeResponse", append(extended(add, "1"), syncMessage)...)
			s.wantStored(firstTotal, "11")
		})
	}
}

func TestApprovalDoesNotCoverWhatTheNameHasSinceBecome(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.db.Run(t, "create view latest as select * from notes")
	w := s.wire("coder")
	w.expect("NoticeResponse", query("update latest set body = ''"))
	first := s.AwaitHold()
	s.db.Run(t, "create or replace view latest as select * from vault.notes")
	s.Settle(first, true, "")
	w.expect("NoticeResponse")
	if second := s.AwaitHold(); !slices.Contains(second.Effects, "update vault.notes") {
		t.Errorf("the second card has the effects %q", second.Effects)
	}
	s.wantStored("select body from vault.notes", "CANARY")
}
