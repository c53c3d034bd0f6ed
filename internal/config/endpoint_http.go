package config

import (
	"net/url"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// HTTP is what an endpoint of kind "http" adds to its hosts.
type HTTP struct {
	web.Protocols
}

// Route returns the endpoint that claims host, or nil. An exact name beats a
// wildcard, and a longer wildcard a shorter one.
func (c *Config) Route(host Host) *Endpoint {
	if endpoint := c.routes[host]; endpoint != nil && !host.IsWildcard() {
		return endpoint
	}
	for _, pattern := range host.Patterns() {
		if endpoint := c.routes[pattern]; endpoint != nil {
			return endpoint
		}
	}
	return nil
}

func decodeHTTP(b *block, e *Endpoint) {
	b.require("hosts", `["api.example.com"]`)
	e.HTTP = &HTTP{}
	e.Vocabularies = e.HTTP.Vocabularies()
	e.Credential = b.credential("credential", e, func(c *Credential) bool { return c.HTTP != nil || c.Certificate != nil })
	for _, text := range b.texts("hosts") {
		host, ok := b.parseHost(text)
		if !ok {
			continue
		}
		if other := b.config.routes[host]; other != nil && other != e {
			b.fail(text.At, "endpoint %q at %s already claims %s", other.Name, Position(other.At), text.Text)
		}
		b.config.routes[host] = e
		e.Hosts = append(e.Hosts, host)
	}
	b.confineCredential(e)
}

func (b *block) parseHost(text policy.Located) (Host, bool) {
	address := text.Text
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err == nil && *u == (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		host := NewHost(u.Hostname(), map[string]string{"https": "443", "http": "80"}[u.Scheme])
		if host.Port != "" && u.Port() != "" {
			host.Port = u.Port()
		}
		host.Plain = u.Scheme == "http"
		if validPort(host.Port) && validHostName(strings.TrimPrefix(host.Name, "*.")) {
			return host, true
		}
	}
	b.fail(text.At, `a host is written "api.example.com", "host:8443", "*.example.com" or "http://host"; paths go in a rule's targets`)
	return Host{}, false
}
