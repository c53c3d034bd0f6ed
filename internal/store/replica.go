package store

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// Lease is how long a replica goes on deciding after it last knew that it had
	// heard of every change.
	Lease = 4 * time.Second

	// maxTold bounds the messages of one round, which strangers can cause.
	maxTold = 4096

	// lockKey keeps apart the gateways that use different schemas of one database.
	lockKey = `hashtextextended(current_schema() || ' ' || $1, 0)`
)

// A Replica is one gateway's part in a shared database. A nil Replica is a
// gateway on its own: always in touch, always the leader, with nobody to tell.
type Replica struct {
	DB *sql.DB

	config *pgx.ConnConfig
	id     string
	lines  lines

	born    time.Time
	lapses  atomic.Int64 // the lease's end, as a duration since born
	failed  atomic.Int64 // when [Replica.Follow] last lost a connection, likewise
	leading atomic.Bool

	hurry     chan struct{} // asks for the next round now
	listeners sync.Map      // a topic to its func(string)

	mu   sync.Mutex
	next *round
}

// A round is one exchange with the database.
type round struct {
	told map[string]struct{}
	over chan struct{}
}

func newRound() *round { return &round{map[string]struct{}{}, make(chan struct{})} }

// InTouch reports whether this replica has heard of every change older than [Lease].
func (r *Replica) InTouch() bool { return r == nil || int64(time.Since(r.born)) < r.lapses.Load() }

// Leads reports whether this is the one replica that does what must be done once.
func (r *Replica) Leads() bool { return r == nil || (r.leading.Load() && r.InTouch()) }

// Lock keeps every other replica from the name until unlock is called. It takes a
// connection for that long, so callers must first exclude those of their own process.
func (r *Replica) Lock(ctx context.Context, name string) (unlock func(), _ error) {
	return r.lock(ctx, name, "10s")
}

// LockLong is [Replica.Lock] for as long as another service may take to answer.
func (r *Replica) LockLong(ctx context.Context, name string) (unlock func(), _ error) {
	return r.lock(ctx, name, "1min")
}

func (r *Replica) lock(ctx context.Context, name, longest string) (unlock func(), _ error) {
	if r == nil {
		return func() {}, nil
	}
	tx, err := r.DB.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = tx.Rollback() } // a broken connection frees the lock too
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(`+lockKey+`), set_config('idle_in_transaction_session_timeout', $2, true)`, name, longest); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Listen has hear called with what other replicas [Replica.Tell] on a topic. It must not block.
func (r *Replica) Listen(topic string, hear func(text string)) {
	if r != nil {
		r.listeners.Store(topic, hear)
	}
}

// Tell passes a short text to the other replicas, without waiting. One that is
// out of touch misses it.
func (r *Replica) Tell(topic, text string) {
	if r != nil {
		r.join(func(next *round) {
			if len(next.told) < maxTold {
				next.told[topic+" "+r.id+" "+text] = struct{}{}
			}
		})
	}
}

// Sync waits until what was told has gone out and every change committed so far is
// in force here, or the attempt at that has failed.
func (r *Replica) Sync(ctx context.Context) {
	if r == nil {
		return
	}
	var over chan struct{}
	r.join(func(next *round) { over = next.over })
	select {
	case <-over:
	case <-time.After(Lease):
	case <-ctx.Done():
	}
}

func (r *Replica) join(add func(*round)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add(r.next)
	select {
	case r.hurry <- struct{}{}:
	default:
	}
}

func (r *Replica) beginRound() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	begun := r.next
	r.next = newRound()
	return begun
}
