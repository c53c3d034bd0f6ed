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
	Source  string // the block as its author wrote it

	Scope
	Agents []string // nil means all

	When    hcl.Expression // the rule matches only where this is true
	Require hcl.Expression // a matched effect is denied where this is false

	// RequireText is Require as its author wrote it, for refusals to quote.
	RequireText string

	Reason  string
	Timeout time.Duration

	// Granted keeps the rule off except where a [Grant] switches it on.
	Granted bool

	// Mask marks a deny that was written as a mask.
	Mask bool

	Budget Budget

	RowLimits
	Approval
}

// An Approval says who must agree to what a rule holds. The zero Approval asks
// for any one person.
type Approval struct {
	Chain  []Step   `json:"chain,omitempty"`
	Quorum int      `json:"quorum,omitempty"` // different people
	People []string `json:"people,omitempty"` // nil means anyone
	Signed bool     `json:"signed,omitempty"`

	// ApprovesAlone lets a model's approval stand without a person's.
	ApprovesAlone bool `json:"approves_alone,omitempty"`
}

// A Step is one approver in a chain.
type Step struct {
	Approver string `json:"approver"`
	Model    bool   `json:"model,omitempty"`
}

// PeopleNeeded is how many different people it takes.
func (a *Approval) PeopleNeeded() int {
	steps := 0
	for _, step := range a.Chain {
		if !step.Model {
			steps++
		}
	}
	return max(1, steps, a.Quorum)
}

// Waivable reports whether a grant can stand in for the approval.
func (a *Approval) Waivable() bool { return !a.Signed && a.PeopleNeeded() == 1 }

// Type is the word that the rule's block starts with.
func (r *Rule) Type() string {
	if r.Mask {
		return "mask"
	}
	return r.Verdict.String()
}

func (r *Rule) String() string {
	return fmt.Sprintf("%s %q", r.Type(), r.Name)
}

// An Endpoint is a name that rules can refer to, with the protocols it speaks.
type Endpoint struct {
	Name         string
	Vocabularies []*Vocabulary
}
