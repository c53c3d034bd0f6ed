package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	// budgetPatience is how long a statement waits for rows that others have reserved.
	budgetPatience = 5 * time.Second

	// rememberedOverruns is how many statements are known to be too large for their budgets.
	rememberedOverruns = 1024
)

// A Pipeliner is a [Waiter] whose earlier actions may not have been sent yet.
type Pipeliner interface {
	// CatchUp returns once they have finished.
	CatchUp() error
}

// A draft is what one permitted action has taken from its budgets.
type draft struct {
	charges  []policy.Charge
	accounts []access.Account
	taken    []access.Amount

	rows    RowCap
	overrun overrun // what it would be, should it pass rows
}

// An overrun is a statement that changed more rows than a budget had left.
type overrun struct {
	rule      string
	statement [sha256.Size]byte
}

func overrunOf(r *Request, charge policy.Charge) overrun {
	return overrun{charge.Rule.String(), sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", r.Action.Agent, r.Action.Endpoint, r.Action.Text, r.Action.Params))}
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
	d := &draft{charges: charges}
	exceeded, err := g.drawPatiently(ctx, r, now, d)
	switch {
	case ctx.Err() != nil && err != nil:
		now.deny(Unanswered, clientLeft)
	case errors.Is(err, errPolicyChanged):
		now.deny(Outdated, err.Error())
	case err != nil:
		g.Log.Error("denying an action whose budget could not be checked", "error", err)
		now.deny(Unavailable, "the gateway cannot check its budget")
	case exceeded != nil:
		r.exceeded = append(r.exceeded, exceeded.Rule.String())
		now.exceed(*exceeded)
	default:
		now.draft = d
		return true
	}
	return false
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

var errPolicyChanged = errors.New("the policy changed while it waited for its budget")

// drawPatiently returns the first budget that has run out, if one has.
func (g *Gate) drawPatiently(ctx context.Context, r *Request, now *ruling, d *draft) (*policy.Charge, error) {
	for began, pause := time.Now(), time.Duration(0); ; pause = min(2*pause+time.Millisecond, 100*time.Millisecond) {
		exceeded, reserved, err := g.draw(ctx, r, now, d, time.Since(began) < budgetPatience)
		if !reserved || err != nil {
			return exceeded, err
		}
		if pipeliner, ok := r.Waiter.(Pipeliner); ok && pause == 0 {
			_ = pipeliner.CatchUp() // if that fails, so will the action
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if !g.current().rulesAlike(now.standing, r.Action.Agent) {
			return nil, errPolicyChanged
		}
	}
}

// draw takes one action from each budget, and reserves all the rows that it may
// change. If patient, it reports reserved instead of making do with fewer.
func (g *Gate) draw(ctx context.Context, r *Request, now *ruling, d *draft, patient bool) (exceeded *policy.Charge, reserved bool, err error) {
	d.accounts = mapSlice(d.charges, func(c policy.Charge) access.Account {
		return access.AccountNow(r.Action.Agent, c.Rule.String(), c.Window)
	})
	most := now.rowCaps().most(r.Statements)
	err = g.Access.Spend(ctx, d.accounts, func(spent []access.Amount) []access.Amount {
		d.taken, d.rows = nil, RowCap{}
		taken := make([]access.Amount, len(spent))
		for i, charge := range d.charges {
			left := charge.Rows - spent[i].Changed
			switch {
			case charge.Actions != 0 && spent[i].Actions >= charge.Actions,
				charge.Rows != 0 && (left <= 0 || g.overruns.Contains(overrunOf(r, charge))):
				exceeded = &d.charges[i]
				return nil
			case charge.Rows == 0 || now.Verdict != policy.Allow:
			case patient && policy.Least(left, most) > left-spent[i].Reserved:
				reserved = true
				return nil
			case left <= spent[i].Reserved:
				exceeded = &d.charges[i]
				return nil
			default:
				taken[i].Reserved = policy.Least(left-spent[i].Reserved, most)
				if taken[i].Reserved != most && policy.Least(d.rows.Rows, taken[i].Reserved) != d.rows.Rows {
					d.rows, d.overrun = budgetCap(charge, taken[i].Reserved), overrun{}
					if charge.Over == policy.Hold {
						d.overrun = overrunOf(r, charge)
					}
				}
			}
			taken[i].Actions = 1
		}
		if now.Verdict == policy.Allow {
			d.taken = taken
		}
		return d.taken
	})
	return exceeded, reserved, err
}

func budgetCap(charge policy.Charge, rows int64) RowCap {
	limit := RowCap{
		Rows: rows, Rule: charge.Rule.Name, Name: fmt.Sprintf("the %d left of the agent's budget of %v", rows, charge.Rule.Budget),
		Hint: "Change fewer rows, or wait for the budget to fill again.",
	}
	if charge.Over == policy.Hold {
		limit.Hint = "Send it again, and it will be held for a person to approve."
	}
	return limit
}

// most is how many rows an action of that many statements can change under the
// caps. Zero is any number.
func (c *RowCaps) most(statements int) int64 {
	if c == nil {
		return 0
	}
	return policy.Least(c.Action.Rows, c.Statement.Rows*int64(statements))
}

// capped adds to an action's caps what its budgets ask for.
func (d *draft) capped(caps *RowCaps) *RowCaps {
	if d == nil || !slices.ContainsFunc(d.taken, func(a access.Amount) bool { return a.Reserved != 0 }) {
		return caps
	}
	if caps == nil {
		caps = new(RowCaps)
	}
	caps.Count = true
	caps.Action.Lower(d.rows)
	return caps
}

// settleDraft turns reserved rows into changed ones. Where nobody knows how many
// changed, all of them did.
func (g *Gate) settleDraft(d *draft, outcome Outcome) {
	if d == nil {
		return
	}
	if d.overrun.rule != "" && outcome.Changed+outcome.RolledBack > d.rows.Rows {
		g.overruns.Add(d.overrun, struct{}{})
	}
	ctx, cancel := context.WithTimeout(context.Background(), budgetPatience)
	defer cancel()
	for i, taken := range d.taken {
		if taken.Reserved == 0 {
			continue
		}
		settled := access.Amount{Changed: outcome.Changed, Reserved: -taken.Reserved}
		if outcome.Uncounted {
			settled.Changed = taken.Reserved
		}
		if err := g.Access.Amend(ctx, d.accounts[i], settled); err != nil {
			g.Log.Warn("rows stay reserved until their budget's window has passed", "rule", d.charges[i].Rule.Name, "error", err)
		}
	}
}
