package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// A Request is an action and where it came from.
type Request struct {
	Identity *Identity
	Protocol string

	// Endpoint is the one that the action was read for. It is nil when the agent
	// asked for something undeclared, which Action.Problem then says.
	Endpoint *config.Endpoint

	// Action needs no Agent or Endpoint: they are filled in from the above.
	Action policy.Action

	// Waiter lets the action be held. Without one, a hold refuses it.
	Waiter Waiter

	// Trace is what [Gate.TraceOf] returned.
	Trace string

	// Repeats is the permit of this very action, if it has to be admitted again
	// before it has had any effect. A budget counts the two as one.
	Repeats *Permit

	// Recent, if set, makes a repeated action cheaper.
	Recent *Recent

	exceeded []string     // the rules whose budgets hold it
	asks     *policy.Rule // holds a [GrantRequest], in place of the policy
	counts   *RouteCounts // nil without a [Meter]
}

// A ruling is a decision, with what it rests on.
type ruling struct {
	policy.Decision
	*standing
	cause  Cause
	paused bool
	known  *allowed // if the policy has allowed these very effects before

	holdID     string
	used       string // the hold whose approval it spent
	answeredBy string
	note       string
	lapses     time.Time // of an approval
	approved   []string  // the hold rules that a person answered for

	shown   *approvals.Preview // on the card that was approved
	draft   *draft
	unasked int64 // the above_rows that let it pass a hold
}

func (r *ruling) deny(cause Cause, reason string) {
	r.Verdict, r.cause, r.Reason = policy.Deny, cause, reason
}

// Admit returns a permit only if the action is allowed, or held and approved,
// and that decision is on record. Otherwise it returns the refusal.
func (g *Gate) Admit(ctx context.Context, r *Request) (Permit, *Refusal) {
	r.exceeded = nil
	ruling := g.decide(r)
	var since time.Time // its first wait
	for ruling.Verdict != policy.Deny {
		if ruling.waits(r) {
			since = cmp.Or(since, time.Now())
			ruling = g.pause(ctx, r, ruling, since)
		} else if !g.budget(ctx, r, &ruling) {
			continue
		} else if ruling.Verdict == policy.Hold {
			since = cmp.Or(since, time.Now())
			ruling = g.hold(ctx, r, ruling, since)
		} else {
			break
		}
	}
	if ruling.cause == Deferred {
		return Permit{}, newRefusal("", r, &ruling) // the hold is on record, and has not ended
	}
	id, refusal := g.settle(ctx, r, &ruling)
	if refusal != nil {
		if ruling.used != "" {
			g.finishHold(ruling.used, Outcome{Error: refusal.Reason})
		}
		return Permit{}, refusal
	}
	return Permit{
		ID: id, gate: g, config: ruling.config, standing: ruling.standing, endpoint: r.Endpoint, identity: r.Identity, holdID: ruling.used,
		started: time.Now(), lapses: ruling.lapses, approved: ruling.approved, Rows: ruling.rowCaps(), Shown: ruling.shown,
		draft: ruling.draft, counts: r.counts,
	}, nil
}

// Screen refuses, on record, an action that Admit would deny outright. It is
// for a step that only prepares an action; passing it permits nothing.
func (g *Gate) Screen(ctx context.Context, r *Request) *Refusal {
	ruling := g.decide(r)
	if ruling.Verdict == policy.Deny {
		_, refusal := g.settle(ctx, r, &ruling)
		return refusal
	}
	if err := g.Audit.Err(); err != nil {
		return g.unrecorded(err)
	}
	return nil
}

// Verdict is what the policy would say now. It neither records nor permits.
func (g *Gate) Verdict(r *Request) policy.Verdict { return g.decide(r).Verdict }

func (g *Gate) decide(r *Request) ruling {
	result := ruling{standing: g.current()}
	r.Action.Agent, r.Action.Profiles = r.Identity.Agent, r.Identity.Profiles
	if r.Endpoint != nil {
		r.Action.Endpoint = r.Endpoint.Name
	}
	if cause, err := result.objects(r.Identity); err != nil {
		result.deny(cause, err.Error())
		return result
	}
	result.paused = result.order(r.Identity.Agent) != nil
	if r.Action.Problem == nil && !sameEndpoint(r.Endpoint, result.config) {
		result.deny(Outdated, "the endpoint's configuration has changed")
		return result
	}
	result.Decision, result.known = r.decide(result.config.Policy)
	if r.exceeded != nil {
		result.exceedAgain(r)
	}
	if r.asks != nil && r.Action.Problem == nil {
		result.Decision = r.heldForGrant()
	}
	if r.Action.Problem != nil && r.Endpoint != nil {
		result.cause = Unreadable
	}
	return result
}

func sameEndpoint(endpoint *config.Endpoint, cfg *config.Config) bool {
	if endpoint == nil {
		return false
	}
	current := cfg.Endpoints[endpoint.Name]
	return current == endpoint || (current != nil && current.Definition == endpoint.Definition)
}

// settle records a final ruling, and turns anything but a recorded allow into a refusal.
func (g *Gate) settle(ctx context.Context, r *Request, ruling *ruling) (audit.ID, *Refusal) {
	if (ruling.holdID != "" || ruling.paused) && ruling.Verdict == policy.Deny {
		ctx = context.WithoutCancel(ctx) // a wait's end is recorded even if its client has gone
	}
	id, err := g.record(ctx, r, ruling)
	switch {
	case err != nil && errors.Is(err, context.Cause(ctx)):
		return "", &Refusal{Cause: Unanswered, Reason: clientLeft}
	case err != nil:
		return "", g.unrecorded(err)
	case ruling.Verdict != policy.Allow:
		refusal := newRefusal(id, r, ruling)
		// A client that has gone hears nothing, and some protocols show a problem alone.
		if ruling.Reason != clientLeft && refusal.Problem == nil && ruling.cause != Unidentified {
			refusal.Note = g.takeNote(ctx, r.Identity.Agent)
		}
		return "", refusal
	}
	return id, nil
}

func (g *Gate) record(ctx context.Context, r *Request, ruling *ruling) (audit.ID, error) {
	// A budget, hold or pause may have changed the ruling since the policy gave it.
	known := ruling.known
	if known != nil && (ruling.Verdict != policy.Allow || ruling.holdID != "" || ruling.answeredBy != "" || ruling.Rule != known.decision.Rule) {
		known = nil
	}
	entry := audit.Entry{
		Action: g.redactAction(r, known), Protocol: r.Protocol, Client: r.Identity.Client, TokenID: r.Identity.TokenID,
		Decision: ruling.Decision, HoldID: ruling.holdID, AnsweredBy: ruling.answeredBy, Note: ruling.note, Trace: r.Trace,
	}
	if ruling.Grant != nil && entry.Note == "" && ruling.Verdict != policy.Deny {
		entry.Note = ruling.Grant.Label
	}
	entry.Decision.Reason = g.Redact(entry.Decision.Reason)
	if effect := entry.Decision.Effect; effect != nil && entry.Action != &r.Action {
		entry.Decision.Effect = new(g.redactEffect(*effect))
	}
	if known != nil && entry.Action == &r.Action && entry.Decision.Reason == "" {
		entry.Repeated = &known.fields
	}
	id, err := g.Audit.Decided(ctx, &entry)
	if err == nil && g.Meter != nil {
		g.Meter.decided(r, ruling.Verdict)
	}
	return id, err
}

func (g *Gate) unrecorded(err error) *Refusal {
	g.Meter.unrecorded()
	g.auditFaults.Do(func() { g.Log.Error("denying an action that could not be recorded", "error", err) })
	return &Refusal{Cause: Unavailable, Reason: "the gateway cannot write its audit log"}
}
