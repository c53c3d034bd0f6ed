package gateway

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/store"
)

var errOutOfTouch = errors.New("this gateway has lost touch with its shared state, so it cannot tell what has been revoked or stopped")

// FollowReplicas puts in force what other replicas change, until ctx ends. It
// needs shared state. Nothing is admitted while it is not running or cannot keep up.
func (g *Gate) FollowReplicas(ctx context.Context) {
	var lost, reported atomic.Bool
	g.Access.Replica.Follow(ctx, store.Follower{
		CatchUp: func(ctx context.Context, news store.News) error {
			err := g.catchUp(ctx, news)
			if err == nil {
				reported.Store(false)
			}
			return err
		},
		Failed: func(err error) {
			if !reported.Swap(true) {
				g.Log.Warn("the shared state cannot be reached; trying again until it can", "error", g.Redact(err.Error()))
			}
		},
		Turned: func() {
			select {
			case g.turned <- struct{}{}:
			default:
			}
			switch isLost := !g.Access.Replica.InTouch(); {
			case lost.Swap(isLost) == isLost:
			case isLost:
				g.Holds.Wake(approvals.AnyHold)
				g.Review()
				g.Log.Error("out of touch with the shared state, and refusing everything until it is back")
				g.Note(ctx, "state-lost", "", "")
			default:
				g.Log.Info("back in touch with the shared state")
				g.Note(ctx, "state-regained", "", "")
			}
		},
	})
}

func (g *Gate) catchUp(ctx context.Context, news store.News) error {
	if news.Missed || news.Standing {
		if err := g.change(ctx, func(context.Context) error { return nil }); err != nil {
			return err
		}
	}
	if err := g.hearRevoked(ctx, news.Revoked); err != nil {
		return err
	}
	if news.Missed {
		if err := g.loadRevoked(ctx); err != nil {
			return err
		}
		g.Holds.Wake(approvals.AnyHold)
		for _, running := range g.desks.Range { // a lead may be lost and won back before its desks notice
			if d := running.(*desk); d.shows {
				d.findHolds()
			}
		}
	}
	for _, id := range append(news.Holds, news.Opened...) {
		g.Holds.Wake(id)
	}
	if !g.showsHolds() {
		return nil // a desk that comes to show them looks for open holds itself
	}
	for _, id := range news.Opened {
		if hold, err := g.Holds.Get(ctx, id); err == nil {
			g.summon(hold)
		} else if !errors.Is(err, approvals.ErrUnknown) {
			return err
		}
	}
	return nil
}

func (g *Gate) showsHolds() bool {
	for _, running := range g.desks.Range {
		if running.(*desk).shows {
			return true
		}
	}
	return false
}

// lockAnswers is held from counting a vote until it is on record and its grant stored.
func (g *Gate) lockAnswers(ctx context.Context, holdID string) (unlock func(), _ error) {
	g.answering.Lock()
	release, err := g.Access.Replica.Lock(ctx, "answers "+holdID)
	if err != nil {
		g.answering.Unlock()
		return nil, err
	}
	return func() {
		release()
		g.answering.Unlock()
	}, nil
}

// awaitApproval waits until whichever replica took an approval has dealt with it,
// and what it stored is in force here.
func (g *Gate) awaitApproval(ctx context.Context, holdID string) error {
	unlock, err := g.lockAnswers(ctx, holdID)
	if err == nil {
		unlock()
		g.Access.Replica.Sync(ctx)
	}
	return err
}
