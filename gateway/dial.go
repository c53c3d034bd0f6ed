package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/silence"
)

const dialTimeout = 10 * time.Second

// ErrForbiddenAddress means that a declared name led somewhere it may not.
var ErrForbiddenAddress = errors.New("the gateway does not connect there")

// A Dialer checks every address at the moment it connects, so that no answer
// from DNS can turn a declared name into a way in.
type Dialer struct {
	// Listeners are the gateway's own, which are never reachable through it.
	Listeners []netip.AddrPort

	// Silence is how long an upstream may acknowledge nothing. Zero leaves it to the system.
	Silence time.Duration

	// Resolve and Connect default to the system's.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Connect func(ctx context.Context, network, address string) (net.Conn, error)
}

// dial may reach private addresses only for a host that was declared exactly.
func (d Dialer) dial(ctx context.Context, host config.Host, exact bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if d.Connect == nil {
		d.Connect = new(net.Dialer).DialContext
	}
	if host.IsSocket() {
		return d.Connect(ctx, "unix", host.Name)
	}
	addresses, err := d.permitted(ctx, host, exact)
	if err != nil {
		return nil, err
	}
	var failures []error
	for i, address := range addresses {
		// Each address gets a share of the time, so a silent one hides no other.
		deadline, _ := ctx.Deadline()
		attempt, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(min(len(addresses)-i, 4)))
		conn, err := d.Connect(attempt, "tcp", address.String())
		cancel()
		if err == nil {
			silence.Limit(conn, d.Silence)
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// permitted resolves the host, and fails if any of its addresses is forbidden.
func (d Dialer) permitted(ctx context.Context, host config.Host, exact bool) ([]netip.AddrPort, error) {
	if d.Resolve == nil {
		d.Resolve = net.DefaultResolver.LookupNetIP
	}
	port, err := strconv.ParseUint(host.Port, 10, 16)
	if err != nil {
		return nil, err
	}
	ips, err := d.Resolve(ctx, "ip", host.Name)
	if err != nil {
		return nil, err
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("%s has no address", host.Name)
	}
	addresses := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addresses[i] = netip.AddrPortFrom(ip.Unmap(), uint16(port))
		switch ip := embeddedIPv4(ip); {
		case ip.IsLinkLocalUnicast() || within(ip, metadataServices):
			return nil, fmt.Errorf("%s is a link-local or cloud metadata address: %w", host.Name, ErrForbiddenAddress)
		case ip.IsUnspecified() || d.isOwn(addresses[i]):
			return nil, fmt.Errorf("%s leads to the gateway itself: %w", host.Name, ErrForbiddenAddress)
		case !exact && (!ip.IsGlobalUnicast() || ip.IsPrivate() || within(ip, otherPrivateRanges)):
			return nil, fmt.Errorf("%s has a private address, which only a host named exactly may have: %w", host.Name, ErrForbiddenAddress)
		}
	}
	return addresses, nil
}

func (d Dialer) isOwn(address netip.AddrPort) bool {
	return slices.ContainsFunc(d.Listeners, func(listener netip.AddrPort) bool {
		ip := listener.Addr().Unmap()
		return listener.Port() == address.Port() && (ip == address.Addr() || (ip.IsUnspecified() && isLocal(address.Addr())))
	})
}

func isLocal(ip netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || ip.IsLoopback() || slices.ContainsFunc(own, func(address net.Addr) bool {
		prefix, err := netip.ParsePrefix(address.String())
		return err != nil || prefix.Addr() == ip
	})
}

var (
	// Those outside the link-local ranges.
	metadataServices = prefixes(
		"fd00:ec2::/32",      // AWS
		"fd20:ce::254/128",   // Google Cloud
		"168.63.129.16/32",   // Azure
		"100.100.100.200/32", // Alibaba Cloud
		"192.0.0.192/32",     // Oracle Cloud
	)
	otherPrivateRanges = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "fec0::/10", "64:ff9b:1::/48")
	nat64              = prefixes("64:ff9b::/96")
	sixToFour          = prefixes("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix { return mapSlice(texts, netip.MustParsePrefix) }

func within(ip netip.Addr, ranges []netip.Prefix) bool {
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}

// embeddedIPv4 returns the IPv4 address that an IPv6 one is a route to, if any.
func embeddedIPv4(ip netip.Addr) netip.Addr {
	ip = ip.WithZone("")
	switch bytes := ip.As16(); {
	case within(ip, nat64):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case within(ip, sixToFour):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	default:
		return ip.Unmap()
	}
}
