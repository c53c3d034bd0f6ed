package gateway

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
)

// A Progress is what an agent may know of a hold that it is not waiting in.
type Progress struct {
	HoldID  string           `json:"hold_id"`
	Status  approvals.Status `json:"status"`
	Expires time.Time        `json:"expires"`
	Message string           `json:"message"`

	Pending bool `json:"-"`
	Failed  bool `json:"-"` // it is over, and nothing was sent
}

// Bars refuses an identity that has expired, or that an operator has shut out.
// It is for questions, which are no actions; passing it permits nothing.
func (g *Gate) Bars(id *Identity) *Refusal {
	if cause, err := g.current().objects(id); err != nil {
		return &Refusal{Cause: cause, Reason: err.Error()}
	}
	return nil
}

// Progress returns nil and no refusal if the agent has no such hold.
func (g *Gate) Progress(ctx context.Context, id *Identity, holdID string) (*Progress, *Refusal) {
	if refusal := g.Bars(id); refusal != nil {
		return nil, refusal
	}
	done := g.takeTurn(id.Agent) // a card may be megabytes long
	hold, err := g.Holds.Get(ctx, holdID)
	done()
	if err != nil && !errors.Is(err, approvals.ErrUnknown) {
		return nil, &Refusal{Cause: Unavailable, Reason: "the gateway cannot read its holds"}
	}
	if hold.Agent != id.Agent {
		return nil, nil
	}
	p := &Progress{HoldID: hold.ID, Status: hold.Status, Expires: hold.Expires}
	switch hold.Status {
	case approvals.Pending:
		p.Pending, p.Message = true, "wirelatch has not sent this: it waits for a person. Poll until it is approved, then send the same request again."
	case approvals.Approved:
		p.Message = "It is approved, and has not been sent. Send the same request again before it expires."
	case approvals.Used:
		p.Message = "The approval has been used."
	case approvals.Denied:
		p.Failed, p.Message = true, strings.TrimSuffix("It was not sent: "+hold.Refuser()+" refused it: "+hold.Note, ": ")
	default:
		p.Failed, p.Message = true, "It was not sent, and the hold is over. Send the request again to ask anew."
	}
	return p, nil
}
