package gateway

import (
	"context"

	"github.com/wirelatch/wirelatch/audit"
)

// LoginFailed records that a peer with no token was turned away, and slows its address down.
func (g *Gate) LoginFailed(ctx context.Context, host, why string) {
	g.Note(ctx, audit.EventLoginFailed, host, why)
	g.brake.apply(ctx, host)
}
