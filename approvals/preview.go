package approvals

// A Preview is what the gateway found that an action would do. It is for
// approvers alone: it may tell of what the agent cannot read.
type Preview struct {
	// Summary is one line, and Text any number more, such as a diff.
	Summary string `json:"summary"`
	Text    string `json:"text,omitempty"`

	// MaxRows, unless zero, is the most rows that an approval lets change.
	MaxRows int64 `json:"max_rows,omitempty"`

	// TriggerRows is how many more its triggers may change, in other tables.
	TriggerRows int64 `json:"trigger_rows,omitempty"`

	// Version, unless empty, is the only state of the target that an approval is for.
	Version string `json:"version,omitempty"`
}

// String is all that a card shows of the preview, which may be nil.
func (p *Preview) String() string {
	switch {
	case p == nil:
		return ""
	case p.Text == "":
		return p.Summary
	}
	return p.Summary + "\n" + p.Text
}
