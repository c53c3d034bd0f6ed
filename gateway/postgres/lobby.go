package postgres

import (
	"context"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/internal/fit"
)

// maxStrangers is how many connections may be logging in at once.
const maxStrangers = 2048

// A lobby bounds the connections that are not sessions yet. The oldest makes way
// for the newest, so that silent ones keep nobody out.
type lobby struct {
	seats [maxStrangers]atomic.Pointer[context.CancelFunc]
	next  int
}

// enter is for the goroutine that accepts connections.
func (l *lobby) enter(evict context.CancelFunc) (leave func()) {
	seat := &l.seats[l.next]
	l.next = (l.next + 1) % fit.ToDescriptors(maxStrangers)
	if oldest := seat.Swap(&evict); oldest != nil {
		(*oldest)()
	}
	return func() { seat.CompareAndSwap(&evict, nil) }
}
