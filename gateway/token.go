package gateway

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/wirelatch/wirelatch/internal/access"
)

// Tokens lists them oldest first, those lately expired too.
func (g *Gate) Tokens(ctx context.Context) ([]access.Token, error) { return g.Access.Tokens(ctx) }

// RevokeTokens refuses the chosen tokens from now on and ends their connections.
// It returns those that were active.
func (g *Gate) RevokeTokens(ctx context.Context, choice access.TokenChoice, by, reason string) (tokens []access.Token, err error) {
	revocation := access.Revocation{By: by, Reason: g.remark(reason), Time: time.Now()}
	ctx = context.WithoutCancel(ctx) // what is stored must be in force too
	tokens, err = g.Access.RevokeTokens(ctx, choice, revocation)
	g.shutOut(tokens)
	if err == nil && len(tokens) == 0 && choice.Agent != "" {
		err = knownAgent(g.Config(), choice.Agent)
	}
	for _, token := range tokens {
		g.Note(ctx, "token-revoked", by, strings.TrimSpace(token.ID+" of "+token.Agent+" "+revocation.Reason))
	}
	return tokens, err
}

// LendToken mints a token that can do what the identity's own can, for a tool that
// runs on its behalf. Call end when the tool has.
func (g *Gate) LendToken(ctx context.Context, id *Identity, ttl time.Duration) (token string, end func(), _ error) {
	defer g.takeTurn(id.Agent)()
	token, tokenID, err := g.Access.Lend(ctx, id.Agent, min(time.Until(id.Expires), ttl), id.Profiles)
	return token, func() {
		defer g.takeTurn(id.Agent)()
		if _, err := g.RevokeTokens(ctx, access.TokenChoice{ID: tokenID}, "wirelatch", "the tool that it was for has ended"); err != nil {
			g.Log.Error("a tool's token was not revoked", "token", tokenID, "error", err)
		}
	}, err
}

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

func (b *brake) apply(ctx context.Context, host string) {
	if !b.allows(host) {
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
