package tunnel

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A directory is every host that one configuration declares. It never changes.
type directory struct {
	config    *config.Config
	names     map[string]bool      // wildcards too
	web       map[config.Host]bool // as they are declared
	databases map[config.Host]bool
	clusters  map[config.Host][]*config.Endpoint // by their real servers
}

func newDirectory(ctx context.Context, gate *gateway.Gate, cfg *config.Config) *directory {
	d := &directory{
		config: cfg, names: map[string]bool{},
		web: map[config.Host]bool{}, databases: map[config.Host]bool{}, clusters: map[config.Host][]*config.Endpoint{},
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		switch endpoint := cfg.Endpoints[name]; {
		case endpoint.Postgres != nil:
			d.databases[d.declare(endpoint.Hosts[0])] = true
		case endpoint.Kubernetes != nil:
			d.declare(endpoint.Kubernetes.Alias)
			// Requests for a server that has a path would be read wrongly.
			if server, err := gate.ClusterServer(ctx, endpoint); err == nil && strings.Trim(server.Path, "/") == "" {
				host := d.declare(config.ServerHost(server))
				d.clusters[host] = append(d.clusters[host], endpoint)
			}
		case endpoint.HTTP != nil:
			for _, host := range endpoint.Hosts {
				d.web[d.declare(host)] = true
			}
		}
	}
	return d
}

func (d *directory) declare(host config.Host) config.Host {
	if _, err := netip.ParseAddr(host.Name); err != nil && !host.IsSocket() && !config.IsLoopback(host.Name) {
		d.names[host.Name] = true
	}
	return host
}

// declares reports whether some endpoint has the name, on whatever port.
func (d *directory) declares(name string) bool {
	return slices.ContainsFunc(config.NewHost(name, "443").Patterns(), func(pattern config.Host) bool { return d.names[pattern.Name] })
}

// servesWeb reports whether an endpoint takes HTTP at the host, with TLS or without.
func (d *directory) servesWeb(host config.Host) bool {
	return d.config.Route(host) != nil || d.config.Route(config.Host{Name: host.Name, Port: host.Port, Plain: true}) != nil
}

// clustersAt returns the aliases of the endpoints that a peer could mean by a server.
func (d *directory) clustersAt(host config.Host, peer access.Peer) (aliases []config.Host) {
	if d.web[host] {
		return nil
	}
	for _, endpoint := range d.clusters[host] {
		if len(d.clusters[host]) == 1 || d.config.Policy.Reaches(peer.Agent, endpoint.Name, peer.Profiles...) {
			aliases = append(aliases, endpoint.Kubernetes.Alias)
		}
	}
	return aliases
}
