package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// HTTP is what an endpoint of kind "http" adds to its hosts.
type HTTP struct {
	web.Protocols

	// Proxy, if set, is the way to all the hosts.
	Proxy *Proxy
}

// A Proxy is a corporate proxy that the gateway opens tunnels through.
type Proxy struct {
	Host
	Credential *Credential // may be nil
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
	e.CAFile = b.path("ca_file", "")
	b.require("hosts", `["api.example.com"]`)
	e.HTTP = &HTTP{Protocols: web.Protocols{
		GraphQL: b.mount("graphql"), MCP: b.mount("mcp"), Git: b.flag("git"), Passthrough: b.flag("passthrough"),
	}}
	e.HTTP.Proxy = b.upstreamProxy(e)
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
	if e.HTTP.Passthrough {
		b.checkPassthrough(e)
	}
}

func (b *block) mount(name string) web.Mount {
	path := b.text(name, "")
	if path == "" {
		return nil
	}
	mount, err := web.ParseMount(path)
	if err != nil {
		b.fail(b.at(name), "%s says where the endpoint serves it: %v", name, err)
	}
	return mount
}

func (b *block) checkPassthrough(e *Endpoint) {
	for _, name := range []string{"credential", "graphql", "mcp", "git"} {
		if b.has(name) {
			b.fail(b.at(name), "with passthrough the gateway sees no requests, so %s would have no effect; remove one of the two", name)
		}
	}
	if slices.ContainsFunc(e.Hosts, func(host Host) bool { return host.Plain }) {
		b.fail(b.at("hosts"), "only TLS is passed through; give the http:// hosts an endpoint of their own")
	}
}

func (b *block) upstreamProxy(e *Endpoint) *Proxy {
	const name, login = "upstream_proxy", "upstream_proxy_credential"
	proxy := &Proxy{Credential: b.credential(login, e, func(*Credential) bool { return true })}
	if proxy.Credential != nil && proxy.Credential.Kind != "password" {
		b.fail(b.at(login), `%s must be a credential of kind "password"`, login)
	}
	text := b.text(name, "")
	if b.has(login) {
		b.require(name, `"http://proxy.example.com:3128"`)
	}
	if text == "" {
		return nil
	}
	var ok bool
	if proxy.Host, ok = hostFromText(text); !ok || proxy.IsWildcard() || !strings.Contains(text, "://") {
		b.fail(b.at(name), `%s is written "http://proxy.example.com:3128" or with https://; its login goes in %s`, name, login)
	}
	return proxy
}

func (b *block) parseHost(text policy.Located) (Host, bool) {
	host, ok := hostFromText(text.Text)
	if !ok {
		b.fail(text.At, `a host is written "api.example.com", "host:8443", "*.example.com" or "http://host"; paths go in a rule's targets`)
	}
	return host, ok
}

func hostFromText(address string) (Host, bool) {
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
	return Host{}, false
}
