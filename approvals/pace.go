package approvals

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// GrantRequest is the rule on the card of an agent that asks for a grant.
const GrantRequest = "request for a grant"

// MaxGrantRequests is how many such cards one agent may cause in a minute.
const MaxGrantRequests = 3

// tooFast is a kind of [ErrTooMany].
type tooFast struct{}

func (tooFast) Error() string {
	return fmt.Sprintf("an agent may ask for a grant %d times a minute; wait, and ask once for all that you need", MaxGrantRequests)
}

func (tooFast) Is(target error) bool { return target == ErrTooMany }

// paced marks the digest of a request for a grant, so that these can be counted.
func paced(digest string, card Card) (marked string, is bool) {
	if !slices.Contains(card.Rules, GrantRequest) {
		return digest, false
	}
	return "grant " + digest, true
}

func (q *Queue) checkPace(ctx context.Context, agent string, now time.Time) error {
	var recent int
	err := q.db.QueryRowContext(ctx, `SELECT count(*) FROM holds WHERE agent = $1 AND digest LIKE 'grant %' AND created_ms > $2`,
		agent, now.Add(-time.Minute).UnixMilli()).Scan(&recent)
	if err == nil && recent >= MaxGrantRequests {
		return tooFast{}
	}
	return err
}
