// Package tunnel is the gateway's end of WireGuard. A peer's key says which
// agent it is, and the address that it dials says which host it wants.
//
// The tunnel decides nothing and dials nothing. It hands connections to declared
// hosts to the protocols' own code, and refuses and records the rest. No packet
// or DNS query of a peer's goes any further.
package tunnel

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/netstack"
	"github.com/wirelatch/wirelatch/internal/wireguard"
)

const (
	// reviewInterval is how often handshakes are noted and lapsed join codes dropped.
	reviewInterval = 5 * time.Second

	// A peer takes 15 seconds to see that a gateway has restarted, so the gateway
	// calls those that it has heard from this lately.
	recently = time.Hour
)

// A Tunnel has its UDP address, and is ready to [Tunnel.Run].
type Tunnel struct {
	// Postgres and Web must each [Door.Join] their protocol's listener.
	Postgres, Web Door

	settings config.WireGuard
	key      wireguard.PrivateKey
	socket   *wireguard.Socket

	gate      *gateway.Gate
	device    *wireguard.Device
	info      Door
	machines  atomic.Pointer[map[netip.Addr]*machine]
	directory atomic.Pointer[directory]
	arrived   chan struct{} // a machine has sent its first packet
	recording sync.WaitGroup
}

// Open reads the gateway's key and binds its address.
func Open(settings config.Settings, keys credentials.Keys) (*Tunnel, error) {
	key, err := credentials.LoadWireGuardKey(keys)
	if err != nil {
		return nil, err
	}
	socket, err := listen(settings.WireGuard)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{
		Postgres: newDoor(), Web: newDoor(), info: newDoor(), arrived: make(chan struct{}, 1),
		settings: settings.WireGuard, key: wireguard.PrivateKeyOf(key), socket: socket,
	}
	t.machines.Store(new(map[netip.Addr]*machine))
	return t, nil
}

func listen(settings config.WireGuard) (*wireguard.Socket, error) {
	socket, err := wireguard.Listen(settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with wireguard { listen = ... }", err)
	}
	return socket, nil
}

// Close frees the address.
func (t *Tunnel) Close() error { return t.socket.Close() }

func (t *Tunnel) mtu() int { return t.settings.PathMTU - wireguard.Overhead }

// Run serves peers until ctx ends, and then resets their connections.
func (t *Tunnel) Run(ctx context.Context, gate *gateway.Gate) (err error) {
	t.gate = gate
	if t.device, err = wireguard.Start(t.socket, t.key, t.mtu(), t.deliver); err != nil {
		return fmt.Errorf("starting WireGuard: %w", err)
	}
	defer t.recording.Wait()
	defer t.device.Close()
	defer t.keep(nil)
	defer t.serveInfo(ctx)()
	gate.OnDrain(t.delivered)

	ticker := time.NewTicker(reviewInterval)
	defer ticker.Stop()
	for {
		changed := gate.Changed()
		if cfg, known := gate.Config(), t.directory.Load(); known == nil || known.config != cfg {
			t.directory.Store(newDirectory(ctx, gate, cfg))
		}
		t.follow()
		select {
		case <-ctx.Done():
			t.noteHandshakes(context.WithoutCancel(ctx))
			return nil
		case <-changed:
		case <-t.arrived:
			t.noteHandshakes(ctx)
		case <-ticker.C:
			t.noteHandshakes(ctx)
		}
	}
}

// deliver relies on WireGuard, which has checked the source against the key.
func (t *Tunnel) deliver(packet []byte) {
	if m := (*t.machines.Load())[netstack.To4(netstack.Source(packet))]; m != nil {
		m.deliver(packet)
	}
}

// A seat is a key and the address that it may use.
type seat struct {
	peerID  string
	key     string
	address netip.Addr
}

// follow makes the machines those of the gate's peers.
func (t *Tunnel) follow() {
	wanted := map[seat]*machine{}
	for _, peer := range t.gate.Peers() {
		if peer.PublicKey != "" {
			wanted[seat{peer.ID, peer.PublicKey, netstack.Machine(peer.Number)}] = &machine{peer: peer}
		}
		// A code that has been used can still be told so.
		if time.Now().Before(peer.CodeExpires) {
			wanted[seat{peer.ID, peer.CodeKey, netstack.Machine(peer.Number + 1)}] = &machine{peer: peer, joining: true}
		}
	}
	t.keep(wanted)
}

// keep removes every machine that is not wanted, and then adds the new ones.
func (t *Tunnel) keep(wanted map[seat]*machine) {
	next := map[netip.Addr]*machine{}
	var leaving []*machine
	connected := false
	for address, m := range *t.machines.Load() {
		if wanted[m.seat] != nil {
			next[address] = m
			delete(wanted, m.seat)
		} else {
			leaving, connected = append(leaving, m), m.close() || connected
		}
	}
	if connected {
		t.device.Drain()
	}
	for _, m := range leaving {
		t.device.Remove(m.publicKey)
	}
	for seat, m := range wanted {
		m.tunnel, m.seat = t, seat
		alone := t.gate.Access.Replica == nil // or a handshake would take the peer from another replica
		if from, err := netip.ParseAddrPort(m.peer.SeenFrom); err == nil && alone && !m.joining && time.Since(m.peer.Seen) < recently {
			m.seen = wireguard.Handshake{Time: m.peer.Seen, From: from}
		}
		next[seat.address] = m
	}
	t.machines.Store(&next)
	for _, m := range wanted {
		err := m.publicKey.UnmarshalText([]byte(m.key))
		if err == nil {
			err = t.device.Add(m.publicKey, m.address, m.seen.From)
		}
		if err != nil {
			t.gate.Log.Error("a peer cannot connect", "peer", m.peer.Name, "error", err)
		}
	}
}

// noteHandshakes keeps `peer list` current, and records where each key is used from.
func (t *Tunnel) noteHandshakes(ctx context.Context) {
	handshakes, err := t.device.Handshakes()
	for _, m := range *t.machines.Load() {
		last, ok := handshakes[m.publicKey]
		if err != nil || !ok || m.joining || last == m.seen {
			continue
		}
		if from := last.From.Addr(); from != m.seen.From.Addr() {
			t.gate.Note(ctx, "peer-connected", m.peer.ID, fmt.Sprintf("%s of %s, from %s", m.peer.Name, m.peer.Agent, from))
		}
		m.seen = last
		err = t.gate.Access.SeePeer(ctx, m.peer.ID, last.Time, last.From.String())
	}
	if err != nil && ctx.Err() == nil {
		t.gate.Log.Warn("cannot note the peers' handshakes", "error", err)
	}
}

// Check says what would keep peers from a gateway, and how to mend it. Running
// is whether one runs here with these settings. It sends no packet to the tunnel.
func Check(ctx context.Context, cfg *config.Config, running bool) error {
	settings := cfg.Gateway.WireGuard
	socket, err := listen(settings)
	if err == nil {
		socket.Close()
	}
	switch {
	case err == nil && running:
		return fmt.Errorf("the gateway does not listen on UDP %s; restart it, since the gateway block is read only at the start", settings.Listen)
	case err != nil && !running:
		return err
	}
	host, _, _ := net.SplitHostPort(settings.Advertise)
	if _, err := net.DefaultResolver.LookupHost(ctx, host); err != nil {
		return fmt.Errorf("%w; set wireguard { advertise = ... } to the host that peers dial", err)
	}
	return nil
}
