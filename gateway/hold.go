package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// ErrWithdrawn, as the cause that ends a [Wait]'s context, withdraws the hold.
// Any other cause leaves it open for an identical retry.
var ErrWithdrawn = errors.New("the agent cancelled it")

const clientLeft = "the client left before it could run"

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

	// Preview finds out what the action would do, for the card.
	Preview Previewer

	InTransaction bool

	// Detached leaves a pending hold open and returns at once, as [Deferred].
	Detached bool

	// Started tells the client what it is waiting for.
	Started func(holdID string, until time.Time)

	// Reread updates the request's action after the wait, for protocols in which
	// the same bytes can come to mean something else.
	Reread func()

	// Done stops watching the client.
	Done func()
}

// over reports whether the client, or the call that it is waiting in, has ended.
func (w *Wait) over(ctx context.Context) bool { return w.Context.Err() != nil || ctx.Err() != nil }

// hold waits for one answer. It returns Hold again when that answer was spent
// on another waiter, or no longer fits the action or the policy. The action was
// first held at since.
func (g *Gate) hold(ctx context.Context, r *Request, held ruling, since time.Time) ruling {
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
	preview, ok := g.preview(ctx, r, wait, &held)
	if !ok {
		return held
	}
	if preview.passesUnasked(&held) {
		return g.passUnasked(r, held)
	}
	held.shown = g.shownPreview(preview)
	digest := digestOf(r, wait, held.Holds)
	timeout := held.Timeout()
	if wait.InTransaction {
		// Being held anew does not buy the transaction's locks more time.
		timeout = min(timeout, (approvals.MaxWaitInTransaction - time.Since(since)).Round(time.Second))
	}
	hold, ok := g.awaitAnswer(ctx, r, wait, digest, &held, timeout)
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
	case wait.over(ctx):
		g.abandon(ctx, wait, &now)
		return now
	case now.waits(r) || (now.Verdict == policy.Hold && digestOf(r, wait, now.Holds) != digest):
		return now // after a pause, the approval is still there
	}
	switch used, err := g.Holds.Use(ctx, hold.ID); {
	case err != nil:
		g.storeFailed(err, &now)
	case used:
		now.used, now.approved, now.shown = hold.ID, append(ruleNames(now.Holds), hold.Rules...), hold.Preview
		now.Verdict, now.Reason, now.answeredBy, now.note, now.lapses = policy.Allow, "", hold.AnsweredBy, hold.Note, hold.Expires
	}
	return now
}

// awaitAnswer opens the hold and waits. When it reports false, it has turned
// held into a denial.
func (g *Gate) awaitAnswer(ctx context.Context, r *Request, wait *Wait, digest string, held *ruling, timeout time.Duration) (approvals.Hold, bool) {
	hold, err := g.openHold(ctx, r, wait, digest, held, timeout)
	switch {
	case wait.over(ctx):
		g.abandon(ctx, wait, held)
		return hold, false
	case err != nil:
		g.storeFailed(err, held)
		return hold, false
	}
	// A shared hold may outlast what is left of this transaction's wait.
	until := slices.MinFunc([]time.Time{hold.Expires, time.Now().Add(timeout)}, time.Time.Compare)
	if hold.Status == approvals.Pending {
		g.Log.Info("waiting for a person", "hold", hold.ID, "agent", hold.Agent, "endpoint", hold.Endpoint,
			"effect", plaintext.Effect(r.Protocol, g.redactEffect(*held.Effect).String()))
		if wait.Started != nil {
			wait.Started(hold.ID, until)
		}
		if wait.Detached {
			held.deny(Deferred, "it waits for a person")
			return hold, false
		}
	}
	waitCtx, cancel := context.WithDeadline(wait.Context, until)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	go g.whenBarred(waitCtx, r.Identity, cancel)
	hold, err = g.Holds.Wait(waitCtx, hold.ID)
	if err == nil && hold.Status == approvals.Approved && g.Access.Replica != nil {
		err = g.awaitApproval(waitCtx, hold.ID)
	}
	g.answering.Lock() // the answer goes on record before what comes of it
	cause, barred := g.standing.Load().bars(r.Identity)
	g.answering.Unlock()
	switch {
	case barred != nil:
		held.deny(cause, barred.Error())
		g.dropBarred(ctx, held.holdID, r.Identity)
	case wait.over(ctx):
		g.abandon(ctx, wait, held)
	case hold.Status == approvals.Denied:
		held.deny(Declined, hold.Refuser()+" refused it")
		held.answeredBy, held.note = hold.AnsweredBy, hold.Note
	case waitCtx.Err() != nil && g.Draining():
		held.deny(Unavailable, ErrShuttingDown.Error())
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
	action := g.redactAction(r, nil)
	card := approvals.Card{
		Agent: action.Agent, Endpoint: action.Endpoint, Kind: r.Endpoint.Kind, Needs: g.needsOf(r, held),
		Rules: ruleNames(held.Holds), Reason: g.forCard(reasons(held.Holds)),
		Effects: mapSlice(mapSlice(action.Effects, describeEffect), g.forCard), Text: g.forCard(action.Text),
		Params: mapSlice(action.Params, g.forCard), Details: mapSlice(wait.Details, g.forCard), InTransaction: wait.InTransaction,
		Preview: held.shown,
	}
	lasting := context.WithoutCancel(ctx)
	body, done := g.redactBody(wait.Body), g.takeTurn(action.Agent)
	hold, err := g.Holds.Open(lasting, digest, card, body, timeout)
	done()
	if err != nil {
		return hold, err
	}
	opened := *held
	opened.holdID = hold.ID
	if _, err := g.record(ctx, r, &opened); err != nil {
		return hold, errors.Join(err, g.Holds.Withdraw(lasting, hold.ID)) // it is on no record
	}
	held.holdID = hold.ID
	g.summon(hold)
	return hold, nil
}

// dropBarred ends the hold of an agent that was shut out as it was being opened,
// or whose token was revoked.
func (g *Gate) dropBarred(ctx context.Context, holdID string, id *Identity) {
	ctx = context.WithoutCancel(ctx)
	var err error
	if order := g.standing.Load().order(id.Agent); order != nil && order.Mode == approvals.Stopped {
		err = g.denyHolds(ctx, *order)
	} else {
		err = g.Holds.Withdraw(ctx, holdID)
	}
	if err != nil {
		g.Log.Error("a hold could not be ended", "hold", holdID, "error", err)
	}
}

func (g *Gate) abandon(ctx context.Context, wait *Wait, held *ruling) {
	if !errors.Is(context.Cause(wait.Context), ErrWithdrawn) {
		held.deny(Unanswered, clientLeft)
		return
	}
	held.deny(Cancelled, ErrWithdrawn.Error())
	if held.holdID == "" {
		return
	}
	if err := g.Holds.Withdraw(context.WithoutCancel(ctx), held.holdID); err != nil {
		g.storeFailed(err, held)
	}
}

func (g *Gate) storeFailed(err error, held *ruling) {
	if errors.Is(err, approvals.ErrTooMany) {
		held.deny(Unanswered, err.Error())
		return
	}
	g.storeFaults.Do(func() { g.Log.Error("denying an action whose hold could not be stored", "error", err) })
	held.deny(Unavailable, "the gateway cannot store the hold")
}

// finishHold tells a hold's approvers what happened, without keeping the client waiting.
func (g *Gate) finishHold(id string, outcome Outcome) {
	g.finishing.Go(func() {
		if err := g.Holds.Finish(context.Background(), id, approvals.Outcome{Rows: outcome.Rows, Status: outcome.Status, Error: outcome.Error}); err != nil {
			g.Log.Warn("a hold's outcome could not be stored", "hold", id, "error", err)
		}
	})
}

// whenBarred calls end if an operator shuts the identity out, or the gateway drains, before ctx ends.
func (g *Gate) whenBarred(ctx context.Context, id *Identity, end func()) {
	for {
		s := g.standing.Load()
		if _, err := s.bars(id); err != nil {
			end()
			return
		}
		select {
		case <-s.replaced:
		case <-g.drain.begun:
			end()
			return
		case <-ctx.Done():
			return
		}
	}
}

// reasons gives each of the rules' reasons once.
func reasons(rules []*policy.Rule) string {
	var all []string
	for _, rule := range rules {
		if rule.Reason != "" && !slices.Contains(all, rule.Reason) {
			all = append(all, rule.Reason)
		}
	}
	return strings.Join(all, "; ")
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
	fmt.Fprintf(hash, "%q %q %q %q %q %v\n",
		r.Action.Agent, r.Endpoint.Definition, mapSlice(r.Action.Effects, describeEffect), r.Action.Params, ruleNames(rules), wait.InTransaction)
	for _, rule := range rules {
		fmt.Fprintf(hash, "%v\n", rule.Approval)
	}
	for _, part := range append([][]byte{[]byte(r.Action.Text), wait.Body}, wait.Exact...) {
		fmt.Fprintf(hash, "%d\n", len(part))
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
