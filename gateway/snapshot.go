package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/wirelatch/wirelatch/internal/config"
)

// A CatalogReader returns the snapshot of a database's definitions, as a file holds it.
type CatalogReader func(ctx context.Context, permit *Permit, endpoint *config.Endpoint) ([]byte, error)

// Snapshot reads an endpoint's catalog for an operator, once that is on record.
func (g *Gate) Snapshot(ctx context.Context, name string) ([]byte, error) {
	cfg := g.Config()
	endpoint := cfg.Endpoints[name]
	switch {
	case g.ReadCatalog == nil:
		return nil, errors.New("only a running gateway can reach the database; start one with `wirelatch serve`")
	case endpoint == nil || endpoint.Postgres == nil:
		return nil, fmt.Errorf("the running gateway has no postgres endpoint named %q; see its log for why it has not reloaded", name)
	}
	if err := g.Audit.Event(ctx, "snapshot", name, ""); err != nil {
		return nil, err
	}
	snapshot, err := g.ReadCatalog(ctx, &Permit{gate: g, config: cfg, endpoint: endpoint}, endpoint)
	if err != nil {
		return nil, fmt.Errorf("endpoint %q: %s", name, g.Redact(err.Error()))
	}
	return snapshot, nil
}
