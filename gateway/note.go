package gateway

import (
	"context"
	"slices"

	"github.com/wirelatch/wirelatch/internal/access"
)

// Notes lists those not yet delivered.
func (g *Gate) Notes() []access.Note { return slices.Clone(g.standing.Load().notes) }

// LeaveNote has a note ride on the agent's next refusal, in place of any
// earlier one. A note with no text takes that back.
func (g *Gate) LeaveNote(ctx context.Context, note access.Note) error {
	if err := knownAgent(g.Config(), note.Agent); err != nil {
		return err
	}
	note.Text = g.remark(note.Text)
	err := g.change(ctx, func(ctx context.Context) (err error) {
		if note.Text == "" {
			_, err = g.Access.TakeNote(ctx, note.Agent)
			return err
		}
		return g.Access.LeaveNote(ctx, note)
	})
	if err == nil {
		g.Note(ctx, "note-left", note.By, note.Agent+": "+note.Text)
	}
	return err
}

// takeNote returns the agent's note to one caller, and else "".
func (g *Gate) takeNote(ctx context.Context, agent string) (text string) {
	if !slices.ContainsFunc(g.standing.Load().notes, func(note access.Note) bool { return note.Agent == agent }) || !g.Access.Replica.InTouch() {
		return ""
	}
	err := g.change(ctx, func(ctx context.Context) (err error) {
		text, err = g.Access.TakeNote(ctx, agent)
		return err
	})
	if err != nil {
		g.Log.Error("a note could not be delivered", "agent", agent, "error", err)
	}
	return text
}
