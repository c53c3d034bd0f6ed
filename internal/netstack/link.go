package netstack

import (
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

const (
	// gVisor acknowledges each request at once, in a packet that costs as much
	// as the reply. The link holds that back this long for the reply to replace.
	ackDelay = 5 * time.Millisecond

	// plainHeader is a TCP header with timestamps, and no report of a loss.
	plainHeader = header.TCPMinimumSize + 12
)

// A link takes gVisor's segments whole, up to 64 KiB each and with no checksum,
// and leaves it to the Outbox to cut them to size.
type link struct {
	*channel.Endpoint // only for the methods that have nothing to do here

	out        *Outbox
	mtu        int
	dispatcher stack.NetworkDispatcher

	mu      sync.Mutex
	acked   map[ports]uint32 // how far each recent connection has been acknowledged
	delayed map[ports]*stack.PacketBuffer
	armed   bool
}

// ports tell a connection from the machine's others, with the address it dialled.
type ports struct {
	address       tcpip.Address
	local, remote uint16
}

func newLink(out *Outbox, mtu int) *link {
	l := &link{
		Endpoint: channel.New(0, uint32(length16(max(mtu, header.IPv6MinimumMTU))), ""),
		out:      out, mtu: mtu, acked: map[ports]uint32{}, delayed: map[ports]*stack.PacketBuffer{},
	}
	l.LinkEPCapabilities = stack.CapabilityRXChecksumOffload | stack.CapabilityTXChecksumOffload
	l.SupportedGSOKind = stack.HostGSOSupported
	return l
}

func (l *link) Attach(dispatcher stack.NetworkDispatcher) {
	if l.Endpoint.Attach(dispatcher); dispatcher != nil {
		l.dispatcher = dispatcher
	}
}

// GSOMaxSize leaves room for the IP header in a 16-bit length.
func (*link) GSOMaxSize() uint32 { return 63 << 10 }

func (l *link) segmentSize(network tcpip.NetworkProtocolNumber) uint16 {
	if network == header.IPv4ProtocolNumber {
		return length16(l.mtu - header.IPv4MinimumSize - header.TCPMinimumSize)
	}
	return length16(l.mtu - header.IPv6MinimumSize - header.TCPMinimumSize)
}

func (l *link) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range packets.AsSlice() {
		if p.TransportProtocolNumber != header.TCPProtocolNumber {
			continue
		}
		segment := header.TCP(p.TransportHeader().Slice())
		limitSegments(segment, l.segmentSize(p.NetworkProtocolNumber))
		if p = p.IncRef(); !l.delay(p, segment) {
			l.out.put(outgoing{segment: p})
		}
	}
	return packets.Len(), nil
}

// delay keeps a segment that only acknowledges one short message.
func (l *link) delay(p *stack.PacketBuffer, segment header.TCP) bool {
	key := ports{p.Network().SourceAddress(), segment.SourcePort(), segment.DestinationPort()}
	last, known := l.acked[key]
	if !known && len(l.acked) >= MaxConnections {
		clear(l.acked)
	}
	l.acked[key] = segment.AckNumber()
	if earlier := l.delayed[key]; earlier != nil {
		delete(l.delayed, key)
		earlier.DecRef()
		return false
	}
	news := segment.AckNumber() - last
	if !known || news == 0 || news >= minSegment || p.Data().Size() > 0 || segment.Flags() != header.TCPFlagAck || len(segment) > plainHeader {
		return false
	}
	if l.delayed[key] = p; !l.armed {
		l.armed = true
		time.AfterFunc(ackDelay, l.sendDelayed)
	}
	return true
}

func (l *link) sendDelayed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.delayed {
		l.out.put(outgoing{segment: p})
	}
	clear(l.delayed)
	l.armed = false
}
