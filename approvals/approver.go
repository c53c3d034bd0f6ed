package approvals

import (
	"context"
	"log/slog"
	"time"
)

// An Approver brings holds to someone who can answer them. One that fails or
// hangs delays no other, and the hold can still be answered elsewhere.
type Approver interface {
	// Run keeps the approver's connection or listener until ctx ends, and is
	// called again after an error. One that needs neither returns nil at once.
	Run(ctx context.Context, desk Desk) error

	// Show is called when it is first the approver's turn, and after each change
	// until the hold is over; in order for one hold, and at once for several. The
	// memo is what it last returned for this hold. An error is retried, and a memo
	// that comes with one is kept too.
	Show(ctx context.Context, desk Desk, hold Hold, memo string) (string, error)
}

// A Desk is one approver's side of the gateway.
type Desk interface {
	Name() string
	Log() *slog.Logger

	// Secret reads the one that an attribute of the approver's block names.
	Secret(ctx context.Context, attribute string) (string, error)

	Hold(ctx context.Context, id string) (Hold, error)
	Body(ctx context.Context, id string) ([]byte, error)

	// Answer's error is on record, and fit to show to whoever answered.
	Answer(ctx context.Context, id string, answer Answer) (Hold, error)

	// Refuse records an answer that the approver itself turned away.
	Refuse(ctx context.Context, holdID, who, why string)

	Supervise(ctx context.Context, order Order) error
}

// A Mode is whether an agent may act.
type Mode string

const (
	Running Mode = "running"
	Paused  Mode = "paused"  // new actions wait
	Stopped Mode = "stopped" // everything ends, and nothing new starts
)

// An Order pauses, stops or resumes one agent, or all if Agent is "".
type Order struct {
	Agent  string    `json:"agent,omitempty"`
	Mode   Mode      `json:"mode"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
}
