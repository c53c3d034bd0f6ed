package gateway_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
)

const rigChange = "update public/orders"

func TestAnApprovalLetsTheActionRunOnce(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		c := r.send(rigChange)
		r.want(c, "waiting")
		r.answer(c.toldOf, true)
		r.want(c, "allowed")
		if last := r.wantTrail("hold hold-approved allow")[2]; last.HoldID != c.toldOf || last.AnsweredBy != "operator" || last.Rule != "changes" {
			t.Errorf("recorded %s", last.JSON)
		}
		r.want(r.send(rigChange), "waiting")
		before := c.permit.Current()
		if time.Sleep(10 * time.Minute); !before || c.permit.Current() {
			t.Error("the permit should stand until the hold's timeout, and no longer")
		}
	})
}

func TestTheFirstAnswerWins(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		c := r.send(rigChange)
		if _, err := r.Answer(t.Context(), c.toldOf, approvals.Answer{Approve: true}); err == nil {
			t.Error("nobody's answer was taken")
		}
		r.answer(c.toldOf, false)
		if _, err := r.Answer(t.Context(), c.toldOf, approvals.Answer{Approve: true, By: "late"}); err == nil {
			t.Error("a second answer was taken")
		}
		r.wantRefusal(c, gateway.Declined, "a person refused it: checked")
		r.wantTrail("hold answer-refused hold-denied deny answer-refused")
	})
}

func TestTheCardShowsTheWholeAction(t *testing.T) {
	withRig(t, rigPolicy+rigRule("hold", "reviews", "update", `reason = "It needs review"`), func(t *testing.T, r *rig) {
		c := r.send(rigChange, func(c *rigCall) {
			implied := rigEffect("select public/base")
			implied.Implied = true
			c.Action.Effects, c.Action.Params = append(c.Action.Effects, implied), []string{"é", "\xff\xfe"}
			c.wait.Details, c.wait.Body, c.wait.InTransaction = []string{"X-Mode: fast"}, []byte("\x00\xff"), true
		})
		want := approvals.Card{
			Agent: "coder", Endpoint: "db", Rules: []string{"changes", "reviews"}, Reason: "It changes rows; It needs review",
			Effects: []string{rigChange, "select public/base (implied)"}, Text: rigChange, Params: []string{"é", `\xff\xfe`},
			Details: []string{"X-Mode: fast"}, BodySize: 2, InTransaction: true,
		}
		body, err := r.Holds.Body(t.Context(), c.toldOf)
		got := r.hold(c.toldOf).Card
		want.Kind, want.Needs, want.BodySHA256 = "postgres", got.Needs, got.BodySHA256
		if !got.HasBody(body) || len(got.Needs) != 2 || !reflect.DeepEqual(got, want) || string(body) != "\x00\xff" || err != nil {
			t.Errorf("got %+v with body %q (%v)\nwant %+v", got, body, err, want)
		}
	})
}

func TestAWaitInATransactionHasACardThatSaysSo(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		outside, inside := r.send(rigChange), r.send(rigChange, func(c *rigCall) { c.wait.InTransaction = true })
		if r.hold(outside.toldOf).InTransaction || !r.hold(inside.toldOf).InTransaction {
			t.Error("each card should say where its own action waits")
		}
	})
}

func TestOneApprovalReleasesOneWaiter(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		calls := []*rigCall{r.send(rigChange), r.send(rigChange), r.send(rigChange), r.send(rigChange)}
		for round := range calls {
			pending, err := r.Holds.Pending(t.Context())
			if err != nil || len(pending) != 1 {
				t.Fatalf("%d cards (%v), want one for all twins", len(pending), err)
			}
			r.answer(pending[0].ID, true)
			states := map[string]int{}
			for _, c := range calls {
				states[c.state()]++
			}
			if states["allowed"] != round+1 || states["waiting"] != len(calls)-round-1 {
				t.Fatalf("after %d approvals: %v", round+1, states)
			}
		}
	})
}

func TestAnApprovalFitsOnlyAnIdenticalRetry(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		exact := func(c *rigCall) { c.wait.Exact = [][]byte{[]byte("ab"), []byte("c")} }
		first := r.send(rigChange, exact)
		first.leave()
		r.wantRefusal(first, gateway.Unanswered, "the client left")
		r.answer(first.toldOf, true)
		r.wantTrail("hold deny hold-approved")

		for name, change := range map[string]func(*rigCall){
			"agent":      func(c *rigCall) { c.Identity.Agent = "other" },
			"text":       func(c *rigCall) { c.Action.Text += " " },
			"parameters": func(c *rigCall) { c.Action.Params = []string{"1"} },
			"effects":    func(c *rigCall) { c.Action.Effects[0] = rigEffect("update sales/orders") },
			"body":       func(c *rigCall) { c.wait.Body = []byte("x") },
			"boundaries": func(c *rigCall) { c.wait.Exact = [][]byte{[]byte("a"), []byte("bc")} },
		} {
			if got := r.send(rigChange, exact, change).state(); got != "waiting" {
				t.Errorf("with other %s: %s", name, got)
			}
		}
		r.want(r.send(rigChange, exact), "allowed")
		r.want(r.send(rigChange, exact), "waiting")
	})
}

func TestAnActionNeverRunsOnceItsClientHasGone(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		c := r.send(rigChange, func(c *rigCall) { c.wait.Reread = func() { c.cancel(nil) } })
		r.answer(c.toldOf, true)
		r.wantRefusal(c, gateway.Unanswered, "the client left")
		r.want(r.send(rigChange), "allowed")
	})
}

func TestAnUnusedApprovalLapses(t *testing.T) {
	withRig(t, rigReads+rigRule("hold", "changes", "update", `timeout = "5s"`), func(t *testing.T, r *rig) {
		c := r.send(rigChange)
		c.leave()
		r.answer(c.toldOf, true)
		time.Sleep(5 * time.Second)
		r.want(r.send(rigChange), "waiting")
	})
}

func TestCancellingWithdrawsTheHold(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		c, twin := r.send(rigChange), r.send(rigChange)
		c.cancel(gateway.ErrWithdrawn)
		r.wantRefusal(c, gateway.Cancelled, "cancelled")
		r.want(twin, "waiting")
		if old, fresh := r.hold(c.toldOf).Status, r.hold(twin.toldOf).Status; old != approvals.Withdrawn || fresh != approvals.Pending {
			t.Errorf("the hold is %s and its twin's %s", old, fresh)
		}
	})
}

func TestSilenceDenies(t *testing.T) {
	inTransaction := func(c *rigCall) { c.wait.InTransaction = true }
	for _, tt := range []struct {
		name, more string
		after      time.Duration
		send       func(*rig) *rigCall
	}{
		{"by default", "", 10 * time.Minute, func(r *rig) *rigCall { return r.send(rigChange) }},
		{"the smallest timeout wins", rigRule("hold", "quick", "update", `timeout = "3s"`), 3 * time.Second, func(r *rig) *rigCall { return r.send(rigChange) }},
		{"in a transaction", "", 2 * time.Minute, func(r *rig) *rigCall { return r.send(rigChange, inTransaction) }},
		{"in a transaction, held a second time", "", 2 * time.Minute, func(r *rig) *rigCall {
			twin, c := r.send(rigChange, inTransaction), r.send(rigChange, inTransaction)
			time.Sleep(time.Minute)
			twin.cancel(gateway.ErrWithdrawn)
			return c
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withRig(t, rigPolicy+tt.more, func(t *testing.T, r *rig) {
				start := time.Now()
				c := tt.send(r)
				if <-c.finished; time.Since(start) != tt.after {
					t.Errorf("it waited %v, want %v", time.Since(start), tt.after)
				}
				r.wantRefusal(c, gateway.Unanswered, "nobody approved it")
			})
		})
	}
}

func TestEverythingIsCheckedAgainAfterTheWait(t *testing.T) {
	reload := func(hcl string) func(*rig, *rigCall) { return func(r *rig, _ *rigCall) { r.reload(hcl) } }
	reread := func(effect string) func(*rig, *rigCall) {
		return func(_ *rig, c *rigCall) { c.wait.Reread = func() { c.Action.Effects[0] = rigEffect(effect) } }
	}
	for _, tt := range []struct {
		name      string
		meanwhile func(*rig, *rigCall)
		want      string
	}{
		{"an unrelated rule", reload(rigPolicy + rigRule("deny", "drops", "drop")), "allowed"},
		{"now allowed", reload(rigReads + rigRule("allow", "changes", "update")), "allowed"},
		{"a new deny", reload(rigPolicy + rigRule("deny", "freeze", "update")), `rule "freeze"`},
		{"the hold rule is gone", reload(rigReads), "no rule allows it"},
		{"a second hold rule", reload(rigPolicy + rigRule("hold", "reviews", "update")), "waiting"},
		{"another server", reload(strings.Replace(rigPolicy, "127.0.0.1", "127.0.0.2", 1)), "configuration has changed"},
		{"the agent is gone", reload(strings.Replace(rigPolicy, "coder", "renamed", 1)), `agent "coder"`},
		{"the token expired", func(*rig, *rigCall) { time.Sleep(time.Minute) }, "token has expired"},
		{"it now means another table", reread("update sales/orders"), "waiting"},
		{"it now means something denied", reread("delete public/orders"), "no rule allows it"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withRig(t, rigPolicy, func(t *testing.T, r *rig) {
				c := r.send(rigChange, func(c *rigCall) { c.Identity.Expires = time.Now().Add(time.Minute) })
				tt.meanwhile(r, c)
				r.answer(c.toldOf, true)
				r.want(c, tt.want)
			})
		})
	}
}

func TestHoldsSurviveARestart(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		pending, approved, used := r.send("update public/a"), r.send("update public/b"), r.send("update public/c")
		pending.leave()
		approved.leave()
		r.answer(approved.toldOf, true)
		r.answer(used.toldOf, true)
		r.stop()
		r.start(rigPolicy)

		retry := r.send("update public/a")
		r.want(retry, "waiting")
		r.answer(pending.toldOf, true)
		r.want(retry, "allowed")
		r.want(r.send("update public/b"), "allowed")
		r.want(r.send("update public/c"), "waiting")
	})
}

func TestAnAgentHasSixteenOpenHoldsAtMost(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		var last *rigCall
		for i := range 16 {
			last = r.send(fmt.Sprint(rigChange, i))
			r.want(last, "waiting")
			last.leave()
		}
		r.wantRefusal(r.send(rigChange), gateway.Unanswered, "16 of this agent's actions are already waiting")
		r.want(r.send(last.Action.Text), "waiting")
		r.want(r.send(rigChange, func(c *rigCall) { c.Identity.Agent = "other" }), "waiting")
		r.want(r.send("select public/orders"), "allowed")
		r.answer(last.toldOf, false)
		r.want(r.send(rigChange), "waiting")
	})
}
