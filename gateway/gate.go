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
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

// Parts are what a Gate is made of.
type Parts struct {
	Audit     *audit.Log
	Holds     *approvals.Queue
	Signer    *credentials.Signer
	Authority *credentials.Authority
	Dialer    Dialer

	// Log is for the operator, who gets the detail that agents are spared.
	Log *slog.Logger
}

// A Gate decides for all protocols. It is safe for concurrent use.
type Gate struct {
	Parts

	config  atomic.Pointer[config.Config]
	keeper  credentials.Keeper
	watches sync.Map // of *watch
	pools   sync.Map // an endpoint's Definition to its *pool
}

// New returns a Gate that enforces cfg.
func New(ctx context.Context, cfg *config.Config, parts Parts) (*Gate, error) {
	g := &Gate{Parts: parts}
	return g, g.Reload(ctx, cfg)
}

// Config returns the configuration in force.
func (g *Gate) Config() *config.Config { return g.config.Load() }

// Reload puts cfg in force, for open connections too. If a secret or CA file
// that it names cannot be read, the old configuration stays, unless the secret's
// source is only down.
func (g *Gate) Reload(ctx context.Context, cfg *config.Config) error {
	if err := g.checkSources(ctx, cfg); err != nil {
		return err
	}
	if old := g.Config(); old != nil && old.Gateway != cfg.Gateway {
		g.Log.Warn("the gateway block has changed, which takes effect at the next start; the rest is in force now")
		running := *cfg
		running.Gateway = old.Gateway
		cfg = &running
	}
	g.config.Store(cfg)
	g.dropPools()
	g.Review()
	return nil
}

// checkSources also teaches the keeper every secret before the first action,
// so that none can be logged.
func (g *Gate) checkSources(ctx context.Context, cfg *config.Config) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(cfg.Credentials)) {
		credential := cfg.Credentials[name]
		for _, source := range credential.Sources {
			switch _, err := g.keeper.Read(ctx, source); {
			case errors.Is(err, credentials.ErrUnavailable):
				g.Log.Warn("a secret cannot be read yet, and whatever needs it is denied until it can", "credential", name, "error", g.Redact(err.Error()))
			case err != nil:
				problems = append(problems, fmt.Errorf("%s: credential %q: %w", config.Position(credential.At), name, err))
			}
		}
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
	subject, detail = g.Redact(subject), g.Redact(detail)
	if err := g.Audit.Event(ctx, kind, subject, detail); err != nil {
		g.Log.Error("not recorded", "event", kind, "subject", subject, "detail", detail, "error", err)
	}
}
