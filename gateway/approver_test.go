package gateway_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// A diarist is an approver that writes down what it is shown, after its memo.
type diarist struct {
	mu    sync.Mutex
	down  bool
	hung  *atomic.Int64 // if set, it never returns, and counts the calls under way
	desk  approvals.Desk
	shown []string
}

func (d *diarist) Run(_ context.Context, desk approvals.Desk) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.desk = desk
	return nil
}

func (d *diarist) Show(ctx context.Context, _ approvals.Desk, hold approvals.Hold, memo string) (string, error) {
	if d.hung != nil {
		d.hung.Add(1)
		defer d.hung.Add(-1)
		<-ctx.Done()
		return memo, ctx.Err()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.down {
		return "", errors.New("it is down")
	}
	d.shown = append(d.shown, memo+hold.Summary())
	return "again: ", nil
}

func (d *diarist) setDown(down bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down = down
}

// staff makes the diarists the chain of the rig's hold rule, until stop is called.
func (r *rig) staff(chain ...*diarist) (stop func()) {
	cfg := r.parse(rigPolicy)
	for i, d := range chain {
		name := string(rune('a' + i))
		cfg.Approvers[name] = &config.Approver{Name: name, Kind: "test", New: func() approvals.Approver { return d }}
		cfg.Rules[1].Chain = append(cfg.Rules[1].Chain, policy.Step{Approver: name})
	}
	r.must(r.Reload(r.t.Context(), cfg))
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.RunApprovers(ctx) })
	synctest.Wait()
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *rig) wantShown(d *diarist, want ...string) {
	r.t.Helper()
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := strings.Join(d.shown, "\n"); got != strings.Join(want, "\n") {
		r.t.Fatalf("it was shown:\n%s\nwant:\n%s", got, strings.Join(want, "\n"))
	}
	d.shown = nil
}

func TestApproversAreAskedInTurnAndToldTheEnd(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		var a, b diarist
		stop := r.staff(&a, &b)
		c := r.send(rigChange)
		r.wantShown(&a, "Waiting for a, then b")
		r.wantShown(&b)
		_, err := b.desk.Answer(t.Context(), c.toldOf, approvals.Answer{Approve: true, By: "early", Via: approvals.ViaConsole})
		r.wantError(err, "not the turn")
		_, err = a.desk.Answer(t.Context(), c.toldOf, approvals.Answer{Approve: true, By: "one"})
		r.must(err)
		r.wantShown(&a, "again: Waiting for b; approved so far by one")
		r.wantShown(&b, "Waiting for b; approved so far by one")

		c.leave()
		stop()
		r.stop()
		r.start(rigPolicy)
		stop = r.staff(&a, &b)
		r.wantShown(&b) // no second card
		_, err = b.desk.Answer(t.Context(), c.toldOf, approvals.Answer{Approve: true, By: "two"})
		r.must(err)
		r.wantShown(&a, "again: Approved by one, two; it has not run yet")
		c = r.send(rigChange)
		r.wantShown(&a, "again: Approved by one, two; it has started")
		c.permit.Finish(gateway.Outcome{Status: "UPDATE", Rows: 3})
		r.wantShown(&a, "again: Approved by one, two; it ran: UPDATE, 3 rows")

		r.send(rigChange).leave()
		r.wantShown(&a, "Waiting for a, then b")
		stop()
		time.Sleep(12 * time.Hour)
		defer r.staff(&a, &b)()
		r.wantShown(&a, "again: Expired; it did not run")
	})
}

func TestAnApproverThatIsDownBlocksNothing(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		a := &diarist{down: true}
		defer r.staff(a)()
		answered := r.send(rigChange)
		r.send("update public/later")
		r.answer(answered.toldOf, true)
		r.want(answered, "allowed")
		time.Sleep(time.Minute)
		a.setDown(false)
		time.Sleep(time.Minute)
		r.wantShown(a, "Waiting for a")
	})
}

func TestWithdrawnHoldsDoNotPileUpAtASlowApprover(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		a := &diarist{hung: new(atomic.Int64)}
		defer r.staff(a)()
		r.send("update public/kept")
		for range 2 * approvals.MaxOpen {
			c := r.send(rigChange)
			c.cancel(gateway.ErrWithdrawn)
			r.want(c, "cancelled")
		}
		if calls := a.hung.Load(); calls != 1 {
			t.Errorf("%d calls are under way for one open hold", calls)
		}
	})
}
