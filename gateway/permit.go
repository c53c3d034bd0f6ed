package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A Permit is a recorded decision to let one action through, and the only way
// to its endpoint and credential. Call Finish once the action is over.
type Permit struct {
	ID audit.ID

	// Rows is nil unless the action's rows must be counted or capped.
	Rows *RowCaps

	// Shown is the preview that the approver saw, which may be older than this
	// request. The protocol must hold the action to its Version.
	Shown *approvals.Preview

	gate     *Gate
	config   *config.Config
	standing *standing
	endpoint *config.Endpoint
	identity *Identity
	holdID   string // of the approval that it spent
	started  time.Time
	lapses   time.Time // of an approval, else zero
	approved []string
	draft    *draft
	counts   *RouteCounts // nil without a [Meter]
}

// Current reports whether the permit still stands, for an action that is carried
// out some time after it was admitted. If not, admit the action again.
func (p *Permit) Current() bool {
	if p.standing == nil {
		return false
	}
	s := p.gate.current()
	return s.rulesAlike(p.standing, p.identity.Agent) && (p.lapses.IsZero() || time.Now().Before(p.lapses)) &&
		s.order(p.identity.Agent) == nil && s.withdrawn(p.identity) == nil && s.replica.InTouch()
}

// An Outcome is how a permitted action ended.
type Outcome = audit.Outcome

// Finish records the outcome, and how long the action took.
func (p *Permit) Finish(outcome Outcome) {
	outcome.Duration = time.Since(p.started)
	outcome.Error = p.gate.Redact(outcome.Error)
	p.counts.finished(&outcome)
	p.gate.Audit.Finished(p.ID, outcome)
	if p.holdID != "" {
		p.gate.finishHold(p.holdID, outcome)
	}
}

// Dial connects to one of the hosts that the endpoint declares.
func (p *Permit) Dial(ctx context.Context, host config.Host) (net.Conn, error) {
	declared, err := p.hosts(ctx)
	if err != nil {
		return nil, err
	}
	for _, pattern := range host.Patterns() {
		if slices.Contains(declared, pattern) {
			return p.dial(ctx, host, !pattern.IsWildcard())
		}
	}
	return nil, fmt.Errorf("endpoint %q does not declare %s", p.endpoint.Name, host.Address())
}

// UpstreamTLS verifies that the server is the named host of the endpoint.
func (p *Permit) UpstreamTLS(host config.Host) (*tls.Config, error) {
	roots, err := p.endpoint.Roots()
	settings := &tls.Config{ServerName: host.Name, RootCAs: roots, MinVersion: tls.VersionTLS12}
	return settings, errors.Join(err, p.trustKubeconfig(settings))
}

// DatabaseLogin returns the real login for a database endpoint: its second one,
// if it has that and the session may write.
func (p *Permit) DatabaseLogin(ctx context.Context, writes bool) (credentials.Login, error) {
	credential := p.endpoint.Credential
	if second := p.endpoint.Postgres.WriteCredential; writes && second != nil {
		credential = second
	}
	return credential.Database.Login(ctx, &p.gate.keeper, p.endpoint.Hosts[0].Address())
}
