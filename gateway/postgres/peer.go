package postgres

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// serverTLS proves to a peer that this is the host that it dialled.
func (g *greeting) serverTLS() *tls.Config {
	settings := g.gate.ListenerTLS(alpnName)
	if g.peer != nil {
		settings.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.gate.Authority.Leaf(g.peer.Host.Name) }
	}
	return settings
}

// endpoint finds the one that the client asks for. A peer that has dialled a
// server's real address may also ask by the database's real name.
func (g *greeting) endpoint(cfg *config.Config, identity *gateway.Identity, name string) (*config.Endpoint, error) {
	named := cfg.Endpoints[name]
	if g.peer == nil || g.peer.Own {
		if named == nil || named.Postgres == nil {
			return nil, unknownDatabase(cfg, identity, name)
		}
		return named, nil
	}
	there := func(e *config.Endpoint) bool { return e != nil && e.Postgres != nil && e.Hosts[0] == g.peer.Host }
	var databases, matches []string
	for _, e := range cfg.EndpointsFor(identity.Agent, identity.Profiles...) {
		if !there(e) {
			continue
		}
		if databases = append(databases, e.Postgres.Database); e.Postgres.Database == name {
			matches = append(matches, e.Name)
		}
	}
	switch {
	case len(matches) == 1:
		return cfg.Endpoints[matches[0]], nil
	case there(named) && (matches == nil || slices.Contains(matches, name)):
		return named, nil
	case matches != nil:
		return nil, fmt.Errorf("several endpoints lead to database %q; give one of their names as the database: %s", name, strings.Join(matches, ", "))
	}
	return nil, fmt.Errorf("no endpoint that this agent can use has database %q at %s; %s", name, g.peer.Host.Address(), policy.Suggest(name, databases))
}
