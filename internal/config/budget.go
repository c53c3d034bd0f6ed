package config

import (
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

// budget reads the budget of an allow or hold rule, which is zero if it has none.
func (b *block) budget() policy.Budget {
	budget := policy.Budget{Actions: b.count("budget_actions", 0), Rows: b.count("budget_rows", 0), Window: b.duration("budget_window", time.Hour)}
	if b.oneOf("over_budget", "deny", "deny", "hold") == "hold" {
		budget.Over = policy.Hold
	}
	if budget.Window < time.Second {
		b.fail(b.at("budget_window"), `budget_window is at least "1s"`)
	}
	if b.has("budget_actions") || b.has("budget_rows") {
		return budget
	}
	for _, name := range []string{"budget_window", "over_budget"} {
		if b.has(name) {
			b.fail(b.at(name), "%s has no use for %s without budget_actions or budget_rows; add one", b, name)
		}
	}
	return policy.Budget{Over: budget.Over} // so that what goes with a hold is still read
}
