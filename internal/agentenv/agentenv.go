// Package agentenv makes an agent's environment: a token, and the variables
// and files that lead ordinary clients through the gateway.
//
// It reads no upstream secret, and needs no running gateway.
package agentenv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// DefaultTTL is how long a token lasts unless the operator says otherwise.
const DefaultTTL = 24 * time.Hour

const tokenVariable = "WIRELATCH_TOKEN"

// Options say whose environment to make.
type Options struct {
	// Profiles are sealed into the token.
	Profiles []string

	Agent string
	TTL   time.Duration

	// Dir takes the files that the agent must read. If it is empty, they go in
	// a folder that every user can read and only this one can change.
	Dir string

	// Pod keeps the files for the kubernetes format, and writes none. Dir is then
	// where a pod mounts them.
	Pod bool
}

// An Environment is a change to the variables that a process has.
type Environment struct {
	Set []credentials.Variable

	// Unset would lead a client past the gateway, or give away a real secret.
	Unset []string

	pod pod
}

// parts each add what one family of clients reads.
var parts = []func(*builder){
	addPostgres,
	addProxy,
	addKubeconfig,
	addPlaceholders,
}

// A builder gathers an Environment and every problem with it.
type builder struct {
	Environment
	config    *config.Config
	agent     string
	token     string
	endpoints []*config.Endpoint // those that the agent can reach

	dir    string
	caPEM  []byte
	caFile string // the gateway's CA alone

	origins  map[string]string // what asked for each variable
	problems []error
}

// New mints a token, writes the agent's files, and returns its variables.
func New(cfg *config.Config, options Options) (*Environment, error) {
	if cfg.Agents[options.Agent] == nil {
		return nil, fmt.Errorf("unknown agent %q; %s", options.Agent, policy.Suggest(options.Agent, slices.Collect(maps.Keys(cfg.Agents))))
	}
	if err := cfg.CheckProfiles(options.Profiles); err != nil {
		return nil, err
	}
	b := &builder{config: cfg, agent: options.Agent, endpoints: cfg.EndpointsFor(options.Agent, options.Profiles...), origins: map[string]string{}}
	err := b.useKeys(options.TTL, options.Profiles)
	if err != nil {
		return nil, err
	}
	if options.Pod {
		b.dir, err = b.keepFiles(options.Dir)
	} else {
		b.dir, err = makeDir(options.Dir, cfg.Gateway.StateDir, b.agent)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name a folder for the agent's files with --dir", err)
	}
	b.caFile = b.writeFile("ca.pem", b.caPEM, public)
	for _, add := range parts {
		add(b)
	}
	return b.finish()
}

func (b *builder) finish() (*Environment, error) {
	if err := errors.Join(b.problems...); err != nil {
		return nil, err
	}
	slices.Sort(b.Unset)
	b.Unset = slices.DeleteFunc(slices.Compact(b.Unset), func(name string) bool { return b.origins[name] != "" })
	return &b.Environment, nil
}

func (b *builder) useKeys(ttl time.Duration, profiles []string) (err error) {
	b.token, err = access.With(context.Background(), b.config.Gateway, func(s access.Store, ctx context.Context) (string, error) {
		authority, err := credentials.LoadAuthority(s.Keys)
		if err != nil {
			return "", err
		}
		b.caPEM = authority.CertificatePEM()
		return s.Mint(ctx, b.agent, ttl, profiles...)
	})
	return err
}

// set gives each of the names a value. Origin says what for, should two clash.
func (b *builder) set(origin, value string, names ...string) {
	for _, name := range names {
		if first, taken := b.origins[name]; !taken {
			b.origins[name] = origin
			b.Set = append(b.Set, credentials.Variable{Name: name, Value: value})
		} else if b.Get(name) != value {
			b.problems = append(b.problems, fmt.Errorf("%s and %s both need the variable %s; rename one, or give a credential another `variable`", first, origin, name))
		}
	}
}

func (b *builder) login() *url.Userinfo { return url.UserPassword(b.agent, b.token) }

func addPlaceholders(b *builder) {
	var seen []*config.Credential
	for _, endpoint := range b.endpoints {
		if c := endpoint.Credential; c != nil && !slices.Contains(seen, c) {
			seen = append(seen, c)
			for _, variable := range c.Variables {
				b.set(fmt.Sprintf("credential %q (%s)", c.Name, config.Position(c.At)), variable.Value, variable.Name)
			}
		}
	}
	// The shell that started the gateway is often the one that starts the agent.
	b.Unset = append(b.Unset, b.config.Gateway.Unset()...)
	for _, approver := range b.config.Approvers {
		b.Unset = append(b.Unset, approver.Unset...)
	}
	for _, credential := range b.config.Credentials {
		b.Unset = append(b.Unset, credential.Unset...)
	}
}

// Get returns the value that a variable is set to, or "".
func (e *Environment) Get(name string) string {
	for _, variable := range e.Set {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

// Apply returns environ, which is in the form of [os.Environ], as the agent should have it.
func (e *Environment) Apply(environ []string) []string {
	changed := slices.Clone(e.Unset)
	var added []string
	for _, variable := range e.Set {
		changed, added = append(changed, variable.Name), append(added, variable.Name+"="+variable.Value)
	}
	return append(slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(changed, name)
	}), added...)
}

// Forget takes an agent's token and placeholders out of this process's
// environment. A gateway started from an agent's shell would otherwise use
// itself as a proxy, and take placeholders for secrets.
func Forget() error {
	token := os.Getenv(tokenVariable)
	if token == "" {
		return nil
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if value == token || strings.Contains(value, ":"+token+"@") || strings.HasPrefix(value, credentials.Placeholder("")) {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	return nil
}
