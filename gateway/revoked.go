package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/internal/access"
)

// ErrTokenRevoked is why a revoked token is refused. Agents may see it.
var ErrTokenRevoked = errors.New("the token has been revoked")

// revocations are the tokens that only their revocation keeps out. None is ever
// lifted, and each call of a tool may add one, so all standings share one set.
type revocations struct {
	byID sync.Map // of *access.Token

	// Under the gate's changing lock.
	added, kept int // since the last sweep, and by it
}

// check returns nil unless the token with this id has been revoked.
func (r *revocations) check(id string) error {
	if token, ok := r.byID.Load(id); ok {
		return because(ErrTokenRevoked, token.(*access.Token).Revoked.Reason)
	}
	return nil
}

func (r *revocations) add(tokens []access.Token) {
	for _, token := range tokens {
		r.byID.Store(token.ID, &token)
	}
	if r.added += len(tokens); r.added <= r.kept {
		return
	}
	r.added, r.kept = 0, 0
	now := time.Now()
	for id, token := range r.byID.Range {
		if now.Before(token.(*access.Token).Expires) {
			r.kept++
		} else {
			r.byID.Delete(id)
		}
	}
}

// loadRevoked puts in force every revocation in the store.
func (g *Gate) loadRevoked(ctx context.Context) error {
	tokens, err := g.Access.RevokedTokens(ctx)
	if err != nil {
		return fmt.Errorf("reading the gateway's state: %w", err)
	}
	g.shutOut(tokens)
	return nil
}

// hearRevoked puts in force the revocations of these tokens, which a replica has stored.
func (g *Gate) hearRevoked(ctx context.Context, ids []string) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return g.revoked.check(id) != nil })
	if len(ids) == 0 {
		return nil
	}
	tokens, err := g.Access.RevokedAmong(ctx, ids)
	g.shutOut(tokens)
	return err
}

// shutOut refuses revoked tokens from now on, and ends their connections and waits.
func (g *Gate) shutOut(tokens []access.Token) {
	if len(tokens) == 0 {
		return
	}
	g.changing.Lock()
	g.revoked.add(tokens)
	g.publish(new(*g.standing.Load()))
	g.changing.Unlock()
	for key := range g.watches.Range {
		if w := key.(*watch); g.revoked.check(w.request.Identity.TokenID) != nil {
			g.review(w)
		}
	}
}
