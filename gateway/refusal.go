package gateway

import (
	"cmp"
	"strings"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// A Cause is the kind of reason for a refusal.
type Cause int

const (
	Denied       Cause = iota // by the policy, or for an undeclared endpoint
	Unreadable                // the action had a Problem
	Unidentified              // the token or the agent is no longer valid
	Outdated                  // the endpoint changed under the connection
	Declined                  // a person refused the hold
	Unanswered                // the hold ran out, or its client left
	Cancelled                 // the agent withdrew the hold
	Unavailable               // the gateway cannot record
	Stopped                   // an operator has stopped or paused the agent
	Deferred                  // the hold is open, and its client would rather ask again than wait
	OverLimit                 // it ran, passed a row limit, and was undone
	OverBudget                // a rule's budget for the agent has run out
)

// A Refusal tells an agent why not. Each protocol renders it in its own form.
type Refusal struct {
	Cause   Cause
	Effect  string // as in "delete public.orders"; may be empty
	Rule    string // the rule's name; may be empty
	Reason  string
	AuditID audit.ID
	HoldID  string

	// Note is what the agent's owner has left for it, if anything.
	Note string

	// Problem is the action's own, when the cause is Unreadable.
	Problem error

	hint string
}

func newRefusal(id audit.ID, r *Request, ruling *ruling) *Refusal {
	refusal := &Refusal{Cause: ruling.cause, Reason: ruling.Reason, AuditID: id, HoldID: ruling.holdID}
	if ruling.Effect != nil {
		refusal.Effect = plaintext.Effect(r.Protocol, ruling.Effect.String())
	}
	if ruling.Rule != nil {
		refusal.Rule = ruling.Rule.Name
	}
	if ruling.Rule != nil && ruling.Rule.Mask {
		refusal.hint = "Nothing was sent. Name only the other columns there; to export a table, use COPY (SELECT ...) TO."
	}
	if ruling.note != "" {
		refusal.Reason += ": " + ruling.note
	}
	if ruling.cause == Unreadable {
		refusal.Problem = r.Action.Problem
	}
	return refusal
}

// Error is the refusal in one line.
func (r *Refusal) Error() string {
	text := "wirelatch denied this"
	if r.Effect != "" {
		text = "wirelatch denied " + r.Effect
	}
	if r.Rule != "" {
		text += ` (rule "` + r.Rule + `")`
	}
	if text += ": " + r.Reason; r.Note != "" {
		text += ". A note from your owner: " + r.Note
	}
	return text
}

// Reference names the records that an operator can look up.
func (r *Refusal) Reference() string {
	var ids []string
	if r.AuditID != "" {
		ids = append(ids, "Audit id "+string(r.AuditID)+".")
	}
	if r.HoldID != "" {
		ids = append(ids, "Hold "+r.HoldID+".")
	}
	return strings.Join(ids, " ")
}

// Hint says what to try next.
func (r *Refusal) Hint() string {
	if r.Reason == policy.NeedsGrant {
		return "Ask for one with `wirelatch grant request`, or do without it."
	}
	if r.ShuttingDown() {
		return "Nothing was sent. Connect again in a moment and retry; a hold stays open for the same action."
	}
	switch r.Cause {
	case OverBudget:
		return "Nothing was sent. Send less at once, wait for the budget to fill again, or ask the operator and quote the audit id."
	case OverLimit:
		return r.hint
	case Unreadable:
		return "Nothing was sent. Correct the request and try again."
	case Unidentified:
		return "Ask the operator for a new environment from `wirelatch env`."
	case Outdated:
		return "Connect again and retry."
	case Declined:
		return "Do not retry the same action. Ask the person you work for how to go on."
	case Unanswered, Cancelled:
		return "Nothing was sent. Retry when someone is there to approve it."
	case Stopped:
		return "Nothing was sent. Do not look for another way; wait until the operator resumes you."
	case Unavailable:
		return "Nothing was sent. Tell the operator, and retry later."
	default:
		return cmp.Or(r.hint, "Retrying will not help. Do without it, or ask the operator to change the policy and quote the audit id.")
	}
}
