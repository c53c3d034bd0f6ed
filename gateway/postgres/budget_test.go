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
