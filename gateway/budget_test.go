package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	budgetDelete = "delete public/orders"
	overBudget   = "would pass the agent's budget of "
)

func budgeted(lines ...string) string {
	return rigReads + rigRule("allow", "cleanup", "delete", lines...)
}

func (r *rig) expect(c *rigCall, state string) *rigCall {
	r.t.Helper()
	if got := c.state(); !strings.Contains(got, state) {
		r.t.Fatalf("the action is %q, want %q", got, state)
	}
	return c
}

func (r *rig) approveTold(c *rigCall) *rigCall {
	r.t.Helper()
	_, err := r.Answer(r.t.Context(), r.expect(c, "waiting").toldOf, approvals.Answer{Approve: true, By: "test"})
	r.must(err)
	return r.expect(c, "allowed")
}

func TestBudgetOfActionsSlidesAndSurvivesARestart(t *testing.T) {
	hcl := budgeted("budget_actions = 2", `budget_window = "10m"`)
	withRig(t, hcl, func(_ *testing.T, r *rig) {
		r.expect(r.send(budgetDelete), "allowed")
		time.Sleep(6 * time.Minute)
		r.expect(r.send(budgetDelete), "allowed")
		r.stop()
		r.start(hcl)
		r.expect(r.send(budgetDelete), `(rule "cleanup"): it `+overBudget+"2 actions in 10m")
		r.expect(r.send("select public/orders"), "allowed")
		r.expect(r.send(budgetDelete, func(c *rigCall) { c.Identity.Agent = "other" }), "allowed")
		time.Sleep(4*time.Minute - time.Second)
		r.expect(r.send(budgetDelete), overBudget)
		time.Sleep(12 * time.Second)
		r.expect(r.send(budgetDelete), "allowed")
		r.expect(r.send(budgetDelete), overBudget)
	})
}

func TestPastItsBudgetEachActionIsHeld(t *testing.T) {
	withRig(t, budgeted("budget_actions = 1", `over_budget = "hold"`), func(t *testing.T, r *rig) {
		r.expect(r.send(budgetDelete), "allowed")
		for range 2 {
			time.Sleep(25 * time.Minute)
			hold, err := r.Holds.Get(t.Context(), r.approveTold(r.send(budgetDelete)).toldOf)
			r.must(err)
			if !strings.Contains(hold.Reason, overBudget) || hold.Needs[0].Exact != nil {
				t.Errorf("the card gives the reason %q, and offers a grant of %v", hold.Reason, hold.Needs[0].Exact)
			}
		}
		time.Sleep(12 * time.Minute)
		r.expect(r.send(budgetDelete), "allowed") // what was approved did not count
	})
}

func TestNobodyIsAskedPastABudgetThatDenies(t *testing.T) {
	withRig(t, rigReads+rigRule("hold", "cleanup", "delete", "budget_actions = 1"), func(_ *testing.T, r *rig) {
		first, second := r.send(budgetDelete), r.send("delete public/items")
		r.approveTold(first)
		_, err := r.Answer(r.t.Context(), second.toldOf, approvals.Answer{Approve: true, By: "test"})
		r.must(err)
		r.expect(second, overBudget)
		r.expect(r.send(budgetDelete), overBudget)
	})
}

func TestBudgetThatCannotBeReadDenies(t *testing.T) {
	withRig(t, budgeted("budget_actions = 5"), func(_ *testing.T, r *rig) {
		r.must(r.Access.DB.Close())
		r.expect(r.send(budgetDelete), "cannot check its budget")
	})
}

func TestWiderTargetDrawsOnABudget(t *testing.T) {
	hcl := budgeted("budget_actions = 1", `targets = ["public.orders"]`) + rigRule("allow", "any", "delete")
	withRig(t, hcl, func(_ *testing.T, r *rig) {
		every := func(c *rigCall) { c.Action.Effects[0].Target.Segments[1] = policy.Segment{Any: true} }
		r.expect(r.send(budgetDelete, every), "allowed")
		r.expect(r.send(budgetDelete, every), overBudget)
		r.expect(r.send("delete public/items"), "allowed")
	})
}

func TestOnlyAsGoodAnApprovalSparesABudget(t *testing.T) {
	for terms, counted := range map[string]bool{"": false, "quorum = 2": true} {
		hcl := budgeted("budget_actions = 1", `over_budget = "hold"`, terms) + rigRule("hold", "items", "delete", `targets = ["public.items"]`)
		withRig(t, hcl, func(_ *testing.T, r *rig) {
			r.approveTold(r.send("delete public/items"))
			r.expect(r.send(budgetDelete), map[bool]string{false: "allowed", true: "waiting"}[counted]).leave()
		})
	}
}

func TestOverrunIsHeldOnlyUntilItFits(t *testing.T) {
	withRig(t, budgeted("budget_rows = 5", `over_budget = "hold"`), func(t *testing.T, r *rig) {
		first, second := r.expect(r.send("delete public/items"), "allowed"), r.expect(r.send(budgetDelete), "allowed")
		spent := first.permit.SpendRows(3, "changed 3 rows")
		time.Sleep(30 * time.Minute)
		if spent != nil || second.permit.SpendRows(3, "changed 3 rows") == nil {
			t.Fatal("a budget of 5 rows should take 3 once")
		}
		r.expect(r.send(budgetDelete), "waiting").leave()
		time.Sleep(32 * time.Minute)
		r.expect(r.send(budgetDelete), "allowed")
	})
}
