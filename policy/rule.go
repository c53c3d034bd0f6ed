package policy

import (
	"fmt"
	"time"

	"github.com/hashicorp/hcl/v2"
)

// Located is text with the place where it was written.
type Located struct {
	Text string
	At   hcl.Range
}

// A Rule gives the effects in its scope a verdict.
type Rule struct {
	Verdict Verdict
	Name    string
	At      hcl.Range

	Scope
	Agents []string // nil means all

	When    hcl.Expression // the rule matches only where this is true
	Require hcl.Expression // a matched effect is denied where this is false

	// RequireText is Require as its author wrote it, for refusals to quote.
	RequireText string

	Reason  string
	Timeout time.Duration
}

func (r *Rule) String() string {
	return fmt.Sprintf("%s %q", r.Verdict, r.Name)
}

// An Endpoint is a name that rules can refer to, with the protocols it speaks.
type Endpoint struct {
	Name         string
	Vocabularies []*Vocabulary
}
