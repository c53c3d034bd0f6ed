package gateway

import (
	"context"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/wirelatch/wirelatch/audit"
)

const (
	// An address has this many bad tokens refused at once, and one more each
	// badTokenDelay. The refusal of any other comes that late.
	badTokenBurst = 10
	badTokenDelay = 2 * time.Second

	trackedAddresses = 4096
)

// A brake slows those who keep showing bad tokens. Good tokens never meet it.
type brake struct {
	mu        sync.Mutex
	addresses *lru.Cache[netip.Prefix, *rate.Limiter]
}

// LoginFailed records that a client was turned away, and slows its address down.
func (g *Gate) LoginFailed(ctx context.Context, host, why string) {
	g.Note(ctx, audit.EventLoginFailed, host, why)
	if !g.brake.allows(host) {
		select {
		case <-time.After(badTokenDelay):
		case <-ctx.Done():
		}
	}
}

func (b *brake) allows(host string) bool {
	address, _ := netip.ParseAddr(host) // clients without one share the zero address
	address = address.Unmap()
	network, _ := address.Prefix(min(64, address.BitLen())) // one machine can have a whole /64
	b.mu.Lock()
	defer b.mu.Unlock()
	limiter, known := b.addresses.Get(network)
	if !known {
		limiter = rate.NewLimiter(rate.Every(badTokenDelay), badTokenBurst)
		b.addresses.Add(network, limiter)
	}
	return limiter.Allow()
}
