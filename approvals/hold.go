// Package approvals keeps the actions that wait for a person.
//
// An approval is for one exact action, releases one waiter once, and lapses
// with its hold. The first answer wins, and silence denies.
package approvals

import "time"

// MaxWaitInTransaction bounds a hold that keeps a transaction's locks waiting too.
const MaxWaitInTransaction = 2 * time.Minute

// A Card is all that a person needs to judge an action. It holds no secret,
// but much of it is the agent's own text, to be shown only as text.
type Card struct {
	Agent    string   `json:"agent"`
	Endpoint string   `json:"endpoint"`
	Rules    []string `json:"rules"`
	Reason   string   `json:"reason,omitempty"`
	Effects  []string `json:"effects"`
	Text     string   `json:"text"`
	Params   []string `json:"params,omitempty"`

	// Details are further lines that bear on the action, such as headers.
	Details []string `json:"details,omitempty"`

	// BodySize is the length of the body, which [Queue.Body] returns.
	BodySize int `json:"body_size,omitempty"`

	InTransaction bool `json:"in_transaction,omitempty"`
}

// A Status is how far a hold has come.
type Status string

// A hold starts as Pending. Only Pending and Approved can still change.
const (
	Pending   Status = "pending"
	Approved  Status = "approved"
	Used      Status = "used"
	Denied    Status = "denied"
	Expired   Status = "expired"
	Withdrawn Status = "withdrawn"
)

// A Hold is a card and what became of it.
type Hold struct {
	ID string `json:"id"`
	Card
	Status     Status    `json:"status"`
	Created    time.Time `json:"created"`
	Expires    time.Time `json:"expires"`
	AnsweredBy string    `json:"answered_by,omitempty"`
	Note       string    `json:"note,omitempty"`
}

// An Answer is a person's word on a hold. The zero Answer denies.
type Answer struct {
	Approve bool   `json:"approve"`
	By      string `json:"by"`
	Note    string `json:"note,omitempty"`
}
