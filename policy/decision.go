package policy

import "time"

// A Verdict is the policy's answer. Test for Allow, never for "not Deny".
type Verdict int

const (
	Deny Verdict = iota // also what an unset Verdict means
	Hold
	Allow
)

func (v Verdict) String() string {
	switch v {
	case Allow:
		return "allow"
	case Hold:
		return "hold"
	default:
		return "deny"
	}
}

// Unevaluated is in the reason for a denial that a when or require caused by failing.
const Unevaluated = "could not be evaluated: "

// A Decision is the verdict on an action, and what led to it.
type Decision struct {
	Verdict Verdict

	// Effect is the strictest effect. It is nil when the action has none, or
	// was refused before any was looked at.
	Effect *Effect

	// Rule decided Effect. It is nil when no rule matched.
	Rule *Rule

	// Reason explains a deny or hold to the agent and the approver.
	Reason string

	// Holds are all the hold rules that matched, when the verdict is Hold.
	Holds []*Rule

	// Grant is one that the verdict rests on, if any.
	Grant *Grant

	// Limits bound the rows of an action that is allowed or held.
	Limits Limits
}

// Timeout is how long a held action waits: the least of its rules' timeouts.
func (d Decision) Timeout() time.Duration {
	var least time.Duration
	for i, rule := range d.Holds {
		if i == 0 || rule.Timeout < least {
			least = rule.Timeout
		}
	}
	return least
}
