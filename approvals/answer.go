package approvals

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// ErrOver means that a hold is past answering.
var ErrOver = errors.New("it can no longer be answered")

// Vote counts a vote on a pending hold, which it may settle.
func (q *Queue) Vote(ctx context.Context, id string, vote Vote) (Hold, error) {
	vote.Time, vote.Via = time.Now().Truncate(time.Millisecond), cmp.Or(vote.Via, ViaTerminal)
	for {
		before, err := q.Get(ctx, id)
		if err != nil {
			return before, err
		}
		if err := before.Answerable(); err != nil {
			return before, err
		}
		after, err := before.with(vote)
		if err != nil {
			return before, err
		}
		votes, err := json.Marshal(after.Votes)
		if err != nil {
			return before, err
		}
		// Of two that race, one finds the count changed, and is judged again.
		stored, err := q.change(ctx, id, `UPDATE holds SET status = $1, answered_by = $2, note = $3, votes = $4, vote_count = vote_count + 1,
			body = CASE WHEN $5 THEN NULL ELSE body END WHERE id = $6 AND status = 'pending' AND expires_ms > $7 AND vote_count = $8`,
			after.Status, after.AnsweredBy, after.Note, string(votes), after.Status == Denied, id, time.Now().UnixMilli(), len(before.Votes))
		if err != nil || stored {
			return after, err
		}
	}
}

// Answerable is nil for a pending hold, and else wraps [ErrOver].
func (h Hold) Answerable() error {
	if h.Status != Pending {
		return fmt.Errorf("hold %s is already %s, so %w", h.ID, h.Status, ErrOver)
	}
	return nil
}

// DenyAll denies an agent's live holds, approved or not, or everyone's if agent is "".
func (q *Queue) DenyAll(ctx context.Context, agent, by, note string) error {
	_, err := q.change(ctx, AnyHold, `UPDATE holds SET status = 'denied', body = NULL, answered_by = $1, note = $2
		WHERE status IN ('pending', 'approved') AND expires_ms > $3 AND $4 IN ('', agent)`, by, note, time.Now().UnixMilli(), agent)
	return err
}

// Finish keeps how a used hold's action ended.
func (q *Queue) Finish(ctx context.Context, id string, outcome Outcome) error {
	const maxText = 1000
	outcome.Status, _ = Shorten(outcome.Status, maxText)
	outcome.Error, _ = Shorten(outcome.Error, maxText)
	encoded, err := json.Marshal(outcome)
	if err == nil {
		_, err = q.change(ctx, id, `UPDATE holds SET outcome = $1 WHERE id = $2 AND status = 'used'`, string(encoded), id)
	}
	return err
}
