package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/store"
	"github.com/wirelatch/wirelatch/policy"
)

// A standing is all that a decision rests on. It never changes, so that
// deciding takes no lock and reads no database; a change publishes the next.
type standing struct {
	// config is loaded, with the grants in its policy.
	loaded, config *config.Config

	orders []approvals.Order
	notes  []access.Note
	peers  map[string]access.Peer // by id
	grants []access.Grant
	until  time.Time // when the first of the grants expires

	// These answer from memory too.
	revoked *revocations
	signer  *credentials.Signer
	replica *store.Replica

	replaced chan struct{}
}

// current never returns a standing with a grant that has expired.
func (g *Gate) current() *standing {
	s := g.standing.Load()
	if len(s.grants) == 0 || time.Now().Before(s.until) {
		return s
	}
	g.changing.Lock()
	defer g.changing.Unlock()
	now, next := time.Now(), *g.standing.Load()
	if len(next.grants) > 0 && !now.Before(next.until) {
		next.grants = slices.DeleteFunc(slices.Clone(next.grants), func(grant access.Grant) bool { return !now.Before(grant.Expires) })
		g.publish(&next)
	}
	return g.standing.Load()
}

// change writes to the store, and puts in force what is then in it.
func (g *Gate) change(ctx context.Context, write func(context.Context) error) error {
	ctx = context.WithoutCancel(ctx) // what is stored must be in force too
	defer g.Review()
	g.changing.Lock()
	defer g.changing.Unlock()
	if err := write(ctx); err != nil {
		return err
	}
	if err := g.saveStops(ctx); err != nil {
		return err
	}
	return g.load(ctx, g.standing.Load().loaded)
}

func (g *Gate) load(ctx context.Context, cfg *config.Config) error {
	if g.Access.Replica != nil { // another may have rotated the keys, and signed the grants anew
		if err := errors.Join(g.Signer.Reload(), g.Authority.Reload()); err != nil {
			return err
		}
	}
	orders, ordersErr := g.Access.Orders(ctx)
	notes, notesErr := g.Access.Notes(ctx)
	grants, grantsErr := g.Access.ActiveGrants(ctx)
	peers, peersErr := g.Access.Peers(ctx)
	if err := errors.Join(peersErr, ordersErr, notesErr, grantsErr); err != nil {
		return fmt.Errorf("reading the gateway's state: %w", err)
	}
	next := &standing{loaded: cfg, orders: orders, notes: notes, grants: grants, peers: peersByID(peers)}
	next.revoked, next.signer, next.replica = &g.revoked, g.Signer, g.Access.Replica
	g.publish(next)
	return nil
}

// publish needs the changing lock.
func (g *Gate) publish(next *standing) {
	last := g.standing.Load()
	next.config, next.replaced = next.loaded, make(chan struct{})
	switch {
	case last != nil && last.loaded == next.loaded && slices.EqualFunc(last.grants, next.grants, func(a, b access.Grant) bool { return a.ID == b.ID }):
		next.config = last.config // so that permits stay current
	case len(next.grants) > 0:
		next.config = g.withGrants(next.loaded, next.grants)
	}
	if len(next.grants) > 0 {
		next.until = slices.MinFunc(next.grants, func(a, b access.Grant) int { return a.Expires.Compare(b.Expires) }).Expires
	}
	if g.standing.Store(next); last != nil {
		close(last.replaced)
	}
}

func (g *Gate) withGrants(cfg *config.Config, grants []access.Grant) *config.Config {
	var compiled []*policy.Grant
	for _, grant := range grants {
		one, err := compileGrant(cfg, grant)
		if err = errors.Join(err, checkGivers(cfg, grant)); err != nil {
			g.Log.Warn("a grant does not fit the configuration, and has no effect", "grant", grant.ID, "error", err)
		} else {
			compiled = append(compiled, one)
		}
	}
	with := *cfg
	with.Policy = cfg.Policy.WithGrants(compiled)
	return &with
}

// Changed returns a channel that is closed at the next reload, and the next
// change to orders, notes, revocations, peers or grants.
func (g *Gate) Changed() <-chan struct{} { return g.standing.Load().replaced }

// rulesAlike reports whether the same policy and grants apply to the agent in both.
func (s *standing) rulesAlike(other *standing, agent string) bool {
	if s.config == other.config {
		return true
	}
	own := func(grants []access.Grant) (ids []string) {
		for i := range grants {
			if grants[i].Agent == agent {
				ids = append(ids, grants[i].ID)
			}
		}
		return ids
	}
	return s.loaded == other.loaded && slices.Equal(own(s.grants), own(other.grants))
}

// order returns the strictest order that applies to the agent, or nil.
func (s *standing) order(agent string) (strictest *approvals.Order) {
	for i := range s.orders {
		if order := &s.orders[i]; (order.Agent == "" || order.Agent == agent) && (strictest == nil || order.Mode == approvals.Stopped) {
			strictest = order
		}
	}
	return strictest
}

// objects says why the identity may do nothing at all, if so.
func (s *standing) objects(id *Identity) (Cause, error) {
	if err := id.check(s.config, time.Now()); err != nil {
		return Unidentified, err
	}
	cause, err := s.bars(id)
	if err == nil && !s.replica.InTouch() {
		return Unavailable, errOutOfTouch
	}
	return cause, err
}

// bars says why an operator has shut the identity out, if one has.
func (s *standing) bars(id *Identity) (Cause, error) {
	if err := s.withdrawn(id); err != nil {
		return Unidentified, err
	}
	if order := s.order(id.Agent); order != nil && order.Mode == approvals.Stopped {
		return Stopped, because(errStopped, order.Reason)
	}
	return Denied, nil
}

var errStopped = errors.New("an operator has stopped this agent")

func because(err error, reason string) error {
	if reason == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, reason)
}
