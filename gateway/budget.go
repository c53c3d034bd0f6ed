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

// budget draws on the budgets of an action that is about to be allowed. It only
// looks at those of a held one, so that nobody is asked in vain. It reports
// false if the ruling has changed.
func (g *Gate) budget(ctx context.Context, r *Request, now *ruling) bool {
	charges := slices.DeleteFunc(now.config.Policy.Charges(&r.Action), func(c policy.Charge) bool {
		return c.Over == policy.Hold && (now.used != "" || slices.Contains(r.exceeded, c.Rule.String()))
	})
	if len(charges) == 0 {
		return true
	}
	a := &r.Action
	d := &draft{charges, sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", a.Agent, a.Endpoint, a.Text, a.Params))}
	var amount access.Amount
	if now.Verdict == policy.Allow {
		amount.Actions = 1
	}
	exceeded, refusal := g.spend(ctx, a.Agent, charges, amount, func(c policy.Charge, spent access.Amount) bool {
		return (c.Actions == 0 || spent.Actions < c.Actions) &&
			(c.Rows == 0 || spent.Rows < c.Rows && (c.Over == policy.Deny || !g.overruns.Contains(overrun{c.Rule.String(), d.statement})))
	})
	switch {
	case refusal != nil:
		now.deny(refusal.Cause, refusal.Reason)
	case exceeded != nil:
		r.exceeded = append(r.exceeded, exceeded.Rule.String())
		now.exceed(*exceeded)
	default:
		if d.charges = slices.DeleteFunc(charges, func(c policy.Charge) bool { return c.Rows == 0 }); len(d.charges) > 0 {
			now.draft = d
		}
		return true
	}
	return false
}

// spend adds the amount to every budget, or to none if it returns one that it does not fit.
func (g *Gate) spend(ctx context.Context, agent string, charges []policy.Charge, amount access.Amount,
	fits func(policy.Charge, access.Amount) bool,
) (exceeded *policy.Charge, _ *Refusal) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spendTimeout)
	defer cancel()
	accounts := mapSlice(charges, func(c policy.Charge) access.Account {
		return access.Account{Agent: agent, Rule: c.Rule.String(), Window: c.Window}
	})
	err := g.Access.Spend(ctx, accounts, amount, func(i int, spent access.Amount) bool {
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

// mostRows is the least of the draft's budgets, or zero if there is no draft.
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
	if p.draft == nil || rows == 0 {
		return nil
	}
	exceeded, refusal := p.gate.spend(context.Background(), p.identity.Agent, p.draft.charges, access.Amount{Rows: rows},
		func(c policy.Charge, spent access.Amount) bool { return spent.Rows+rows <= c.Rows })
	if exceeded == nil {
		return refusal
	}
	limit := RowCap{
		Rule: exceeded.Rule.Name, Name: "is left of the agent's budget of " + exceeded.Rule.Budget.String(),
		Hint: "Change fewer rows, or wait for the budget to fill again.",
	}
	if exceeded.Over == policy.Hold {
		p.gate.overruns.Add(overrun{exceeded.Rule.String(), p.draft.statement}, struct{}{})
		limit.Hint = "Send it again, and it will be held for a person to approve."
	}
	return p.OverCap(limit, what)
}
