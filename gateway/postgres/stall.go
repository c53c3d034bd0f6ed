package postgres

import (
	"sync"
	"sync/atomic"
	"time"
)

// A stallWatch times a client that keeps a transaction waiting, with its locks.
// The server's own timer runs only from ReadyForQuery to the next message, even if
// that is a Flush. Nor does a statement time out while it waits for the client.
type stallWatch struct {
	sending   clientWait // for the client to take replies
	receiving clientWait // for the rest of a message, or of a COPY

	mu    sync.Mutex
	seen  [3]uint64
	since time.Time
}

// A clientWait counts the beginnings and ends of waits, which is cheaper than a clock.
type clientWait struct{ turns atomic.Uint64 }

func (w *clientWait) begin() { w.turns.Or(1) }

func (w *clientWait) end() {
	if w.waiting() {
		w.turns.Add(1)
	}
}

func (w *clientWait) waiting() bool { return w.turns.Load()%2 == 1 }

func (w *stallWatch) length(l *ledger) time.Duration {
	progress, stalled := l.idleInTransaction()
	now := [...]uint64{progress, 0, 0}
	if !stalled && l.busy() {
		stalled = w.sending.waiting() || w.receiving.waiting()
		now[1], now[2] = w.sending.turns.Load(), w.receiving.turns.Load()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !stalled || now != w.seen || w.since.IsZero() {
		w.seen, w.since = now, time.Now()
	}
	return time.Since(w.since)
}

// A clientReader tells the stall watch when the server waits for what it reads.
type clientReader struct{ *session }

func (r clientReader) Read(p []byte) (int, error) {
	if r.requests.partial || r.carrying {
		r.stall.receiving.begin()
	}
	n, err := r.client.Read(p)
	if n > 0 {
		r.stall.receiving.end()
	}
	return n, err
}
