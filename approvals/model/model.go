// Package model has a language model review a hold against a written policy.
//
// The model sees the whole action or none of it. Anything but a clear verdict
// denies, and whether its approval is enough is for the rule to say.
package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/approvals"
)

// APIKey is the attribute that holds the key.
const APIKey = "api_key"

const answered = "answered" // the memo of a hold that has had its review

// An Approver is one model with one policy.
type Approver struct {
	API    API
	URL    string // below which the API's own path comes
	HasKey bool
	Model  string
	Policy string

	MaxBytes int // of an action, as the model is shown it
	Timeout  time.Duration
	Client   func() (*http.Client, error)
}

// Run has nothing to keep running.
func (Approver) Run(context.Context, approvals.Desk) error { return nil }

// Show reviews a hold once, when its turn comes.
func (a Approver) Show(ctx context.Context, desk approvals.Desk, hold approvals.Hold, memo string) (string, error) {
	if memo == answered || !hold.Turn(desk.Name()) {
		return memo, nil
	}
	answer, err := a.review(ctx, desk, hold)
	if ctx.Err() != nil {
		return memo, ctx.Err() // the gateway is stopping or reloading, and will ask again
	}
	if err != nil {
		desk.Log().Warn("denying an action that a model could not review", "hold", hold.ID, "error", err)
		answer = approvals.Answer{Note: "the review failed; the gateway's log says why"}
	}
	answer.By, answer.Account = desk.Name(), "model:"+desk.Name()
	_, err = desk.Answer(ctx, hold.ID, answer)
	if err != nil && !errors.Is(err, approvals.ErrOver) && !errors.Is(err, approvals.ErrRepeated) {
		return memo, err
	}
	return answered, nil
}

func (a Approver) review(ctx context.Context, desk approvals.Desk, hold approvals.Hold) (answer approvals.Answer, err error) {
	tooLarge := approvals.Answer{Note: fmt.Sprintf("it is too large to be reviewed whole; keep it under %d bytes", a.MaxBytes)}
	if len(hold.Text)+hold.BodySize > a.MaxBytes {
		return tooLarge, nil
	}
	body, err := desk.Body(ctx, hold.ID)
	if err != nil {
		return answer, err
	}
	if !hold.HasBody(body) {
		return answer, approvals.ErrOver
	}
	action, err := describe(hold.Card, body)
	if err != nil || len(action) > a.MaxBytes {
		return tooLarge, err
	}
	var key string
	if a.HasKey {
		if key, err = desk.Secret(ctx, APIKey); err != nil {
			return answer, err
		}
	}
	asked := newPrompt(a.Policy, action)
	reply, err := a.complete(ctx, key, asked)
	if err != nil {
		return answer, err
	}
	if answer, err = asked.verdict(reply); answer.Approve && !utf8.Valid(body) {
		answer = approvals.Answer{Pass: true, Note: "its body is not text, which a model cannot vouch for"}
	}
	return answer, err
}
