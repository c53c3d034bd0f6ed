// Package approvals keeps the actions that wait for a person.
//
// An approval is for one exact action, releases one waiter once, and lapses
// with its hold. One refusal settles a hold, and silence denies.
package approvals

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// MaxWaitInTransaction bounds a hold that keeps a transaction's locks waiting too.
const MaxWaitInTransaction = 2 * time.Minute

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
	Status  Status    `json:"status"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`

	// AnsweredBy and Note are those of the answers that settled it.
	AnsweredBy string `json:"answered_by,omitempty"`
	Note       string `json:"note,omitempty"`

	Votes   []Vote   `json:"votes,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

// An Outcome is how an approved action ended.
type Outcome struct {
	Rows   int64  `json:"rows,omitempty"`
	Status string `json:"status,omitempty"` // a command tag or an HTTP status
	Error  string `json:"error,omitempty"`
}

func (o Outcome) String() string {
	switch {
	case o.Error != "":
		return "it failed: " + o.Error
	case o.Rows == 1:
		return "it ran: " + o.Status + ", 1 row"
	case o.Rows > 1:
		return fmt.Sprintf("it ran: %s, %d rows", o.Status, o.Rows)
	}
	return strings.TrimSuffix("it ran: "+o.Status, ": ")
}

// The places where a person can answer without being asked. No approver's name
// can be one of these.
const (
	ViaTerminal = "the terminal"
	ViaConsole  = "the console"
	ViaKey      = "a key"
)

// An Answer is someone's word on a hold. The zero Answer denies.
type Answer struct {
	Approve bool `json:"approve"`

	// Pass leaves it to the next approver. Only a model can.
	Pass bool `json:"pass,omitempty"`

	// For also approves the same effects, under the same rules, for this long.
	For time.Duration `json:"for,omitempty"`

	Note string `json:"note,omitempty"`

	// By is the name to show, and Account the proven "REALM:ID" behind it.
	By      string `json:"by"`
	Account string `json:"-"`

	// Via is an approver's name or a place. The default is the terminal.
	Via string `json:"-"`

	// Verify checks Signature. If nil, that must be by a key in the configuration.
	Signature *Signature `json:"signature,omitempty"`
	Verify    Verifier   `json:"-"`
}

// A Vote is an answer that the gateway has checked.
type Vote struct {
	Approve bool          `json:"approve"`
	Pass    bool          `json:"pass,omitempty"`
	For     time.Duration `json:"for,omitempty"`
	Note    string        `json:"note,omitempty"`
	By      string        `json:"by"`
	Account string        `json:"account,omitempty"`
	Person  string        `json:"person,omitempty"` // the account's owner, if the configuration says
	Via     string        `json:"via,omitempty"`
	Signed  bool          `json:"signed,omitempty"`
	Time    time.Time     `json:"time"`
}

// String may hold a model's own text, and must be escaped like the agent's.
func (v Vote) String() string {
	did := "denied"
	switch {
	case v.Pass:
		did = "passed it on"
	case v.For > 0:
		did = "approved for " + v.For.String()
	case v.Approve:
		did = "approved"
	}
	if v.Signed {
		did = "signed and " + did
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %s, through %s: %s", v.By, did, v.Via, v.Note), ": ")
}

func (v Vote) inPerson() bool { return v.Via == ViaTerminal || v.Via == ViaConsole || v.Via == ViaKey }

func (v Vote) denies() bool { return !v.Approve && !v.Pass }

// Over reports whether nothing more will become of the hold.
func (h Hold) Over() bool {
	return h.Status != Pending && h.Status != Approved && (h.Status != Used || h.Outcome != nil)
}

// GrantFor is how long everyone who approved was willing to approve for.
func (h Hold) GrantFor() time.Duration {
	var lengths []time.Duration
	for _, vote := range h.Votes {
		if vote.Approve && !h.isModel(vote.Via) {
			lengths = append(lengths, vote.For)
		}
	}
	if lengths == nil {
		return 0
	}
	return slices.Min(lengths)
}

// Refuser says what kind of approver denied the hold, without naming anyone.
func (h Hold) Refuser() string {
	if last := len(h.Votes) - 1; last >= 0 && h.Votes[last].denies() && h.isModel(h.Votes[last].Via) {
		return "a reviewing model"
	}
	return "a person"
}

func (h Hold) approvedBy() string {
	var names []string
	for _, vote := range h.Votes {
		if vote.Approve && !slices.Contains(names, vote.By) {
			names = append(names, vote.By)
		}
	}
	return strings.Join(names, ", ")
}

// Summary says where the hold stands, in one line that is safe to show.
func (h Hold) Summary() string {
	approved := "Approved by " + h.AnsweredBy
	if length := h.GrantFor(); length > 0 {
		approved += " for " + length.String()
	}
	var text string
	switch {
	case h.Status == Pending:
		if text = "Waiting for " + strings.Join(h.Waiting(), ", and "); h.approvedBy() != "" {
			text += "; approved so far by " + h.approvedBy()
		}
	case h.Status == Denied:
		text = strings.TrimSuffix("Denied by "+h.AnsweredBy+": "+h.Note, ": ")
	case h.Status == Withdrawn:
		text = "Withdrawn; it did not run"
	case h.Status == Expired && h.AnsweredBy == "":
		text = "Expired; it did not run"
	case h.Status == Expired:
		text = approved + ", but the agent did not come back in time; it did not run"
	case h.Status == Approved:
		text = approved + "; it has not run yet"
	case h.Outcome == nil:
		text = approved + "; it has started"
	default:
		text = approved + "; " + h.Outcome.String()
	}
	return plaintext.Line(text)
}
