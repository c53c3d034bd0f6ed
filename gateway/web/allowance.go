package web

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/fit"
)

// What one agent may use at a time, so that it cannot starve the others.
const (
	maxConnections = 4096
	maxRequests    = 2048
	maxMemory      = 256 << 20

	// HTTP/2 responses that may run far ahead of the agent. Others are only slower.
	maxWideWindows = 128

	// Certificates for undeclared hosts, made only to explain the refusal.
	maxStrangers   = 32
	strangerPeriod = time.Hour
)

// An allowance is what one agent is using.
type allowance struct {
	connections, requests, memory, windows gauge

	watches atomic.Int64 // the requests that never finish by themselves

	mu        sync.Mutex
	strangers map[string]bool
	renewed   time.Time
}

type gauge struct{ used atomic.Int64 }

func (g *gauge) take(n, limit int) bool {
	if g.used.Add(int64(n)) > int64(limit) {
		g.give(n)
		return false
	}
	return true
}

func (g *gauge) give(n int) { g.used.Add(-int64(n)) }

// mayCertify reports whether an undeclared name is worth a certificate.
func (a *allowance) mayCertify(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.renewed) > strangerPeriod {
		a.strangers, a.renewed = map[string]bool{}, time.Now()
	}
	if len(a.strangers) < maxStrangers {
		a.strangers[name] = true
	}
	return a.strangers[name]
}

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
