package tunnel

import (
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/netstack"
	"github.com/wirelatch/wirelatch/internal/wireguard"
)

// Why something is refused.
var (
	errUndeclared = errors.New("no endpoint declares it")
	errNotTCP     = errors.New("the tunnel carries only TCP")
	errOtherPeer  = errors.New("peers cannot reach each other")
	errTooMany    = errors.New("a peer can have " + strconv.Itoa(netstack.MaxConnections) + " connections at once")
	errAmbiguous  = errors.New("several endpoints lead to this cluster; use the kubeconfig that `wirelatch join` writes")
	errJoining    = errors.New("a join code is only for joining")
)

// A machine is one key's side of the tunnel. It has a network stack and a table
// of names to itself, so that it can use up nothing of another's.
type machine struct {
	seat
	tunnel    *Tunnel
	peer      access.Peer
	publicKey wireguard.PublicKey
	joining   bool // the key is the peer's join code

	starting sync.Once
	stack    atomic.Pointer[netstack.Stack] // nil until the first packet, and if closed before it
	names    netstack.Names
	refusals refusals

	seen wireguard.Handshake // the latest that the store has
}

func (m *machine) deliver(packet []byte) {
	m.starting.Do(m.start)
	if stack := m.stack.Load(); stack != nil {
		stack.Deliver(packet)
	}
}

func (m *machine) start() {
	t := m.tunnel
	// The machine may remember addresses from before a restart.
	for _, name := range slices.Sorted(maps.Keys(t.directory.Load().names)) {
		if !(config.Host{Name: name}).IsWildcard() {
			m.names.Address(name)
		}
	}
	stack, err := netstack.New(netstack.Options{Out: t.device.Out, MTU: t.mtu(), Accept: m.accept, Resolve: m.resolve, Refused: m.refusedByStack})
	if m.stack.Store(stack); err != nil {
		t.gate.Log.Error("a peer cannot connect", "peer", m.peer.Name, "error", err)
	}
	select {
	case t.arrived <- struct{}{}:
	default:
	}
}

// close resets the machine's connections, and reports whether it could have any.
func (m *machine) close() bool {
	defer m.refusals.close()
	if m.starting.Do(func() {}); m.stack.Load() != nil {
		m.stack.Load().Close()
	}
	return m.stack.Load() != nil
}

func (m *machine) resolve(name string) (netip.Addr, bool) {
	if m.joining || !m.tunnel.directory.Load().declares(name) {
		m.refuse("dns "+name, errUndeclared)
		return netip.Addr{}, false
	}
	return m.names.Address(name), true
}

// hostAt is the host that the machine means by an address.
func (m *machine) hostAt(to netip.AddrPort) config.Host {
	name, known := m.names.Name(to.Addr())
	if !known {
		name = to.Addr().String()
	}
	return config.NewHost(name, strconv.Itoa(int(to.Port())))
}

func (m *machine) accept(from, to netip.AddrPort) func(net.Conn) {
	arrival := &gateway.PeerConn{Identity: gateway.PeerIdentity(m.peer, from.String()), Host: m.hostAt(to), Own: netstack.To4(to.Addr()) == netstack.Gateway()}
	if arrival.Own && to.Port() == box.InfoPort {
		return func(conn net.Conn) { m.tunnel.info.offer(&visit{conn, m}, nil) }
	}
	door, err := m.doorFor(arrival, to)
	if err != nil {
		m.refuse("tcp "+arrival.Host.Address(), err)
		return nil
	}
	return func(conn net.Conn) {
		arrival.Conn = conn
		door.offer(arrival, nil)
	}
}

// doorFor picks the protocol that serves a connection.
func (m *machine) doorFor(arrival *gateway.PeerConn, to netip.AddrPort) (Door, error) {
	t, known := m.tunnel, m.tunnel.directory.Load()
	switch clusters := known.clustersAt(arrival.Host, m.peer); {
	case m.joining:
		return Door{}, errJoining
	case netstack.IsMachine(to.Addr()):
		return Door{}, errOtherPeer
	case arrival.Own && to.Port() == box.PostgresPort, !arrival.Own && known.databases[arrival.Host]:
		return t.Postgres, nil
	case arrival.Own && to.Port() == box.ProxyPort:
		return t.Web, nil
	case arrival.Own:
	case len(clusters) > 1:
		return Door{}, errAmbiguous
	case len(clusters) == 1:
		arrival.Alias = clusters[0]
		return t.Web, nil
	case known.servesWeb(arrival.Host):
		return t.Web, nil
	}
	return Door{}, errUndeclared
}

func (m *machine) refusedByStack(protocol string, to netip.AddrPort) {
	host, why := m.hostAt(to), errNotTCP
	if to.Port() == 0 {
		host.Port = ""
	}
	switch {
	case protocol == "tcp":
		why = errTooMany
	case netstack.IsMachine(to.Addr()):
		why = errOtherPeer
	}
	m.refuse(protocol+" "+host.Address(), why)
}
