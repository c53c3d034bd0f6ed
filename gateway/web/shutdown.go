package web

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// flushTimeout is how long responses whose handlers have returned get to leave.
const flushTimeout = time.Second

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
		for _, agent := range s.allowances.All {
			if agent.requests.used.Load() > agent.watches.Load() {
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
