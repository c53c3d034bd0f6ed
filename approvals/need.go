package approvals

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// ErrRepeated means that this person's approval has already been counted.
var ErrRepeated = errors.New("your approval is already counted, and someone else must give the next")

// A Need is what one hold rule asks for.
type Need struct {
	Rule string `json:"rule"`
	policy.Approval

	// Exact is what an approval for a while would cover, and Scope is that in
	// words. They are empty if there can be no such approval.
	Exact []policy.Exact `json:"exact,omitempty"`
	Scope []string       `json:"scope,omitempty"`
}

// A tally is how far the votes go toward one need.
type tally struct {
	Need
	passed  []bool // for each step of the chain
	people  []Vote
	alone   bool // a model has approved, and may
	stoodIn bool // a step was passed in person, and not through its approver
}

func (h Hold) tallies() []*tally {
	needs := h.Needs
	if len(needs) == 0 {
		needs = []Need{{}}
	}
	tallies := make([]*tally, len(needs))
	for i, need := range needs {
		tallies[i] = &tally{Need: need, passed: make([]bool, len(need.Chain))}
		for _, vote := range h.Votes {
			_ = tallies[i].count(vote) // it may have been for another rule
		}
	}
	return tallies
}

func (t *tally) met() bool {
	return t.alone || (!slices.Contains(t.passed, false) && t.short() == 0)
}

// short is how many more people must approve. Whoever stands in for one step
// may have answered another under a second account, so then it takes a head count.
func (t *tally) short() int {
	needed := max(1, t.Quorum)
	if t.stoodIn {
		needed = t.PeopleNeeded()
	}
	return max(0, needed-t.different())
}

// asks reports whether it is the approver's turn. Once the chain is through,
// any of its people can make up the quorum.
func (t *tally) asks(approver string) bool {
	if t.met() {
		return false
	}
	if next := slices.Index(t.passed, false); next >= 0 {
		return t.Chain[next].Approver == approver
	}
	return slices.Contains(t.Chain, policy.Step{Approver: approver})
}

// count takes an approval or a pass, or says why it is of no use to this need.
func (t *tally) count(v Vote) error {
	inPerson := v.inPerson()
	step := slices.IndexFunc(t.Chain, func(s policy.Step) bool { return s.Approver == v.Via })
	switch {
	case v.denies():
		return nil
	case !inPerson && !t.asks(v.Via):
		return fmt.Errorf("it is not the turn of approver %q", v.Via)
	case !inPerson && t.Chain[step].Model:
		t.passed[step], t.alone = true, v.Approve && t.ApprovesAlone
		return nil
	case !v.Approve:
		return errors.New("only a model can pass a hold on; approve or deny it")
	case t.People != nil && !slices.Contains(t.People, v.Person):
		return fmt.Errorf("rule %q takes approvals only from %s", t.Rule, strings.Join(t.People, ", "))
	case t.Signed && !v.Signed:
		return fmt.Errorf("rule %q takes only signed approvals; use a passkey in the console, or `wirelatch holds approve --key`", t.Rule)
	case slices.ContainsFunc(t.people, func(p Vote) bool { return p.Account == v.Account || (p.Person != "" && p.Person == v.Person) }):
		return ErrRepeated
	}
	if inPerson {
		step = t.nextForPeople() // a person can stand in for people, never for a model
	}
	if step >= 0 {
		t.passed[step], t.stoodIn = true, t.stoodIn || inPerson
	}
	t.people = append(t.people, v)
	return nil
}

func (t *tally) nextForPeople() int {
	for i, step := range t.Chain {
		if !step.Model && !t.passed[i] {
			return i
		}
	}
	return -1
}

// different is how many of those who approved are known to be different people:
// all that are declared, or all that one approver vouches for. A place vouches
// for nobody: one person is often both the gateway's user and root, or has two logins.
func (t *tally) different() int {
	declared, most, byVia := 0, min(1, len(t.people)), map[string]int{}
	for _, vote := range t.people {
		if vote.Person != "" {
			declared++
		}
		if !vote.inPerson() {
			byVia[vote.Via]++
		}
		most = max(most, declared, byVia[vote.Via])
	}
	return most
}

// with returns the pending hold as a vote leaves it, or why the vote is no use.
func (h Hold) with(v Vote) (Hold, error) {
	if v.denies() {
		h.Status, h.AnsweredBy, h.Note, h.Votes = Denied, v.By, v.Note, append(slices.Clone(h.Votes), v)
		return h, nil
	}
	if v.Approve && h.isModel(v.Via) && !slices.ContainsFunc(h.Needs, func(n Need) bool { return n.ApprovesAlone }) {
		v.Approve, v.Pass = false, true
	}
	var objection error
	counted, met := false, true
	for _, t := range h.tallies() {
		if t.met() {
			continue
		}
		if err := t.count(v); err == nil {
			counted = true
		} else if objection == nil {
			objection = err
		}
		met = met && t.met()
	}
	if !counted {
		return h, objection
	}
	if h.Votes = append(slices.Clone(h.Votes), v); met {
		h.Status, h.AnsweredBy = Approved, h.approvedBy()
		for _, vote := range h.Votes {
			if vote.Approve && vote.Note != "" {
				h.Note = vote.Note
			}
		}
	}
	return h, nil
}

func (h Hold) isModel(approver string) bool {
	return slices.ContainsFunc(h.Needs, func(n Need) bool {
		return slices.Contains(n.Chain, policy.Step{Approver: approver, Model: true})
	})
}

// Turn reports whether the hold is waiting for the named approver.
func (h Hold) Turn(approver string) bool {
	return h.Status == Pending && slices.ContainsFunc(h.tallies(), func(t *tally) bool { return t.asks(approver) })
}

// Waiting says in words what a pending hold still needs.
func (h Hold) Waiting() (lines []string) {
	for _, t := range h.tallies() {
		if h.Status == Pending && !t.met() && !slices.Contains(lines, t.String()) {
			lines = append(lines, t.String())
		}
	}
	return lines
}

func (t *tally) String() string {
	var steps, terms []string
	for i, step := range t.Chain {
		if !t.passed[i] {
			steps = append(steps, step.Approver)
		}
	}
	text := "a person"
	switch short := t.short(); {
	case short > 1:
		text = fmt.Sprintf("%d different people", short)
	case len(t.people) > 0:
		text = "one more person"
	}
	if steps != nil {
		if t.short() > 1 {
			terms = append(terms, text)
		}
		text = strings.Join(steps, ", then ")
	}
	if t.short() > 0 && t.different() < len(t.people) {
		terms = append(terms, "approvals from different places add up only for those in person blocks")
	}
	if t.People != nil {
		terms = append(terms, "from among "+strings.Join(t.People, ", "))
	}
	if t.Signed {
		terms = append(terms, "signed")
	}
	if terms != nil {
		text += " (" + strings.Join(terms, "; ") + ")"
	}
	return text
}
