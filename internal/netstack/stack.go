// Package netstack ends one machine's IP traffic in this process, with no
// privileges. It accepts TCP for any address, answers DNS from a table, refuses
// everything else at once, and never forwards a packet or a lookup.
//
// Whatever the machine sends, a [Stack]'s connections, handshakes and buffers
// are bounded, so give each machine one of its own.
package netstack

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
)

const (
	// MaxConnections counts those that are still opening or closing too.
	MaxConnections = 1024

	// Past this many at once, a SYN is dropped, and its sender tries again.
	maxHandshakes = 256

	nic tcpip.NICID = 1
)

// Options say what a Stack does with traffic. Its functions are called concurrently.
type Options struct {
	// Out takes the packets for the machine. Stacks can share one.
	Out *Outbox

	// MTU is the largest packet that TCP may use, in either direction. It can
	// be less than the MTU of the machine's interface, and than IPv6's minimum.
	MTU int

	// Accept is asked before the handshake, and may block. It returns nil to
	// refuse, or else what takes the connection over and must close it.
	Accept func(from, to netip.AddrPort) func(net.Conn)

	// Resolve gives the IPv4 address of a name, as [Names.Address] does, or false
	// if it has none. It serves port 53 of every address, and must not block.
	Resolve func(name string) (netip.Addr, bool)

	// Refused, if set, hears of what the Stack refused by itself: "udp", "icmp",
	// "ip" for other protocols and fragments, and "tcp" past [MaxConnections].
	// It must not block.
	Refused func(protocol string, to netip.AddrPort)
}

// A Stack is the whole network as one machine sees it.
type Stack struct {
	options Options
	tcp     *stack.Stack
	link    *link

	connections, roomy atomic.Int32
	lingering          sync.Map // a closed *conn to when that was

	closing sync.RWMutex // read-locked while a packet goes in
	closed  bool
}

// New returns a Stack that waits for [Stack.Deliver].
func New(options Options) (*Stack, error) {
	if options.Refused == nil {
		options.Refused = func(string, netip.AddrPort) {}
	}
	s := &Stack{options: options, link: newLink(options.Out, options.MTU)}
	s.tcp = stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol}, // Reno: with gVisor's CUBIC, a lossy transfer can stall
	})
	s.tcp.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(s.tcp, smallBuffer, maxHandshakes, s.handshake).HandlePacket)
	set := func(option tcpip.SettableTransportProtocolOption) tcpip.Error {
		return s.tcp.SetTransportProtocolOption(tcp.ProtocolNumber, option)
	}
	for _, problem := range []tcpip.Error{
		set(new(tcpip.TCPSACKEnabled(true))),
		set(new(tcpip.TCPDelayEnabled(false))),
		// gVisor's RACK takes a late acknowledgement for a loss, and throughput collapses.
		set(new(tcpip.TCPRecovery(0))),
		// Neither WireGuard nor a TUN device delivers an old packet twice.
		set(new(tcpip.TCPTimeWaitTimeoutOption(0))),
		set(&tcpip.TCPReceiveBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: smallBuffer, Max: largeBuffer}),
		set(&tcpip.TCPSendBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: smallBuffer, Max: largeBuffer}),
		s.tcp.CreateNIC(nic, s.link),
		s.tcp.SetPromiscuousMode(nic, true),
		s.tcp.SetSpoofing(nic, true),
	} {
		if problem != nil {
			s.Close()
			return nil, errors.New("starting the network stack: " + problem.String())
		}
	}
	s.tcp.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}, {Destination: header.IPv6EmptySubnet, NIC: nic}})
	return s, nil
}

// Deliver takes one IP packet from the machine. It may change the bytes, and
// keeps none. Checksums are not verified: the link must not corrupt packets.
func (s *Stack) Deliver(raw []byte) {
	p, ok := parse(raw)
	if !ok || !p.to.IsGlobalUnicast() { // such as a router solicitation
		return
	}
	switch p.protocol {
	case header.TCPProtocolNumber:
		s.deliverTCP(p)
	case header.UDPProtocolNumber:
		s.deliverUDP(p)
	case p.icmp():
		s.deliverICMP(p)
	default:
		s.refuse(p, "ip", 0)
	}
}

func (s *Stack) deliverTCP(p packet) {
	limitSegments(p.payload, s.link.segmentSize(p.network()))
	s.closing.RLock()
	defer s.closing.RUnlock()
	if !s.closed {
		copied := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(p.whole)})
		s.link.dispatcher.DeliverNetworkPacket(p.network(), copied)
		copied.DecRef()
	}
}

// Close resets every connection.
func (s *Stack) Close() {
	s.closing.Lock()
	defer s.closing.Unlock()
	if !s.closed {
		s.closed = true
		s.tcp.Close()
		go s.tcp.Wait() // a handshake that began just now takes two minutes to give up
	}
}
