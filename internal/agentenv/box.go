package agentenv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/atomicfile"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/config"
)

// Describe fills in what the box's agent can reach under cfg.
func Describe(cfg *config.Config, joined *box.Box, profiles []string) error {
	b := &builder{config: cfg, endpoints: cfg.EndpointsFor(joined.Agent, profiles...), origins: map[string]string{}}
	addPlaceholders(b)
	joined.Placeholders, joined.Unset = b.Set, b.Unset
	for _, endpoint := range b.endpoints {
		if endpoint.Postgres != nil {
			joined.Databases = append(joined.Databases, endpoint.Name)
		}
		if cluster := endpoint.Kubernetes; cluster != nil {
			joined.Clusters = append(joined.Clusters, box.Cluster{Name: endpoint.Name, Host: cluster.Alias.Name, Namespace: cluster.Namespace, Credential: endpoint.Credential.Name})
		}
	}
	return errors.Join(b.problems...)
}

// BoxOptions say how the programs on a box reach the gateway.
type BoxOptions struct {
	// Dir is as in [Options].
	Dir string

	// Proxy and Postgres are addresses that lead to the box's own, for programs
	// that cannot use the tunnel. Without Proxy, no proxy variable is set.
	Proxy, Postgres string
}

// ForBox writes the agent's files on a joined machine, and returns its variables.
func ForBox(joined *box.Box, options BoxOptions) (_ *Environment, err error) {
	b := &builder{agent: joined.Agent, token: credentials.Placeholder("peer"), caPEM: []byte(joined.CA), origins: map[string]string{}}
	b.config = &config.Config{Gateway: config.Settings{
		Proxy: cmp.Or(options.Proxy, joined.Proxy), Postgres: cmp.Or(options.Postgres, joined.Postgres), Plaintext: true,
	}}
	for _, name := range joined.Databases {
		b.outline(name).Postgres = new(config.Postgres)
	}
	for _, cluster := range joined.Clusters {
		endpoint := b.outline(cluster.Name)
		endpoint.Kubernetes = &config.Kubernetes{Alias: config.Host{Name: cluster.Host}, Namespace: cluster.Namespace}
		endpoint.Credential = &config.Credential{Credential: credentials.Credential{Name: cluster.Credential}}
	}
	if b.dir, err = makeDir(options.Dir, joined.CA, b.agent); err != nil {
		return nil, fmt.Errorf("%w; name a folder for the agent's files with --dir", err)
	}
	b.caFile = b.writeFile("ca.pem", b.caPEM, public)
	for _, add := range parts {
		add(b)
	}
	for _, variable := range joined.Placeholders {
		b.set("a credential", variable.Value, variable.Name)
	}
	b.Unset = append(b.Unset, joined.Unset...)
	if options.Proxy == "" {
		b.dropProxy()
		b.set("the tunnel", b.caFile, "PGSSLROOTCERT") // for a URL that has the real name and verify-full
	}
	return b.finish()
}

// outline adds an endpoint of which a box knows only what its clients need.
func (b *builder) outline(name string) *config.Endpoint {
	endpoint := new(config.Endpoint)
	endpoint.Name = name
	b.endpoints = append(b.endpoints, endpoint)
	return endpoint
}

func (b *builder) dropProxy() {
	b.Set = slices.DeleteFunc(b.Set, func(variable credentials.Variable) bool {
		if !strings.HasSuffix(strings.ToUpper(variable.Name), "_PROXY") {
			return false
		}
		delete(b.origins, variable.Name)
		b.Unset = append(b.Unset, variable.Name)
		return true
	})
}

// Save writes a box's environment, which has no token, for any user's shell.
func (e *Environment) Save(path string) error {
	return atomicfile.WriteUnsynced(path, []byte(e.Shell()), public)
}
