package calls

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// askTimeout keeps a call within the client's limit, after its patience is over.
const askTimeout = 5 * time.Second

// errHungUp ends an attempt, and leaves its hold open for the next.
var errHungUp = errors.New("nobody waits for the call")

// A running call goes on when its caller stops waiting, since starting it anew would repeat
// whatever is already done. But it waits in a hold only for as long as its caller does:
// otherwise an approval would run an action whose client has gone.
type running struct {
	id     string
	digest [sha256.Size]byte
	client *client.Client
	cancel context.CancelFunc
	ended  chan struct{}
	result Result

	mu      sync.Mutex
	waiters int
	arrival chan struct{} // closed while there are any

	// These are of the latest attempt. It was hung up if it has left a hold.
	holds  []string
	hangUp context.CancelCauseFunc
	left   string
}

type heldKey struct{}

// noteHold lets a call that learns of its hold in its own protocol report it.
func noteHold(ctx context.Context, id string) {
	if held, ok := ctx.Value(heldKey{}).(func(string)); ok {
		held(id)
	}
}

// start returns a call that has its caller as a waiter, who must [running.await] it.
func (r *Runner) start(ctx context.Context, digest [sha256.Size]byte, run func(context.Context) Result) *running {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &running{id: strings.ToLower(rand.Text()[:12]), digest: digest, client: r.client, cancel: cancel, ended: make(chan struct{}), arrival: make(chan struct{})}
	c.arrive()
	go func() {
		defer cancel()
		defer close(c.ended)
		for again := true; again; {
			var left string
			c.result, left = c.attempt(ctx, run)
			again = c.result.Failed && left != "" && c.resumes(ctx, left)
		}
	}()
	return c
}

func (c *running) attempt(ctx context.Context, run func(context.Context) Result) (_ Result, left string) {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	c.mu.Lock()
	c.hangUp = hangUp
	c.mu.Unlock()
	held := func(id string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holds = append(c.holds, id)
		c.leaveHolds(ctx)
	}
	result := run(client.OnHold(context.WithValue(ctx, heldKey{}, held), held))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holds = nil
	return result, c.left
}

// leaveHolds hangs up if nobody waits and a hold is still unanswered. The caller has the lock.
func (c *running) leaveHolds(ctx context.Context) {
	if c.waiters > 0 || c.left != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
	defer cancel()
	for _, hold := range slices.Backward(c.holds) {
		if progress, err := c.client.Progress(ctx, hold); err != nil || progress.Status == agentapi.HoldPending {
			c.left = hold
			c.hangUp(errHungUp)
			return
		}
	}
}

// resumes waits for a caller, and reports whether to try again. If not, it has set the result.
func (c *running) resumes(ctx context.Context, hold string) bool {
	for {
		c.mu.Lock()
		arrival := c.arrival
		c.mu.Unlock()
		select {
		case <-arrival:
		case <-ctx.Done():
			return false
		case <-time.After(keptFor):
			c.result = failed("It was not run, since nobody came back for it. Make the call again.")
			return false
		}
		switch progress, err := c.client.Progress(ctx, hold); {
		case err != nil:
			c.result = failure(err)
		case progress.Status == agentapi.HoldUsed:
			c.result = failed("Its approval has been used, but no result came back. Check whether it took effect before you repeat it.")
		case progress.Status != agentapi.HoldPending && progress.Status != agentapi.HoldApproved:
			c.result = failure(errors.New(progress.Message))
		case c.takeUp():
			return true
		default:
			continue
		}
		return false
	}
}

// takeUp begins the next attempt, unless the caller has already gone again.
func (c *running) takeUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters > 0 {
		c.left = ""
	}
	return c.waiters > 0
}

func (c *running) arrive() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters++; c.waiters == 1 {
		close(c.arrival)
	}
}

// await is for a caller that has arrived. It reports whether the call is over.
func (c *running) await(ctx context.Context, patience time.Duration) bool {
	select {
	case <-c.ended:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters--; c.waiters == 0 {
		c.arrival = make(chan struct{})
		c.leaveHolds(ctx)
	}
	return c.over()
}

func (c *running) over() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *running) pending() Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	why := "it is slow"
	if c.left != "" {
		why = "it needs a person's approval (hold " + c.left + "), and runs only while you wait for it"
	}
	return failed(`Not finished yet: %s. Do not look for another way. Call retry with {"id": %q} for the result.`, why, c.id)
}
