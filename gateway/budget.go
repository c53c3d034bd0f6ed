package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	// rememberedOverruns is how many statements are known to be too large for their budgets.
	rememberedOverruns = 1024

	spendTimeout = 10 * time.Second
)

// A draft is what an action draws on.
type draft struct {
	charges   []policy.Charge
	statement [sha256.Size]byte
}

// An overrun is a statement that changed more rows than a rule's budget had left.
type overrun struct {
	rule      string
	statement [sha256.Size]byte
}

// An excess is how many rows an overrun changed, and until when that is held against it.
type excess struct {
	rows  int64
	until time.Time
}

// budget draws on the budgets of an action that is about to be allowed. It only
// looks at those of a held one, so that nobody is asked in vain. It reports
// false if the ruling has changed.
func (g *Gate) budget(ctx context.Context, r *Request, now *ruling) bool {
	a := &r.Action
	charges := slices.DeleteFunc(now.config.Policy.Charges(a), func(c policy.Charge) bool {
		return c.Over == policy.Hold && slices.Contains(r.exceeded, c.Rule.String()) || now.used != "" && c.WaivedBy(now.Holds)
	})
	if len(charges) == 0 {
		return true
	}
	d := &draft{charges, sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", a.Agent, a.Endpoint, a.Text, a.Params))}
	actions := func(c policy.Charge) int64 {
		if c.Actions == 0 || r.Repeats.paid(c) {
			return 0
		}
		return int64(max(1, a.Bundled))
	}
	due := func(c policy.Charge) (amount access.Amount) {
		if now.Verdict == policy.Allow {
			amount.Actions = actions(c)
		}
		return amount
	}
	exceeded, refusal := g.spend(ctx, a.Agent, charges, due, func(c policy.Charge, spent access.Amount) bool {
		return (c.Actions == 0 || spent.Actions+actions(c) <= c.Actions) && (c.Rows == 0 || spent.Rows+g.leastRows(c, d) <= c.Rows)
	})
	switch {
	case refusal != nil:
		now.deny(refusal.Cause, refusal.Reason)
	case exceeded != nil:
		r.exceeded = append(r.exceeded, exceeded.Rule.String())
		now.exceed(*exceeded)
	default:
		now.draft = d
		return true
	}
	return false
}

// Budgeted reports whether the action drew on a budget, so that its like may be refused next time.
func (p *Permit) Budgeted() bool { return p.draft != nil }

// paid reports whether the permit, which may be nil, was counted against the charge's budget.
func (p *Permit) paid(charge policy.Charge) bool {
	return p != nil && p.draft != nil && slices.ContainsFunc(p.draft.charges, func(c policy.Charge) bool { return c.Rule.String() == charge.Rule.String() })
}

// leastRows is how many rows must be left of a budget for the statement to be tried.
func (g *Gate) leastRows(c policy.Charge, d *draft) int64 {
	if last, known := g.overruns.Get(overrun{c.Rule.String(), d.statement}); known && c.Over == policy.Hold && time.Now().Before(last.until) {
		return last.rows
	}
	return 1
}

// spend adds what is due to every budget, or to none if it returns one that it does not fit.
func (g *Gate) spend(ctx context.Context, agent string, charges []policy.Charge, due func(policy.Charge) access.Amount,
	fits func(policy.Charge, access.Amount) bool,
) (exceeded *policy.Charge, _ *Refusal) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spendTimeout)
	defer cancel()
	defer g.takeTurn(agent)()
	accounts := mapSlice(charges, func(c policy.Charge) access.Account {
		return access.Account{Agent: agent, Rule: c.Rule.String(), Window: c.Window, Due: due(c)}
	})
	err := g.Access.Spend(ctx, accounts, func(i int, spent access.Amount) bool {
		if !fits(charges[i], spent) {
			exceeded = &charges[i]
		}
		return exceeded == nil
	})
	if err != nil {
		g.Log.Error("denying an action whose budget could not be checked", "error", err)
		return nil, &Refusal{Cause: Unavailable, Reason: "the gateway cannot check its budget"}
	}
	return exceeded, nil
}

// exceedAgain keeps the holds that budgets have added, when the action is decided anew.
func (r *ruling) exceedAgain(request *Request) {
	for _, charge := range r.config.Policy.Charges(&request.Action) {
		if charge.Over == policy.Hold && slices.Contains(request.exceeded, charge.Rule.String()) {
			r.exceed(charge)
		}
	}
}

func (r *ruling) exceed(charge policy.Charge) {
	if r.unasked != 0 {
		r.unasked, r.note = 0, ""
	}
	if r.Exceed(charge); r.Verdict == policy.Deny {
		r.cause = OverBudget
	}
}

// mostRows is the least of the draft's budgets of rows, or zero if there is none.
func (d *draft) mostRows() (most int64) {
	if d != nil {
		for _, charge := range d.charges {
			most = policy.Least(most, charge.Rows)
		}
	}
	return most
}

// SpendRows takes the rows that a statement has changed from the action's
// budgets. After a refusal the protocol must undo the statement. It did what, as
// in "changed 9 rows".
func (p *Permit) SpendRows(rows int64, what string) *Refusal {
	if p.draft.mostRows() == 0 || rows == 0 {
		return nil
	}
	charges := slices.DeleteFunc(slices.Clone(p.draft.charges), func(c policy.Charge) bool { return c.Rows == 0 })
	exceeded, refusal := p.gate.spend(context.Background(), p.identity.Agent, charges, func(policy.Charge) access.Amount { return access.Amount{Rows: rows} },
		func(c policy.Charge, spent access.Amount) bool { return spent.Rows+rows <= c.Rows })
	if exceeded == nil {
		return refusal
	}
	limit := RowCap{
		Rule: exceeded.Rule.Name, Name: "is left of the agent's budget of " + exceeded.Rule.Budget.String(),
		Hint: "Change fewer rows, or wait for the budget to fill again.",
	}
	if exceeded.Over == policy.Hold {
		p.gate.overruns.Add(overrun{exceeded.Rule.String(), p.draft.statement}, excess{rows, time.Now().Add(exceeded.Window)})
		limit.Hint = "Send it again, and it will be held for a person to approve."
	}
	return p.OverCap(limit, what)
}
