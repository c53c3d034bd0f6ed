package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/policy"
)

// ErrWithdrawn, as the cause that ends a [Wait]'s context, withdraws the hold.
// Any other cause leaves it open for an identical retry.
var ErrWithdrawn = errors.New("the agent cancelled it")

// A Waiter is a protocol's side of a hold.
type Waiter interface {
	// PrepareWait gathers the whole action and starts to watch the client. It
	// is called again if the action must be held anew. An error denies.
	PrepareWait(ctx context.Context) (*Wait, error)
}

// A Wait is one action that is about to be held. Its functions may be nil.
type Wait struct {
	// Context ends when the client has gone or cancelled.
	Context context.Context

	// Exact is everything that makes this action what it is, unredacted: an
	// approval fits only a retry with the same parts. Body need not be repeated.
	Exact [][]byte

	// Details and Body are shown to the approver, beside the action's text.
	Details []string
	Body    []byte

	InTransaction bool

	// Started tells the client what it is waiting for.
	Started func(holdID string, until time.Time)

	// Reread updates the request's action after the wait, for protocols in which
	// the same bytes can come to mean something else.
	Reread func()

	// Done stops watching the client.
	Done func()
}

// hold waits for one answer. It returns Hold again when that answer was spent
// on another waiter, or no longer fits the action or the policy.
func (g *Gate) hold(ctx context.Context, r *Request, held ruling) ruling {
	if r.Waiter == nil {
		held.deny(Denied, "it needs a person's approval, which cannot be waited for here")
		return held
	}
	wait, err := r.Waiter.PrepareWait(ctx)
	if err != nil {
		held.deny(Denied, "it needs a person's approval, and "+err.Error())
		return held
	}
	if wait.Done != nil {
		defer wait.Done()
	}
	digest := digestOf(r, wait, held.Holds)
	hold, ok := g.awaitAnswer(ctx, r, wait, digest, &held)
	if !ok {
		return held
	}
	if wait.Reread != nil {
		wait.Reread()
	}
	now := g.decide(r)
	now.holdID = hold.ID
	switch {
	case now.Verdict == policy.Deny:
		return now
	case wait.Context.Err() != nil:
		g.abandon(ctx, wait, &now)
		return now
	case now.Verdict == policy.Hold && digestOf(r, wait, now.Holds) != digest:
		return now
	}
	switch used, err := g.Holds.Use(ctx, hold.ID); {
	case err != nil:
		g.storeFailed(err, &now)
	case used:
		now.approved = ruleNames(now.Holds)
		now.Verdict, now.Reason, now.answeredBy, now.note, now.lapses = policy.Allow, "", hold.AnsweredBy, hold.Note, hold.Expires
	}
	return now
}

// awaitAnswer opens the hold and waits. When it reports false, it has turned
// held into a denial.
func (g *Gate) awaitAnswer(ctx context.Context, r *Request, wait *Wait, digest string, held *ruling) (approvals.Hold, bool) {
	timeout := held.Timeout()
	if wait.InTransaction {
		timeout = min(timeout, approvals.MaxWaitInTransaction)
	}
	hold, err := g.openHold(ctx, r, wait, digest, held, timeout)
	if err != nil {
		g.storeFailed(err, held)
		return hold, false
	}
	// A shared hold may have been opened outside a transaction, for longer.
	until := slices.MinFunc([]time.Time{hold.Expires, time.Now().Add(timeout)}, time.Time.Compare)
	if hold.Status == approvals.Pending {
		g.Log.Info("waiting for a person", "hold", hold.ID, "agent", hold.Agent, "endpoint", hold.Endpoint, "effect", g.Redact(held.Effect.String()))
		if wait.Started != nil {
			wait.Started(hold.ID, until)
		}
	}
	waitCtx, cancel := context.WithDeadline(wait.Context, until)
	defer cancel()
	hold, err = g.Holds.Wait(waitCtx, hold.ID)
	switch {
	case wait.Context.Err() != nil:
		g.abandon(ctx, wait, held)
	case hold.Status == approvals.Denied:
		held.deny(Declined, "a person refused it")
		held.answeredBy, held.note = hold.AnsweredBy, hold.Note
	case hold.Status == approvals.Expired || waitCtx.Err() != nil:
		held.deny(Unanswered, fmt.Sprintf("nobody approved it within %v", timeout))
	case err != nil:
		g.storeFailed(err, held)
	default:
		return hold, true
	}
	return hold, false
}

func (g *Gate) openHold(ctx context.Context, r *Request, wait *Wait, digest string, held *ruling, timeout time.Duration) (approvals.Hold, error) {
	if err := g.Audit.Err(); err != nil {
		return approvals.Hold{}, err // ask nobody about what cannot be recorded
	}
	action := g.redactAction(&r.Action)
	card := approvals.Card{
		Agent: action.Agent, Endpoint: action.Endpoint, Rules: ruleNames(held.Holds), Reason: held.Reason,
		Effects: mapSlice(action.Effects, describeEffect), Text: action.Text, Params: action.Params,
		Details: mapSlice(wait.Details, g.Redact), InTransaction: wait.InTransaction,
	}
	hold, err := g.Holds.Open(ctx, digest, card, g.redactBody(wait.Body), timeout)
	if err == nil {
		held.holdID = hold.ID
		_, err = g.record(ctx, r, held)
	}
	return hold, err
}

func (g *Gate) abandon(ctx context.Context, wait *Wait, held *ruling) {
	if !errors.Is(context.Cause(wait.Context), ErrWithdrawn) {
		held.deny(Unanswered, "the client left before it could run")
		return
	}
	held.deny(Cancelled, ErrWithdrawn.Error())
	if err := g.Holds.Withdraw(context.WithoutCancel(ctx), held.holdID); err != nil {
		g.storeFailed(err, held)
	}
}

func (g *Gate) storeFailed(err error, held *ruling) {
	if errors.Is(err, approvals.ErrTooMany) {
		held.deny(Unanswered, err.Error())
		return
	}
	g.Log.Error("denying an action whose hold could not be stored", "error", err)
	held.deny(Unavailable, "the gateway cannot store the hold")
}

// Answer settles a hold on a person's word, and records it.
func (g *Gate) Answer(ctx context.Context, id string, answer approvals.Answer) (approvals.Hold, error) {
	if err := g.Audit.Err(); err != nil {
		return approvals.Hold{}, fmt.Errorf("the answer cannot be recorded: %w", err)
	}
	answer.Note = g.Redact(answer.Note)
	hold, err := g.Holds.Answer(ctx, id, answer)
	if err != nil {
		return hold, err
	}
	kind := "hold-denied"
	if answer.Approve {
		kind = "hold-approved"
	}
	g.Note(ctx, kind, answer.By, id)
	return hold, nil
}

func describeEffect(e policy.Effect) string {
	if e.Implied {
		return e.String() + " (implied)"
	}
	return e.String()
}

func ruleNames(rules []*policy.Rule) []string {
	return mapSlice(rules, func(rule *policy.Rule) string { return rule.Name })
}

// digestOf names one exact action under the rules that hold it.
func digestOf(r *Request, wait *Wait, rules []*policy.Rule) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q\n", r.Action.Agent, r.Endpoint.Definition, mapSlice(r.Action.Effects, describeEffect), ruleNames(rules))
	for _, part := range append([][]byte{[]byte(r.Action.Text), wait.Body}, wait.Exact...) {
		fmt.Fprintf(hash, "%d\n", len(part))
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
