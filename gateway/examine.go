package gateway

import (
	"log/slog"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
)

// An Examiner lets an operator's own process try a configuration's upstreams just
// as a gateway would reach them. It has no state, serves no agent and records nothing.
type Examiner struct {
	gate   Gate
	config *config.Config
}

// NewExaminer reads no secret and opens no connection.
func NewExaminer(cfg *config.Config, dialer Dialer) *Examiner {
	e := &Examiner{gate: Gate{Parts: Parts{Dialer: dialer, Log: slog.New(slog.DiscardHandler)}}, config: cfg}
	e.gate.keeper.Renew = access.Renewer(cfg.Gateway)
	return e
}

// Keeper reads secrets, and hides those that it has read.
func (e *Examiner) Keeper() *credentials.Keeper { return &e.gate.keeper }

// Permit is a way to the endpoint. It must be neither finished nor watched.
func (e *Examiner) Permit(endpoint *config.Endpoint) *Permit {
	return &Permit{gate: &e.gate, config: e.config, endpoint: endpoint}
}
