package gateway

import (
	"context"
	"time"
)

// AwaitBar returns once [Gate.Bars] would refuse the identity, or nil if ctx ends first.
// Losing the shared state for a while does not count.
func (g *Gate) AwaitBar(ctx context.Context, id *Identity) *Refusal {
	for {
		replaced := g.current().replaced
		if refusal := g.Bars(id); refusal != nil && refusal.Cause != Unavailable {
			return refusal
		}
		// A timer stands still while the machine sleeps, and a token's time does not.
		select {
		case <-replaced:
		case <-time.After(min(time.Until(id.Expires), time.Minute)):
		case <-ctx.Done():
			return nil
		}
	}
}
