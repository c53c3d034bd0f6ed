package audit

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"
)

const (
	burst       = time.Second // how much of its rate a name may spend at once
	maxAccounts = 16384
)

// A limiter holds each name to a byte rate. Unlike x/time/rate it admits a
// record larger than the burst, after a wait in proportion.
type limiter struct {
	nanosPerByte float64
	epoch        time.Time
	closed       <-chan struct{}

	mu        sync.Mutex
	accounts  map[string]*account
	overflow  account // shared by the names that find the table full
	nextSweep time.Duration
}

// An account has paid for all its bytes at paidAt, counted from the epoch.
type account struct{ paidAt time.Duration }

func newLimiter(bytesPerSecond float64, closed <-chan struct{}) *limiter {
	return &limiter{
		nanosPerByte: float64(time.Second) / bytesPerSecond,
		epoch:        time.Now(),
		closed:       closed,
		accounts:     map[string]*account{},
	}
}

// wait returns once name may write size bytes.
func (l *limiter) wait(ctx context.Context, name string, size int) error {
	cost := time.Duration(float64(size) * l.nanosPerByte)
	now := time.Since(l.epoch)

	l.mu.Lock()
	payer := l.account(prefix(name, maxNameBytes), now)
	payer.paidAt = max(payer.paidAt, now) + cost
	delay := payer.paidAt - now - burst
	l.mu.Unlock()
	if delay <= 0 {
		return nil
	}

	select {
	case <-time.After(delay):
		return nil
	case <-l.closed:
		return ErrClosed
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		payer.paidAt -= cost
		return fmt.Errorf("waiting on the audit log's byte rate: %w", context.Cause(ctx))
	}
}

func (l *limiter) account(name string, now time.Duration) *account {
	if known := l.accounts[name]; known != nil {
		return known
	}
	if len(l.accounts) >= maxAccounts && now >= l.nextSweep {
		maps.DeleteFunc(l.accounts, func(_ string, a *account) bool { return a.paidAt <= now })
		l.nextSweep = now + burst
	}
	if len(l.accounts) >= maxAccounts {
		return &l.overflow
	}
	opened := new(account)
	l.accounts[strings.Clone(name)] = opened
	return opened
}
