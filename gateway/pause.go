package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/policy"
)

// pause waits until the agent is no longer paused, and decides again.
func (g *Gate) pause(ctx context.Context, r *Request, paused ruling, since time.Time) ruling {
	wait := &Wait{Context: ctx}
	if r.Waiter != nil {
		var err error
		if wait, err = r.Waiter.PrepareWait(ctx); err != nil {
			paused.deny(Stopped, "an operator has paused this agent, and this cannot wait: "+err.Error())
			return paused
		}
		if wait.Done != nil {
			defer wait.Done()
		}
	}
	var limit <-chan time.Time
	if wait.InTransaction {
		limit = time.After(approvals.MaxWaitInTransaction - time.Since(since))
	}
	for paused.waits(r) {
		select {
		case <-paused.replaced:
		case <-g.drain.begun:
			paused.deny(Unavailable, ErrShuttingDown.Error())
			return paused
		case <-limit:
			paused.deny(Stopped, fmt.Sprintf("an operator has paused this agent, and a transaction waits %v at most", approvals.MaxWaitInTransaction))
			return paused
		case <-wait.Context.Done():
		case <-ctx.Done():
		}
		if wait.over(ctx) {
			g.abandon(ctx, wait, &paused)
			return paused
		}
		paused = g.decide(r)
	}
	if wait.Reread != nil {
		wait.Reread()
	}
	return g.decide(r)
}

// waits reports whether a pause keeps the action back. A login, which does
// nothing and cannot wait, goes ahead.
func (r *ruling) waits(request *Request) bool {
	return r.Verdict != policy.Deny && r.paused && (request.Waiter != nil || len(request.Action.Effects) > 0)
}
