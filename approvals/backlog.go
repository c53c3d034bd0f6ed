package approvals

import (
	"context"
	"time"
)

// Backlog is how many holds wait for an answer, and how long the oldest has. It reads no card.
func (q *Queue) Backlog(ctx context.Context) (holds int, longest time.Duration, err error) {
	now, oldest := time.Now().UnixMilli(), int64(0)
	err = q.db.QueryRowContext(ctx, `SELECT COUNT(*), COALESCE(MIN(created_ms), $1) FROM holds WHERE status = 'pending' AND expires_ms > $1`, now).Scan(&holds, &oldest)
	return holds, time.Duration(max(now-oldest, 0)) * time.Millisecond, err
}
