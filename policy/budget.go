package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
)

// A Budget limits what one agent does under a rule in any stretch of time as
// long as Window. Zero actions or rows is no limit.
type Budget struct {
	Actions, Rows int64
	Window        time.Duration

	// Over is the verdict past it. Where that is Hold, what a person has
	// approved is not counted.
	Over Verdict
}

// String is as in "100 actions and 500 rows in 1h0m0s".
func (b Budget) String() string {
	var limits []string
	if b.Actions != 0 {
		limits = append(limits, fmt.Sprintf("%d actions", b.Actions))
	}
	if b.Rows != 0 {
		limits = append(limits, fmt.Sprintf("%d rows", b.Rows))
	}
	return strings.Join(limits, " and ") + " in " + b.Window.String()
}

// on returns the budget as it applies to a verb, which is zero if it does not.
func (b Budget) on(verb *VerbSpec) Budget {
	if verb.Rows&MayChangeRows == 0 {
		b.Rows = 0
	}
	if b.Actions == 0 && b.Rows == 0 {
		return Budget{}
	}
	return b
}

func checkBudget(rule *Rule, selectors []selector) hcl.Diagnostics {
	if rule.Budget.Rows == 0 || len(selectors) == 0 || slices.ContainsFunc(selectors, func(s selector) bool { return rule.Budget.on(s.verb).Rows != 0 }) {
		return nil
	}
	return hcl.Diagnostics{ErrorAt(rule.At, "%s has no use for budget_rows, which needs a postgres endpoint and a verb that changes rows; use budget_actions", rule)}
}

// A Charge is a budget that an action draws on.
type Charge struct {
	Rule   *Rule
	Effect *Effect // the first that the rule touches

	// Budget has no Rows if the action changes none under this rule.
	Budget
}

// Charges lists the budgets of all the rules that touch the action, by rule.
func (s *Set) Charges(a *Action) (charges []Charge) {
	if rules := s.endpoints[a.Endpoint]; rules == nil || !rules.budgeted {
		return nil
	}
	var space [32]uint64
	for i := range a.Effects {
		effect := &a.Effects[i]
		clear(space[:])
		entries, found := s.candidates(a.Endpoint, effect, space[:])
		for j := range found.all {
			e := entries[j]
			budget := e.rule.Budget.on(e.verb)
			if budget == (Budget{}) || !s.drawsOn(e, a, effect) {
				continue
			}
			if known := slices.IndexFunc(charges, func(c Charge) bool { return c.Rule == e.rule }); known >= 0 {
				charges[known].Rows = max(charges[known].Rows, budget.Rows)
			} else {
				charges = append(charges, Charge{e.rule, effect, budget})
			}
		}
	}
	slices.SortFunc(charges, func(a, b Charge) int { return cmp.Compare(a.Rule.String(), b.Rule.String()) })
	return charges
}

// drawsOn does not ask that the rule cover the effect, or a wider target would cost nothing.
func (s *Set) drawsOn(e *entry, a *Action, effect *Effect) bool {
	if !e.names(a.Agent) || !e.touches(&effect.Target) || e.rule.Granted && s.grantFor(a, effect, "", (*selector).touches) == nil {
		return false
	}
	applies, _ := e.evaluate(a, effect)
	return applies
}

// WaivedBy reports whether an approval under these holds is as good as the one
// that the action would need past the budget.
func (c Charge) WaivedBy(approved []*Rule) bool {
	return c.Over == Hold && slices.ContainsFunc(approved, func(hold *Rule) bool {
		terms := *c.Rule
		if terms.Timeout = hold.Timeout; len(terms.Chain) == 0 {
			terms.Chain = hold.Chain
		}
		return hold.asksAsMuchAs(&terms)
	})
}

// Exceed makes the decision what it is once the charge's budget has run out. No
// grant and no above_rows gets past the hold that this may add.
func (d *Decision) Exceed(charge Charge) {
	reason := "it would pass the agent's budget of " + charge.Rule.Budget.String()
	switch {
	case d.Verdict == Deny:
	case charge.Over == Deny:
		*d = Decision{Effect: charge.Effect, Rule: charge.Rule, Reason: reason}
	default:
		hold := *charge.Rule
		hold.Verdict, hold.Reason = Hold, strings.TrimPrefix(hold.Reason+"; "+reason, "; ")
		others := slices.DeleteFunc(slices.Clone(d.Holds), func(rule *Rule) bool { return rule.String() == charge.Rule.String() })
		d.Verdict, d.Effect, d.Rule, d.Reason, d.Holds = Hold, charge.Effect, &hold, hold.Reason, append(others, &hold)
		d.Limits.asks = true
	}
}
