package backend

import (
	"context"
	"net/http"
	"time"

	"github.com/wirelatch/wirelatch/resources"
)

const drainPoll = 10 * time.Millisecond

// drain waits to be asked, and then until the gateway has every result or limit has passed.
func (b *backend) drain(ctx context.Context, limit time.Duration) {
	select {
	case <-ctx.Done():
		return
	case <-b.Stopping:
	}
	b.Log.Info("shutting down once the work under way is over; a second signal ends it now", "limit", limit)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for gateway := b.link.Load(); gateway != nil && gateway.Busy() && ctx.Err() == nil; {
		time.Sleep(drainPoll)
	}
}

func (b *backend) refuseIfStopping() error {
	select {
	case <-b.Stopping:
		return resources.Fail(http.StatusServiceUnavailable, "Nothing was done. Retry once it is back.", "the backend is shutting down")
	default:
		return nil
	}
}
