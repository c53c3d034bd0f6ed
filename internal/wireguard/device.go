// Package wireguard runs WireGuard inside this process, between a UDP socket
// and userspace network stacks, and writes the other end's configuration.
package wireguard

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"github.com/wirelatch/wirelatch/internal/netstack"
)

const (
	// Overhead is what WireGuard over IPv6 adds to a packet.
	Overhead = 80

	batchSize = 64
)

// A Device delivers a packet only if its source address belongs to the key that
// sealed it, so the address says which peer sent it.
type Device struct {
	// Out is where stacks put packets for peers.
	Out *netstack.Outbox

	device *device.Device
}

// Start takes over the socket. No packet is padded to more than mtu.
func Start(socket *Socket, key PrivateKey, mtu int, deliver func(packet []byte)) (*Device, error) {
	d := &Device{Out: netstack.NewOutbox()}
	inner := &innerSide{out: d.Out, deliver: deliver, mtu: mtu, socket: socket, events: make(chan tun.Event)}
	// Strangers can cause most of its messages at will.
	d.device = device.NewDevice(inner, bind{socket}, &device.Logger{Verbosef: device.DiscardLogf, Errorf: device.DiscardLogf})
	err := d.device.IpcSet(fmt.Sprintf("private_key=%x\n", key.bytes()))
	if err == nil {
		err = d.device.Up()
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Add lets a key send from an address and its IPv6 twin. Unless endpoint is
// zero, it starts a handshake with the peer there.
func (d *Device) Add(key PublicKey, address netip.Addr, endpoint netip.AddrPort) error {
	settings := fmt.Sprintf("public_key=%x\nallowed_ip=%s/32\nallowed_ip=%s/128\n", key[:], address, netstack.To6(address))
	if endpoint.IsValid() {
		settings += fmt.Sprintf("endpoint=%s\n", endpoint)
	}
	if err := d.device.IpcSet(settings); err != nil || !endpoint.IsValid() {
		return err
	}
	if peer := d.device.LookupPeer(device.NoisePublicKey(key)); peer != nil {
		_ = peer.SendHandshakeInitiation(false) // it is sent again until it is answered
	}
	return nil
}

// Remove returns once nothing more from the key will be delivered.
func (d *Device) Remove(key PublicKey) { d.device.RemovePeer(device.NoisePublicKey(key)) }

// A Handshake is a peer's latest.
type Handshake struct {
	Time time.Time
	From netip.AddrPort
}

// Handshakes has an entry for each peer that has made one.
func (d *Device) Handshakes() (map[PublicKey]Handshake, error) {
	report, err := d.device.IpcGet()
	handshakes := map[PublicKey]Handshake{}
	var (
		key  PublicKey
		from netip.AddrPort
	)
	for line := range strings.Lines(report) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), "="); name {
		case "public_key":
			_, _ = hex.Decode(key[:], []byte(value)) // the library wrote these values
		case "endpoint":
			from, _ = netip.ParseAddrPort(value)
		case "last_handshake_time_sec":
			if seconds, _ := strconv.ParseInt(value, 10, 64); seconds > 0 {
				handshakes[key] = Handshake{time.Unix(seconds, 0), from}
			}
		}
	}
	return handshakes, err
}

// Drain gives the packets that wait, such as the resets of closed connections,
// a moment to leave.
func (d *Device) Drain() { time.Sleep(50 * time.Millisecond) }

// Close leaves the socket open.
func (d *Device) Close() { d.device.Close() }

// An innerSide is what wireguard-go takes for a TUN device.
type innerSide struct {
	out     *netstack.Outbox
	deliver func([]byte)
	mtu     int
	socket  *Socket
	events  chan tun.Event
}

func (s *innerSide) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	s.socket.sending.wait()
	n, err := s.out.Read(buffers, sizes, offset)
	s.socket.sending.enter(n)
	return n, err
}

func (s *innerSide) Write(buffers [][]byte, offset int) (int, error) {
	for _, buffer := range buffers {
		s.deliver(buffer[offset:])
	}
	s.socket.receiving.leave(len(buffers))
	return len(buffers), nil
}

func (s *innerSide) Close() error {
	close(s.events)
	return s.out.Close()
}

func (s *innerSide) MTU() (int, error)        { return s.mtu, nil }
func (s *innerSide) Events() <-chan tun.Event { return s.events }
func (*innerSide) File() *os.File             { return nil }
func (*innerSide) Name() (string, error)      { return "wirelatch", nil }
func (*innerSide) BatchSize() int             { return batchSize }
