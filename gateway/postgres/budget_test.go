package postgres_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func budgetRules(more string) string {
	return `
agent "coder" {}
allow "read" {
  endpoints = [endpoint.db]
  verbs     = ["select"]
}
allow "small" {
  endpoints   = [endpoint.db]
  verbs       = ["update", "delete", "truncate"]
  budget_rows = 5
  ` + more + "\n}\n"
}

func TestSmallWritesCannotAddUpPastABudget(t *testing.T) {
	t.Parallel()
	s := openStore(t, budgetRules(""))
	conn := s.connect("coder")
	for _, text := range []string{"truncate parts", "delete from parents where id <= 2"} { // the second by cascade
		if reply := wantCode(t, run(t.Context(), conn, text), "42501"); !strings.Contains(reply.Message, "budget of 5 rows in 1h0m0s, and was rolled back") {
			t.Errorf("%s: %s", text, reply.Message)
		}
	}
	var (
		sessions  sync.WaitGroup
		succeeded atomic.Int32
	)
	for session := range 4 {
		own := s.connect("coder")
		sessions.Go(func() {
			for id := 3*session + 1; id <= 3*session+3; id++ {
				if run(t.Context(), own, fmt.Sprint("update parts set n = 1 where id = ", id)) == nil {
					succeeded.Add(1)
				}
			}
		})
	}
	sessions.Wait()
	if left := string(conn.ExecParams(t.Context(), untouched, nil, nil, nil, nil).Read().Rows[0][0]); left != "7" || succeeded.Load() != 5 {
		t.Errorf("%d updates succeeded and %s of 12 rows are untouched, under a budget of 5", succeeded.Load(), left)
	}
}

func TestStatementTooLargeForItsBudgetIsHeldNextTime(t *testing.T) {
	t.Parallel()
	s := openStore(t, budgetRules(`over_budget = "hold"`))
	conn, large := s.connect("coder"), "update parts set n = 1 where id <= 8"
	if reply := wantCode(t, run(t.Context(), conn, large), "42501"); !strings.Contains(reply.Hint, "it will be held") {
		t.Errorf("the hint is %q", reply.Hint)
	}
	done := make(chan error)
	go func() { done <- run(t.Context(), conn, large) }()
	hold := s.AwaitHold()
	if hold.Preview == nil || !strings.Contains(hold.Preview.Summary, "8 rows") {
		t.Errorf("the card's preview is %+v", hold.Preview)
	}
	s.Settle(hold, true, "")
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	mustRun(t, conn, "delete from parts where id <= 5") // neither try has spent anything
}

func TestEachStatementOfAMessageIsAnAction(t *testing.T) {
	t.Parallel()
	s := openStore(t, strings.Replace(budgetRules(""), "budget_rows = 5", "budget_actions = 3", 1))
	conn, one := s.connect("coder"), "update parts set n = 1 where id = 1;"
	wantCode(t, run(t.Context(), conn, strings.Repeat(one, 4)), "42501")
	mustRun(t, conn, "begin;"+one+one+"commit")
	mustRun(t, conn, one)
	wantCode(t, run(t.Context(), conn, one), "42501")
}

func TestActionThatIsAdmittedAgainIsChargedOnce(t *testing.T) {
	t.Parallel()
	s := openStore(t, strings.Replace(budgetRules(""), "budget_rows = 5", "budget_actions = 1", 1))
	w := s.wire("coder")
	w.expect("ParseComplete BindComplete", parse("", "update parts set n = 1 where id = 1"), bind("", ""), flushMessage)
	s.Reconfigure(s.endpoint + strings.Replace(budgetRules(""), "budget_rows = 5", "budget_actions = 1\n max_rows = 9", 1))
	w.expect("UPDATE_1 ready:I", execute(""), syncMessage)

	s.Reconfigure(s.endpoint + heldStoreRules("above_rows = 3\n budget_actions = 2"))
	const write = "update watched set n = n + 1 where id <= 2" // and its trigger adds two rows
	for _, messages := range [][]message{{query(write)}, append(extended(write), syncMessage)} {
		w.send(messages...)
		s.Settle(s.AwaitHold(), true, "")
		if replies := w.until("ready", 1); !strings.Contains(replies, "UPDATE_2") {
			t.Errorf("replies = %s", replies)
		}
	}
	w.expect("ERROR:42501 ready:I", query("update parts set n = 1 where id = 1"))
}

func TestReloadLimitsWhatIsPreparedOrBound(t *testing.T) {
	t.Parallel()
	s := openStore(t, strings.Replace(budgetRules(""), "budget_rows = 5", "", 1))
	w := s.wire("coder")
	w.expect("ParseComplete BindComplete", parse("all", "update parts set n = 1"), bind("", "all"), flushMessage)
	s.Reconfigure(s.endpoint + budgetRules(""))
	w.expect("ERROR:42501 ready:I BindComplete ERROR:42501 ready:I", execute(""), syncMessage, bind("", "all"), execute(""), syncMessage)
	s.wantStored(untouched, "12")
}
