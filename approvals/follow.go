package approvals

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	showTimeout = 5 * time.Minute

	// How long after a hold's expiry its outcome is waited for, and an approver
	// that has been down is still told how it ended.
	lateOutcome, lateNews = time.Hour, 7 * 24 * time.Hour

	firstRetry, slowestRetry = 250 * time.Millisecond, 30 * time.Second
)

// Retry calls attempt until it succeeds or ctx ends, ever more slowly.
func Retry(ctx context.Context, attempt func() error, failed func(error)) {
	for delay := firstRetry; ; delay = min(2*delay, slowestRetry) {
		began := time.Now()
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return
		}
		if failed(err); time.Since(began) > slowestRetry {
			delay = firstRetry // it had been working
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// A showing is what one approver has been told of one hold.
type showing struct {
	state string // of the hold when it was last shown without an error
	memo  string
}

// Follow shows a hold to an approver from its turn on, and returns nil once
// there is no more to tell. It takes up where it last left off.
func (q *Queue) Follow(ctx context.Context, id string, approver Approver, desk Desk) error {
	var last showing
	err := q.db.QueryRowContext(ctx, `SELECT state, memo FROM showings WHERE hold = $1 AND approver = $2`, id, desk.Name()).Scan(&last.state, &last.memo)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	for more := true; more; {
		if more, err = q.showNext(ctx, id, approver, desk, &last); err != nil {
			return err
		}
	}
	_, err = q.db.ExecContext(ctx, `DELETE FROM showings WHERE hold = $1 AND approver = $2`, id, desk.Name())
	return err
}

// showNext shows the hold if it has changed, and then waits until it does again.
func (q *Queue) showNext(ctx context.Context, id string, approver Approver, desk Desk, last *showing) (more bool, err error) {
	changed, stop := q.subscribe(id)
	defer stop()
	hold, err := q.Get(ctx, id)
	switch {
	case errors.Is(err, ErrUnknown):
		return false, nil
	case err != nil:
		return false, err
	case time.Since(hold.Expires) >= lateNews || (*last == showing{} && hold.Status != Pending):
		return false, nil
	}
	state := fmt.Sprint(hold.Status, len(hold.Votes), hold.Over())
	if state != last.state && (*last != showing{} || hold.Turn(desk.Name())) {
		if err := q.show(ctx, hold, approver, desk, last, state); err != nil {
			return false, err
		}
	}
	until := hold.Expires
	if hold.Status == Used {
		until = until.Add(lateOutcome)
	}
	if hold.Over() || (hold.Status == Used && !time.Now().Before(until)) {
		return false, nil
	}
	select {
	case <-changed:
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	}
	return true, ctx.Err()
}

func (q *Queue) show(ctx context.Context, hold Hold, approver Approver, desk Desk, last *showing, state string) error {
	limited, cancel := context.WithTimeout(ctx, showTimeout)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	if *last == (showing{}) {
		// Or an agent could pile up any number of calls, by asking and cancelling.
		watching.Go(func() {
			if now, err := q.Wait(limited, hold.ID); now.Status == Withdrawn || errors.Is(err, ErrUnknown) {
				cancel()
			}
		})
	}
	memo, failure := approver.Show(limited, desk, hold, last.memo)
	if failure != nil {
		if memo == "" && errors.Is(limited.Err(), context.Canceled) {
			return ctx.Err() // nil if the hold was withdrawn, which is no fault of the approver's
		}
		if memo == "" || memo == last.memo {
			return failure
		}
		state = last.state
	}
	*last = showing{state, memo}
	_, err := q.db.ExecContext(context.WithoutCancel(ctx), `INSERT INTO showings (hold, approver, state, memo) VALUES ($1, $2, $3, $4)
		ON CONFLICT (hold, approver) DO UPDATE SET state = excluded.state, memo = excluded.memo`, hold.ID, desk.Name(), state, memo)
	return errors.Join(failure, err)
}

// Unfinished lists the holds that an approver may yet have to be told of.
func (q *Queue) Unfinished(ctx context.Context, approver string) ([]Hold, error) {
	return q.query(ctx, `(status = 'pending' AND expires_ms > $1) OR id IN (SELECT hold FROM showings WHERE approver = $2)`, time.Now().UnixMilli(), approver)
}
