package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ErrShuttingDown is why a gateway that drains takes no new work, and why it
// ends what is left after that.
var ErrShuttingDown = errors.New("the gateway is shutting down")

const drainPoll = 10 * time.Millisecond

// A drain is the time from the order to shut down until the work under way is over.
type drain struct {
	draining atomic.Bool
	begun    chan struct{}

	mu    sync.Mutex
	steps []func() (over bool)
}

// Draining reports whether protocols must turn new work away.
func (g *Gate) Draining() bool { return g.drain.draining.Load() }

// OnDrain has [Gate.Drain] call step again and again. It closes what a protocol
// has that is idle, and reports whether nothing else is left. It must not block.
func (g *Gate) OnDrain(step func() (over bool)) {
	g.drain.mu.Lock()
	defer g.drain.mu.Unlock()
	g.drain.steps = append(g.drain.steps, step)
}

// Drain refuses the actions that wait for a person, whose holds stay open. It
// returns once the rest have finished, or false if ctx ends first.
func (g *Gate) Drain(ctx context.Context) bool {
	if !g.drain.draining.Swap(true) {
		close(g.drain.begun)
	}
	// The second round is for what one protocol has just left another to deliver.
	for rounds := 0; ; {
		if g.drain.step() {
			if rounds++; rounds == 2 {
				return true
			}
		}
		select {
		case <-time.After(drainPoll):
		case <-ctx.Done():
			return false
		}
	}
}

func (d *drain) step() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	over := true
	for _, step := range d.steps {
		over = step() && over
	}
	return over
}

// ShuttingDown reports whether the action was refused only because the gateway drains.
func (r *Refusal) ShuttingDown() bool {
	return r.Cause == Unavailable && r.Reason == ErrShuttingDown.Error()
}
