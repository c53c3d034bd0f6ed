package approvals

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// Get returns one hold.
func (q *Queue) Get(ctx context.Context, id string) (Hold, error) {
	holds, err := q.query(ctx, `id = $1`, id)
	if err != nil {
		return Hold{}, err
	}
	if len(holds) == 0 {
		return Hold{}, ErrUnknown
	}
	return holds[0], nil
}

// Pending lists the holds that wait for an answer, oldest first.
func (q *Queue) Pending(ctx context.Context) ([]Hold, error) {
	return q.query(ctx, `status = 'pending' AND expires_ms > $1`, time.Now().UnixMilli())
}

// Recent lists the pending holds and those lately finished, oldest first.
func (q *Queue) Recent(ctx context.Context) ([]Hold, error) {
	return q.query(ctx, `TRUE`)
}

// Body returns the whole body of a held request, until the hold is over.
func (q *Queue) Body(ctx context.Context, id string) (body []byte, err error) {
	err = q.db.QueryRowContext(ctx, `SELECT CASE WHEN expires_ms > $1 THEN body END FROM holds WHERE id = $2`, time.Now().UnixMilli(), id).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrUnknown
	}
	return body, err
}

func (q *Queue) query(ctx context.Context, condition string, args ...any) ([]Hold, error) {
	//nolint:gosec // every condition is a constant
	statement := `SELECT id, card, status, created_ms, expires_ms, answered_by, note, votes, outcome FROM holds WHERE ` + condition + ` ORDER BY created_ms, id`
	rows, err := q.db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	holds := []Hold{}
	for rows.Next() {
		var (
			hold                 Hold
			card, votes, outcome []byte
			created, expires     int64
		)
		if err := rows.Scan(&hold.ID, &card, &hold.Status, &created, &expires, &hold.AnsweredBy, &hold.Note, &votes, &outcome); err != nil {
			return nil, err
		}
		if err := errors.Join(json.Unmarshal(card, &hold.Card), json.Unmarshal(votes, &hold.Votes), json.Unmarshal(outcome, &hold.Outcome)); err != nil {
			return nil, err
		}
		hold.Created, hold.Expires = time.UnixMilli(created), time.UnixMilli(expires)
		if (hold.Status == Pending || hold.Status == Approved) && !time.Now().Before(hold.Expires) {
			hold.Status = Expired
		}
		holds = append(holds, hold)
	}
	return holds, rows.Err()
}
