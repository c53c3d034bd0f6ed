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

	// keptFinished is how many finished holds stay for `holds show`. The audit
	// log has them all.
	keptFinished = 256
)

var (
	// ErrUnknown means that there is no hold with that id.
	ErrUnknown = errors.New("no such hold")

	// ErrTooMany means that the agent already has [MaxOpen] holds.
	ErrTooMany = fmt.Errorf("%d of this agent's actions are already waiting for a person", MaxOpen)
)

// A Queue stores holds and wakes those who wait on them.
type Queue struct {
	db *sql.DB

	opening sync.Mutex // makes looking for a twin and inserting one step

	mu      sync.Mutex
	changed chan struct{} // closed and replaced on every change
}

// NewQueue uses a database opened by the store package.
func NewQueue(db *sql.DB) *Queue {
	return &Queue{db: db, changed: make(chan struct{})}
}

// Changed returns a channel that is closed when any hold next changes.
func (q *Queue) Changed() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.changed
}

func (q *Queue) announce() {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.changed)
	q.changed = make(chan struct{})
}

// Open returns the live hold for the action with this digest, making one if
// there is none. An identical retry so finds the approval that it missed.
func (q *Queue) Open(ctx context.Context, digest string, card Card, body []byte, timeout time.Duration) (Hold, error) {
	q.opening.Lock()
	defer q.opening.Unlock()
	now := time.Now()
	twins, err := q.query(ctx, `agent = $1 AND digest = $2 AND status IN ('pending', 'approved') AND expires_ms > $3`,
		card.Agent, digest, now.UnixMilli())
	if err != nil {
		return Hold{}, err
	}
	if len(twins) > 0 {
		return twins[0], nil
	}
	if err := q.makeRoom(ctx, card.Agent, now); err != nil {
		return Hold{}, err
	}
	card.BodySize = len(body)
	encoded, err := json.Marshal(card)
	if err != nil {
		return Hold{}, err
	}
	hold := Hold{ID: strings.ToLower(rand.Text()[:10]), Card: card, Status: Pending, Created: now, Expires: now.Add(timeout)}
	_, err = q.db.ExecContext(ctx,
		`INSERT INTO holds (id, digest, agent, card, body, status, created_ms, expires_ms) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		hold.ID, digest, card.Agent, string(encoded), body, Pending, now.UnixMilli(), hold.Expires.UnixMilli())
	q.announce()
	return hold, err
}

// makeRoom tidies away old holds and refuses an agent that has too many open.
func (q *Queue) makeRoom(ctx context.Context, agent string, now time.Time) error {
	_, err := q.db.ExecContext(ctx,
		`UPDATE holds SET status = 'expired', body = NULL WHERE status IN ('pending', 'approved') AND expires_ms <= $1`, now.UnixMilli())
	if err != nil {
		return err
	}
	_, err = q.db.ExecContext(ctx, `DELETE FROM holds WHERE agent = $1 AND status NOT IN ('pending', 'approved') AND id NOT IN
		(SELECT id FROM holds WHERE agent = $1 ORDER BY created_ms DESC LIMIT $2)`, agent, keptFinished)
	if err != nil {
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
		changed := q.Changed()
		hold, err := q.Get(ctx, id)
		if err != nil || hold.Status != Pending {
			return hold, err
		}
		select {
		case <-changed:
		case <-time.After(time.Until(hold.Expires)):
		case <-ctx.Done():
			return hold, ctx.Err()
		}
	}
}

// Answer settles a pending hold. Any later answer is an error.
func (q *Queue) Answer(ctx context.Context, id string, answer Answer) (Hold, error) {
	update := `status = 'denied', body = NULL`
	if answer.Approve {
		update = `status = 'approved'`
	}
	answered, err := q.change(ctx,
		`UPDATE holds SET `+update+`, answered_by = $1, note = $2 WHERE id = $3 AND status = 'pending' AND expires_ms > $4`,
		answer.By, answer.Note, id, time.Now().UnixMilli())
	if err != nil {
		return Hold{}, err
	}
	hold, err := q.Get(ctx, id)
	if err == nil && !answered {
		err = fmt.Errorf("hold %s is already %s", id, hold.Status)
	}
	return hold, err
}

// Use claims an approval, and reports false if it is gone.
func (q *Queue) Use(ctx context.Context, id string) (bool, error) {
	return q.change(ctx, `UPDATE holds SET status = 'used', body = NULL WHERE id = $1 AND status = 'approved' AND expires_ms > $2`,
		id, time.Now().UnixMilli())
}

// Withdraw ends a hold that its agent no longer wants, answered or not.
func (q *Queue) Withdraw(ctx context.Context, id string) error {
	_, err := q.change(ctx, `UPDATE holds SET status = 'withdrawn', body = NULL WHERE id = $1 AND status IN ('pending', 'approved')`, id)
	return err
}

func (q *Queue) change(ctx context.Context, statement string, args ...any) (bool, error) {
	result, err := q.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	if rows > 0 {
		q.announce()
	}
	return rows > 0, err
}
