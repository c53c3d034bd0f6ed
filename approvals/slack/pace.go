package slack

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"
	"golang.org/x/time/rate"
)

// errTooSoon means that a call was not made.
var errTooSoon = errors.New("too many calls to Slack; try again in a moment")

// A pace keeps the calls of one method within Slack's rate and its Retry-After.
type pace struct {
	limiter   *rate.Limiter
	notBefore atomic.Int64  // in Unix nanoseconds
	front     chan struct{} // full while someone is first in line
}

func newPace(perMinute rate.Limit, burst int) *pace {
	return &pace{limiter: rate.NewLimiter(perMinute/60, burst), front: make(chan struct{}, 1)}
}

// delay is how long the next call must wait.
func (p *pace) delay() time.Duration {
	refill := (1 - p.limiter.Tokens()) / float64(p.limiter.Limit())
	return max(time.Until(time.Unix(0, p.notBefore.Load())), time.Duration(refill*float64(time.Second)))
}

// try makes the call only if that can be done now.
func (p *pace) try(call func() error) error {
	if p.delay() > 0 || !p.limiter.Allow() {
		return errTooSoon
	}
	err := call()
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		p.notBefore.Store(time.Now().Add(limited.RetryAfter).UnixNano())
		return errTooSoon
	}
	return explain(err)
}

// inTurn runs step once [pace.try] would go ahead, and again if Slack asks for a
// wait. Nothing is reserved, so a step with nothing left to send delays no other.
func (p *pace) inTurn(ctx context.Context, step func() error) error {
	select {
	case p.front <- struct{}{}:
		defer func() { <-p.front }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		select {
		case <-time.After(p.delay()):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := step(); !errors.Is(err, errTooSoon) {
			return err
		}
	}
}

// refusalOf returns the code of an `ok: false` answer after which nothing has
// happened, or "" for any other error.
func refusalOf(err error) string {
	refusal, _ := errors.AsType[slack.SlackErrorResponse](err)
	switch refusal.Err {
	case "internal_error", "fatal_error", "request_timeout", "service_unavailable":
		return "" // part of the call may have succeeded
	}
	return refusal.Err
}

// explain adds the next step to the errors that an operator can mend.
func explain(err error) error {
	switch refusalOf(err) {
	case "not_in_channel", "channel_not_found", "is_archived":
		return fmt.Errorf("%w; check the channel's id, and invite the app there with /invite @Wirelatch", err)
	case "invalid_auth", "not_authed", "token_revoked", "account_inactive", "not_allowed_token_type":
		return fmt.Errorf("%w; check bot_token, which starts with xoxb-, and app_token, which starts with xapp-", err)
	case "missing_scope":
		return fmt.Errorf("%w; give the app the scopes in deploy/slack-manifest.yaml and install it again", err)
	}
	return err
}
