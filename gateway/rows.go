package gateway

import "fmt"

// RowCaps tell a protocol what to count. It must refuse an action that it cannot
// count, and undo a statement that passes a cap before the client sees it succeed.
type RowCaps struct {
	// Statement caps the rows that each statement changes, and Action those that
	// all of the action's statements change together.
	Statement, Action RowCap

	// Result caps the rows that each statement returns.
	Result RowCap

	// Budget is the most that [Permit.SpendRows] could accept. Unless it is zero,
	// that must be told of each statement's rows before they are committed.
	Budget int64
}

// Counts reports whether changed rows must be counted.
func (c *RowCaps) Counts() bool {
	return c != nil && (c.Budget != 0 || c.Statement.Rows != 0 || c.Action.Rows != 0)
}

// A RowCap is a number of rows, and what an agent is told of it. Zero rows is no cap.
type RowCap struct {
	Rows int64
	Rule string

	// Name ends the sentence "it changed 9 rows, more than ...".
	Name string
	Hint string

	// Aside is how many rows do not count, in tables that only triggers reach.
	Aside int64

	// Secret keeps Rows from the agent, because it comes from a preview.
	Secret bool
}

// rowCaps returns nil for an action that has none.
func (r *ruling) rowCaps() *RowCaps {
	changed, returned := r.Limits.Changed, r.Limits.Returned
	if changed == nil && returned == nil && r.unasked == 0 && r.draft.mostRows() == 0 && (r.shown == nil || r.shown.MaxRows == 0) {
		return nil
	}
	caps := &RowCaps{Budget: r.draft.mostRows()}
	if changed != nil {
		caps.Statement = RowCap{
			Rows: changed.MaxRows, Rule: changed.Name, Name: fmt.Sprintf("max_rows = %d", changed.MaxRows),
			Hint: "Check that its condition picks only the rows that you mean. If it does, ask the operator and quote the audit id.",
		}
	}
	if returned != nil {
		caps.Result = RowCap{
			Rows: returned.MaxResultRows, Rule: returned.Name, Name: fmt.Sprintf("max_result_rows = %d", returned.MaxResultRows),
			Hint: "Ask for fewer rows, with WHERE, LIMIT or an aggregate.",
		}
	}
	if r.unasked != 0 {
		caps.Action = RowCap{
			Rows: r.unasked, Rule: r.Rule.Name, Name: fmt.Sprintf("the %d that need no approval", r.unasked),
			Hint: "Send it again, and it will be held for a person to approve.",
		}
	} else if r.shown != nil {
		caps.Action = RowCap{
			Rows: r.shown.MaxRows, Aside: r.shown.TriggerRows, Name: "the approval allows", Secret: true,
			Hint: "Send it again, and the approver will see the new count.",
		}
	}
	return caps
}

// OverCap is the refusal of a statement that has passed a cap. It did what, as in
// "changed 9 rows".
func (p *Permit) OverCap(limit RowCap, what string) *Refusal {
	return &Refusal{Cause: OverLimit, Rule: limit.Rule, Reason: "it " + what + ", more than " + limit.Name, AuditID: p.ID, HoldID: p.holdID, hint: limit.Hint}
}
