package gateway

import (
	"context"

	"github.com/wirelatch/wirelatch/internal/config"
)

// InviteBackend returns a secret that lets one machine join under the name, once that is on record.
func (g *Gate) InviteBackend(ctx context.Context, name, by string) (string, error) {
	if err := config.CheckBackendName(name); err != nil {
		return "", err
	}
	if err := g.Audit.Event(ctx, "backend-invited", by, name); err != nil {
		return "", err
	}
	return g.Access.InviteBackend(ctx, name)
}

// RemoveBackend forgets a backend's key and invitation.
func (g *Gate) RemoveBackend(ctx context.Context, name, by string) error {
	err := g.Access.RemoveBackend(ctx, name)
	if err == nil {
		g.Note(context.WithoutCancel(ctx), "backend-removed", by, name)
	}
	return err
}
