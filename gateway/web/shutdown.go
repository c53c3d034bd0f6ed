package web

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/fit"
)

// flushTimeout is how long responses whose handlers have returned get to leave.
const flushTimeout = time.Second

// enter counts a request against its agent. If it reports false, it has answered it.
func (s *server) enter(w http.ResponseWriter, r *http.Request, agent *allowance) bool {
	if most := fit.ToDescriptors(maxRequests); !agent.requests.take(1, most) {
		reject(w, r, new(Body), nil, overLimit(fmt.Sprintf("%d requests", most)))
		return false
	}
	if !s.gate.Draining() {
		return true
	}
	agent.requests.give(1)
	w.Header().Set("Retry-After", "1")
	reject(w, r, new(Body), nil, refused(&gateway.Refusal{Cause: gateway.Unavailable, Reason: gateway.ErrShuttingDown.Error()}))
	return false
}

// endless keeps a drain from waiting for a request, until over is called.
func (a *allowance) endless() (over func()) {
	a.watches.Add(1)
	return func() { a.watches.Add(-1) }
}

// drainStep returns the proxy's step in a drain. Its listener stays open until
// the last request is over, so that new ones are told why they are refused.
func (s *server) drainStep(ctx context.Context, servers ...*http.Server) func() (over bool) {
	flushed := make(chan struct{})
	flush := sync.OnceFunc(func() {
		go func() {
			defer close(flushed)
			ctx, cancel := context.WithTimeout(ctx, flushTimeout)
			defer cancel()
			var closing sync.WaitGroup
			for _, server := range servers {
				closing.Go(func() { _ = server.Shutdown(ctx) }) // what is left is closed next
			}
			closing.Wait()
		}()
	})
	return func() bool {
		for _, server := range servers {
			server.SetKeepAlivesEnabled(false)
		}
		for _, known := range s.allowances.Range {
			if agent := known.(*allowance); agent.requests.used.Load() > agent.watches.Load() {
				return false
			}
		}
		flush()
		select {
		case <-flushed:
			return true
		default:
			return false
		}
	}
}
