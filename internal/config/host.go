package config

import (
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// A Host is a place that an endpoint can be reached at.
type Host struct {
	// Name is in lower case, and may start with "*.", which stands for one or
	// more labels. For a Unix socket it is the path, and Port is empty.
	Name string
	Port string

	// Plain is HTTP without TLS.
	Plain bool
}

// NewHost spells a name and port the one way that hosts are compared in.
func NewHost(name, port string) Host {
	if address, err := netip.ParseAddr(name); err == nil {
		name = address.String()
	}
	return Host{Name: strings.TrimSuffix(strings.ToLower(name), "."), Port: port}
}

// IsWildcard reports whether the host stands for many names.
func (h Host) IsWildcard() bool { return strings.HasPrefix(h.Name, "*.") }

// IsSocket reports whether the host is a Unix socket.
func (h Host) IsSocket() bool { return h.Port == "" }

// Address is the host as it is dialled.
func (h Host) Address() string {
	if h.IsSocket() {
		return h.Name
	}
	return net.JoinHostPort(h.Name, h.Port)
}

// Patterns lists what an endpoint could declare to claim this host, most exact
// first. A malformed name has none.
func (h Host) Patterns() []Host {
	if h.IsSocket() {
		return []Host{h}
	}
	if !validHostName(h.Name) {
		return nil
	}
	patterns := []Host{h}
	if _, err := netip.ParseAddr(h.Name); err == nil {
		return patterns
	}
	for rest, more := h.Name, true; more; {
		if _, rest, more = strings.Cut(rest, "."); more {
			patterns = append(patterns, Host{Name: "*." + rest, Port: h.Port, Plain: h.Plain})
		}
	}
	return patterns
}

var hostName = lazy.Regexp(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

func validHostName(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.Zone() == ""
	}
	return len(name) <= 253 && hostName().MatchString(name)
}

// DefaultPort is HTTP's, or else HTTPS's.
func DefaultPort(plain bool) string {
	if plain {
		return "80"
	}
	return "443"
}

// HostOf reads "name" or "name:port".
func HostOf(authority string, plain bool) Host {
	parts := url.URL{Host: authority}
	port := parts.Port()
	if port == "" {
		port = DefaultPort(plain)
	}
	host := NewHost(parts.Hostname(), port)
	host.Plain = plain
	return host
}
