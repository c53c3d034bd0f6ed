package approvals

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	// MaxOpen is how many unanswered holds one agent may have.
	MaxOpen = 16

	// keptFinished is how many of an agent's holds stay for `holds show`. Cards
	// over largeCard bytes go sooner. The audit log has them all.
	keptFinished = 256
	largeCard    = 64 << 10

	// AnyHold, as the id of what has changed, wakes every waiter.
	AnyHold = "*"
)

var (
	// ErrUnknown means that there is no hold with that id.
	ErrUnknown = errors.New("no such hold; `wirelatch holds list` shows those that are waiting")

	// ErrTooMany means that the agent already has [MaxOpen] holds.
	ErrTooMany = fmt.Errorf("%d of this agent's actions are already waiting for a person", MaxOpen)
)

// A Queue stores holds and wakes those who wait on them.
type Queue struct {
	// Exclude, if set, keeps the other queues of the same database from a name.
	Exclude func(ctx context.Context, name string) (unlock func(), err error)

	db *sql.DB

	opening sync.Mutex // makes looking for a twin and inserting one step

	mu      sync.Mutex
	changed chan struct{} // closed and replaced on every change

	// waiters are woken by their own hold alone, so that one agent's holds
	// cannot keep the database busy with rereading everyone's.
	waiters map[chan struct{}]string
}

// NewQueue uses a database opened by the store package.
func NewQueue(db *sql.DB) *Queue {
	return &Queue{db: db, changed: make(chan struct{}), waiters: map[chan struct{}]string{}}
}

// Changed returns a channel that is closed when any hold next changes.
func (q *Queue) Changed() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.changed
}

// Wake has those who wait on a hold read it again. The queue calls it for its own changes.
func (q *Queue) Wake(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.changed)
	q.changed = make(chan struct{})
	for wake, awaited := range q.waiters {
		if awaited == id || id == AnyHold {
			close(wake)
			delete(q.waiters, wake)
		}
	}
}

// subscribe returns a channel that is closed when the hold next changes.
func (q *Queue) subscribe(id string) (changed <-chan struct{}, stop func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wake := make(chan struct{})
	q.waiters[wake] = id
	return wake, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.waiters, wake)
	}
}

// Open returns the live hold for the action with this digest, making one if
// there is none. An identical retry so finds the approval that it missed.
func (q *Queue) Open(ctx context.Context, digest string, card Card, body []byte, timeout time.Duration) (Hold, error) {
	q.opening.Lock()
	defer q.opening.Unlock()
	if q.Exclude != nil {
		unlock, err := q.Exclude(ctx, "holds of "+card.Agent)
		if err != nil {
			return Hold{}, err
		}
		defer unlock()
	}
	now := time.Now().Truncate(time.Millisecond) // as it is stored
	digest, isPaced := paced(digest, card)
	twins, err := q.query(ctx, `agent = $1 AND digest = $2 AND status IN ('pending', 'approved') AND expires_ms > $3`,
		card.Agent, digest, now.UnixMilli())
	if err != nil {
		return Hold{}, err
	}
	if len(twins) > 0 {
		return twins[0], nil
	}
	if isPaced {
		if err := q.checkPace(ctx, card.Agent, now); err != nil {
			return Hold{}, err
		}
	}
	if err := q.makeRoom(ctx, card.Agent, now); err != nil {
		return Hold{}, err
	}
	if card.BodySize = len(body); len(body) > 0 {
		card.BodySHA256 = sha256Hex(body)
	}
	encoded, err := json.Marshal(card)
	if err != nil {
		return Hold{}, err
	}
	hold := Hold{ID: strings.ToLower(rand.Text()[:10]), Card: card, Status: Pending, Created: now, Expires: now.Add(timeout)}
	_, err = q.db.ExecContext(ctx,
		`INSERT INTO holds (id, digest, agent, card, body, status, created_ms, expires_ms) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		hold.ID, digest, card.Agent, string(encoded), body, Pending, now.UnixMilli(), hold.Expires.UnixMilli())
	q.Wake("") // nobody waits for it yet
	return hold, err
}

// makeRoom tidies away old holds and refuses an agent that has too many open.
func (q *Queue) makeRoom(ctx context.Context, agent string, now time.Time) error {
	_, err := q.db.ExecContext(ctx,
		`UPDATE holds SET status = 'expired', body = NULL WHERE status IN ('pending', 'approved') AND expires_ms <= $1`, now.UnixMilli())
	if err != nil {
		return err
	}
	for _, kept := range []struct{ count, overBytes int }{{keptFinished, 0}, {MaxOpen, largeCard}} {
		_, err = q.db.ExecContext(ctx, `DELETE FROM holds WHERE agent = $1 AND status NOT IN ('pending', 'approved') AND id NOT IN
			(SELECT id FROM holds WHERE agent = $1 ORDER BY created_ms DESC LIMIT $2) AND length(card) > $3`, agent, kept.count, kept.overBytes)
		if err != nil {
			return err
		}
	}
	if _, err := q.db.ExecContext(ctx, `DELETE FROM showings WHERE NOT EXISTS (SELECT 1 FROM holds WHERE id = showings.hold)`); err != nil {
		return err
	}
	var open int
	err = q.db.QueryRowContext(ctx, `SELECT count(*) FROM holds WHERE agent = $1 AND status = 'pending'`, agent).Scan(&open)
	if err == nil && open >= MaxOpen {
		return ErrTooMany
	}
	return err
}

// Wait returns the hold once it is no longer pending. An approved one must
// still be claimed with [Queue.Use].
func (q *Queue) Wait(ctx context.Context, id string) (Hold, error) {
	for {
		changed, stop := q.subscribe(id)
		hold, err := q.Get(ctx, id)
		if err == nil && hold.Status == Pending {
			select {
			case <-changed:
			case <-time.After(time.Until(hold.Expires)):
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if stop(); err != nil || hold.Status != Pending {
			return hold, err
		}
	}
}

// Use claims an approval, and reports false if it is gone.
func (q *Queue) Use(ctx context.Context, id string) (bool, error) {
	return q.change(ctx, id, `UPDATE holds SET status = 'used', body = NULL WHERE id = $1 AND status = 'approved' AND expires_ms > $2`,
		id, time.Now().UnixMilli())
}

// Withdraw ends a hold that its agent no longer wants, answered or not.
func (q *Queue) Withdraw(ctx context.Context, id string) error {
	_, err := q.change(ctx, id, `UPDATE holds SET status = 'withdrawn', body = NULL WHERE id = $1 AND status IN ('pending', 'approved')`, id)
	return err
}

func (q *Queue) change(ctx context.Context, id, statement string, args ...any) (bool, error) {
	// A statement that is interrupted may still commit, and then wake nobody.
	result, err := q.db.ExecContext(context.WithoutCancel(ctx), statement, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	if rows > 0 {
		q.Wake(id)
	}
	return rows > 0, err
}
