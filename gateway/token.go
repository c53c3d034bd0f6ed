package gateway

import (
	"context"
	"strings"
	"time"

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
