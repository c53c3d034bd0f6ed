package gateway_test

import (
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/policy"
)

const rigRead = "select public/orders"

func (r *rig) order(mode approvals.Mode, agent string) error {
	return r.Supervise(r.t.Context(), approvals.Order{Mode: mode, Agent: agent, By: "operator", Reason: "an incident"})
}

// watched returns a channel that gets the reason if the allowed call is ended.
func (r *rig) watched(c *rigCall) chan error {
	r.want(c, "allowed")
	ended := make(chan error, 1)
	c.permit.Watch(&c.Request, nil, func(err error) { ended <- err })
	return ended
}

func TestStopEndsEverythingUntilResume(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		reading, waiting, approved := r.send(rigRead), r.send(rigChange), r.send("update public/later")
		ended, bystander := r.watched(reading), r.watched(r.send(rigRead, asOther))
		othersHold := r.send(rigChange, asOther)
		approved.leave()
		r.answer(approved.toldOf, true)

		r.must(r.order(approvals.Stopped, "coder"))
		r.wantRefusal(waiting, gateway.Stopped, "stopped this agent: an incident")
		if len(ended) != 1 || len(bystander) != 0 || reading.permit.Current() || len(r.watched(reading)) != 1 {
			t.Error("the stop should end the agent's streams, late ones too, and no others")
		}
		r.want(othersHold, "waiting")
		othersHold.leave()
		r.wantError(r.order(approvals.Paused, "coder"), "resume first")
		r.wantError(r.order(approvals.Stopped, "codr"), "coder")

		r.stop()
		r.start(rigPolicy)
		r.must(r.order(approvals.Paused, ""))
		r.wantRefusal(r.send(rigRead), gateway.Stopped, "stopped")
		r.wantError(r.order(approvals.Running, "coder"), "all agents are paused")
		r.must(r.order(approvals.Running, ""))
		r.want(r.send(rigRead), "allowed")
		if got := r.hold(waiting.toldOf).Status; got != approvals.Denied {
			t.Errorf("the hold is %s", got)
		}
		r.want(r.send("update public/later"), "waiting")
	})
}

func TestAStopHoldsEvenIfItCannotBeStored(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		waiting := r.send(rigChange)
		_, err := r.Access.DB.Exec(`PRAGMA query_only = true`)
		r.must(err)
		r.wantError(r.order(approvals.Stopped, ""), "the stop is in force")
		r.wantRefusal(waiting, gateway.Stopped, "stopped")
		_, err = r.Access.DB.Exec(`PRAGMA query_only = false`)
		r.must(err)
		r.must(r.LeaveNote(t.Context(), access.Note{Agent: "other", Text: "this rereads the store"}))
		r.wantRefusal(r.send(rigRead), gateway.Stopped, "stopped")
	})
}

func TestAStopIsRecordedEvenIfTheStateCannotBeReadBack(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		_, err := r.Access.DB.Exec(`DROP TABLE peers`)
		r.must(err)
		r.wantError(r.order(approvals.Stopped, ""), "reading the gateway's state")
		r.wantRefusal(r.send(rigRead), gateway.Stopped, "stopped")
		r.wantTrail("stopped deny")
	})
}

func TestPauseMakesNewActionsWait(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		running, held := r.send(rigRead), r.send(rigChange)
		ended := r.watched(running)
		r.must(r.order(approvals.Paused, "coder"))
		r.answer(held.toldOf, true)
		read, gone, changed := r.send(rigRead), r.send(rigRead), r.send(rigRead)
		changed.wait.Reread = func() { changed.Action.Effects[0] = rigEffect("drop public/orders") }
		inTransaction := r.send(rigRead, func(c *rigCall) { c.wait.InTransaction = true })
		r.want(r.send(rigRead, asOther), "allowed")
		r.want(r.send("drop public/orders"), "no rule allows it")
		gone.leave()
		r.wantRefusal(gone, gateway.Unanswered, "the client left")
		time.Sleep(5 * time.Minute)
		r.wantRefusal(inTransaction, gateway.Stopped, "paused")
		r.want(read, "waiting")
		r.want(held, "waiting")
		if len(ended) != 0 || running.permit.Current() {
			t.Error("a pause should leave a stream alone, and let no permit start something new")
		}
		r.must(r.order(approvals.Running, "coder"))
		r.want(read, "allowed")
		r.want(held, "allowed")
		r.want(changed, "no rule allows it")

		r.must(r.order(approvals.Paused, ""))
		read = r.send(rigRead)
		r.must(r.order(approvals.Stopped, ""))
		r.wantRefusal(read, gateway.Stopped, "stopped")
	})
}

func TestANoteRidesOnTheNextRefusalOnly(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		r.must(r.LeaveNote(t.Context(), access.Note{Agent: "coder", Text: "use the\nreplica " + rigSecret, By: "owner"}))
		left := r.send(rigChange)
		left.leave()
		for _, tt := range []struct {
			call *rigCall
			note string
		}{{left, ""}, {r.send("drop a/b", asOther), ""}, {r.send("drop a/b"), "use the replica [redacted]"}, {r.send("drop a/b"), ""}} {
			if r.want(tt.call, tt.note); tt.call.refusal.Note != tt.note {
				t.Errorf("got the note %q, want %q", tt.call.refusal.Note, tt.note)
			}
		}
	})
}

func (r *rig) login(agent string) (token string, use func(*rigCall)) {
	token, err := r.Access.Mint(r.t.Context(), agent, time.Hour)
	r.must(err)
	identity, err := r.Identify(r.t.Context(), agent, token, "192.0.2.1:1")
	r.must(err)
	return token, func(c *rigCall) { c.Identity = identity }
}

func TestRevokingATokenEndsItsUse(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		token, leaked := r.login("coder")
		_, kept := r.login("coder")
		reading, waiting := r.send(rigRead, leaked), r.send(rigChange, leaked)
		ended := r.watched(reading)
		_, err := r.RevokeTokens(t.Context(), access.TokenChoice{ID: reading.Identity.TokenID}, "operator", "leaked")
		r.must(err)
		r.wantRefusal(waiting, gateway.Unidentified, "revoked: leaked")
		if len(ended) != 1 || reading.permit.Current() || r.hold(waiting.toldOf).Status != approvals.Withdrawn {
			t.Error("something outlived its token")
		}
		r.stop()
		r.start(rigPolicy)
		_, err = r.Identify(t.Context(), "", token, "192.0.2.1:1")
		r.wantError(err, "revoked")
		r.want(r.send(rigRead, kept), "allowed")
		_, err = r.RevokeTokens(t.Context(), access.TokenChoice{}, "operator", "")
		r.wantError(err, "which tokens")
		if tokens, err := r.RevokeTokens(t.Context(), access.TokenChoice{All: true}, "operator", ""); len(tokens) != 1 {
			t.Errorf("revoked %v (%v)", tokens, err)
		}
		r.want(r.send(rigRead, kept), "revoked")
		_, fresh := r.login("coder")
		r.want(r.send(rigRead, fresh), "allowed")
	})
}

func TestBadTokensAreSlowedAndGoodOnesAreNot(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		good, _ := r.login("coder")
		takes := func(token, client string) time.Duration { // on the rig's clock
			start := time.Now()
			if _, err := r.Identify(t.Context(), "", token, client); (err == nil) != (token == good) {
				t.Errorf("got %v", err)
			}
			return time.Since(start)
		}
		var first time.Duration
		for range 10 {
			first += takes("bad", "[2001:db8::1]:1")
		}
		if first += takes(good, "[2001:db8::1]:1") + takes("bad", "192.0.2.2:1"); first != 0 {
			t.Errorf("slowed by %v", first)
		}
		if got := takes("bad", "[2001:db8::2]:1"); got != 2*time.Second {
			t.Errorf("the eleventh took %v", got)
		}
	})
}

func TestAnOperatorCanEndOneConnection(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		first := r.watched(r.send(rigRead))
		time.Sleep(time.Second)
		second := r.watched(r.send(rigRead, asOther))
		id := r.Connections()[0].ID
		r.must(r.EndConnection(t.Context(), id, "owner"))
		r.wantError(r.EndConnection(t.Context(), id, "owner"), "no such connection")
		if left := r.Connections(); len(first) != 1 || len(second) != 0 || len(left) != 1 || left[0].Agent != "other" {
			t.Errorf("left %+v", left)
		}
	})
}

func TestDecidingAllocatesNothingWhateverIsInForce(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		r.login("other")
		_, err := r.RevokeTokens(t.Context(), access.TokenChoice{All: true}, "operator", "")
		r.must(err)
		r.must(r.order(approvals.Stopped, "other"))
		r.grant("update", "public.*")
		for _, c := range []*rigCall{r.send(rigRead), r.send(rigChange)} {
			allocations := testing.AllocsPerRun(100, func() {
				if r.Verdict(&c.Request) != policy.Allow || !c.permit.Current() {
					t.Fatal("not allowed")
				}
			})
			if allocations != 0 {
				t.Errorf("%s: %v allocations", c.Action.Text, allocations)
			}
		}
	})
}
