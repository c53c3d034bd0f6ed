// Package gateway is the one path that every action takes: identify, decide,
// hold, record, and only then a real credential and a way upstream.
//
// A protocol package parses its traffic into a [Request] and calls [Gate.Admit].
// It can neither dial nor read a secret except through the [Permit] it gets.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/hcl/v2"
	"golang.org/x/time/rate"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/keyed"
)

const faultLogInterval = 10 * time.Second

// Parts are what a Gate is made of.
type Parts struct {
	Audit       *audit.Log
	Holds       *approvals.Queue
	Access      access.Store
	ReadCatalog CatalogReader
	Signer      *credentials.Signer
	Authority   *credentials.Authority
	Dialer      Dialer
	Meter       *Meter // may be nil

	// Log is for the operator, who gets the detail that agents are spared.
	Log *slog.Logger
}

// A Gate decides for all protocols. It is safe for concurrent use.
type Gate struct {
	Parts

	standing  atomic.Pointer[standing]
	changing  sync.Mutex        // held to replace the standing
	unsaved   []approvals.Order // stops that the store has not taken; under changing
	answering sync.Mutex        // held from counting a vote until all that follows from it is done
	finishing sync.WaitGroup    // outcomes on their way to the store
	turned    chan struct{}     // this replica may have begun or ceased to lead

	// A fault that refuses every action must not fill the operator's log too.
	auditFaults, storeFaults rate.Sometimes

	drain    drain
	revoked  revocations
	turns    keyed.Map[string, sync.Mutex] // by agent
	brake    brake
	overruns *lru.Cache[overrun, excess]
	serials  atomic.Uint64 // of watches
	desks    sync.Map      // an approver's name to its *desk
	keeper   credentials.Keeper
	watches  sync.Map // of *watch
	pools    sync.Map // an endpoint's Definition to its *pool
}

// New returns a Gate that enforces cfg.
func New(ctx context.Context, cfg *config.Config, parts Parts) (*Gate, error) {
	g, err := Idle(ctx, cfg, parts)
	if err != nil {
		return nil, err
	}
	return g, g.checkSources(ctx, cfg)
}

// Idle returns a Gate for operators alone, while no gateway runs. It reads no secret.
func Idle(ctx context.Context, cfg *config.Config, parts Parts) (_ *Gate, err error) {
	g := &Gate{Parts: parts, turned: make(chan struct{}, 1)}
	g.drain.begun = make(chan struct{})
	g.auditFaults.Interval, g.storeFaults.Interval = faultLogInterval, faultLogInterval
	g.Log = g.keeper.Logger(parts.Log)
	g.keeper.Renew = access.Renewer(cfg.Gateway)
	if g.brake.addresses, err = lru.New[netip.Prefix, *rate.Limiter](trackedAddresses); err != nil {
		return nil, err
	}
	if g.overruns, err = lru.New[overrun, excess](rememberedOverruns); err != nil {
		return nil, err
	}
	if err := g.load(ctx, cfg); err != nil {
		return nil, err
	}
	return g, g.loadRevoked(ctx)
}

// Close waits for what is still being stored. Call it after the last action.
func (g *Gate) Close() error {
	g.finishing.Wait()
	return nil
}

// Config returns the configuration in force, with the grants in its policy.
func (g *Gate) Config() *config.Config { return g.current().config }

// Reload puts cfg in force, for open connections too. If a secret or CA file
// that it names cannot be read, the old configuration stays, unless the secret's
// source is only down.
func (g *Gate) Reload(ctx context.Context, cfg *config.Config) error {
	if err := g.checkSources(ctx, cfg); err != nil {
		return err
	}
	if old := g.Config(); !old.Gateway.Equal(cfg.Gateway) {
		g.Log.Warn("the gateway block has changed, which takes effect at the next start; the rest is in force now")
		running := *cfg
		running.Gateway = old.Gateway
		cfg = &running
	}
	g.changing.Lock()
	next := *g.standing.Load()
	next.loaded = cfg
	g.publish(&next)
	g.changing.Unlock()
	g.dropPools()
	g.Review()
	return nil
}

// checkSources also teaches the keeper every secret before the first action,
// so that none can be logged.
func (g *Gate) checkSources(ctx context.Context, cfg *config.Config) error {
	var problems []error
	check := func(block, name string, at hcl.Range, sources []credentials.Source) {
		for _, source := range sources {
			switch _, err := g.keeper.Read(ctx, source); {
			case errors.Is(err, credentials.ErrUnavailable):
				g.Log.Warn("a secret cannot be read yet, and whatever needs it is denied until it can", block, name, "error", g.Redact(err.Error()))
			case err != nil:
				problems = append(problems, fmt.Errorf("%s: %s %q: %w", config.Position(at), block, name, err))
			}
		}
	}
	for _, source := range cfg.Gateway.Sources() {
		_, _ = g.keeper.Read(ctx, source) // what needs it has read it already
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Credentials)) {
		check("credential", name, cfg.Credentials[name].At, cfg.Credentials[name].Sources)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Approvers)) {
		check("approver", name, cfg.Approvers[name].At, slices.Collect(maps.Values(cfg.Approvers[name].Secrets)))
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		endpoint := cfg.Endpoints[name]
		_, badRoots := endpoint.Roots()
		_, badKubeconfig := g.openKubeconfig(ctx, endpoint)
		if err := errors.Join(badRoots, badKubeconfig); err != nil {
			problems = append(problems, fmt.Errorf("%s: endpoint %q: %w", config.Position(endpoint.At), name, err))
		}
	}
	return errors.Join(problems...)
}

// Redact hides every secret in text that is about to be logged.
func (g *Gate) Redact(text string) string { return g.keeper.Redact(text) }

// Note records something that is not an action. If the audit log cannot take
// it, the operator's log does.
func (g *Gate) Note(ctx context.Context, kind, subject, detail string) {
	g.Meter.noted(kind)
	subject, detail = g.Redact(subject), g.Redact(detail)
	if err := g.Audit.Event(ctx, kind, subject, detail); err != nil {
		g.Log.Error("not recorded", "event", kind, "subject", subject, "detail", detail, "error", err)
	}
}
