package netstack

import (
	"os"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// Past outboxSize waiting segments, more are dropped, as by any full link.
const outboxSize = 4096

// An Outbox holds the packets that Stacks send, for one reader.
type Outbox struct {
	queue chan outgoing
	done  chan struct{}
	once  sync.Once

	// The segment that is being cut up, and how much of its data has gone.
	current *stack.PacketBuffer
	sent    int
}

// An outgoing is a finished packet, or else a TCP segment of any size.
type outgoing struct {
	whole   []byte
	segment *stack.PacketBuffer
}

// NewOutbox returns an empty Outbox.
func NewOutbox() *Outbox {
	return &Outbox{queue: make(chan outgoing, outboxSize), done: make(chan struct{})}
}

func (o *Outbox) put(next outgoing) {
	select {
	case o.queue <- next:
	default:
		if next.segment != nil {
			next.segment.DecRef()
		}
	}
}

// Read waits for a packet, and returns as many as are ready: packet i is
// buffers[i][offset:][:sizes[i]]. Each buffer needs room for the MTU, and for
// 1280 bytes. Once the Outbox is closed and empty it returns [os.ErrClosed].
func (o *Outbox) Read(buffers [][]byte, sizes []int, offset int) (n int, err error) {
	for ; n < len(buffers); n++ {
		if o.current == nil {
			next, ok := o.take(n == 0)
			if !ok {
				break
			}
			if o.current, o.sent = next.segment, 0; o.current == nil {
				sizes[n] = copy(buffers[n][offset:], next.whole)
				continue
			}
		}
		sizes[n] = o.cut(buffers[n][offset:])
	}
	if n == 0 {
		return 0, os.ErrClosed
	}
	return n, nil
}

func (o *Outbox) take(wait bool) (next outgoing, ok bool) {
	select {
	case next = <-o.queue:
		return next, true
	default:
	}
	if wait {
		select {
		case next = <-o.queue:
			return next, true
		case <-o.done:
		}
	}
	return next, false
}

// cut writes the next packet of the current segment, and returns its size.
func (o *Outbox) cut(into []byte) int {
	p := o.current
	ipSize := copy(into, p.NetworkHeader().Slice())
	headers := ipSize + copy(into[ipSize:], p.TransportHeader().Slice())
	left := p.Data().Size() - o.sent
	size := left
	if limit := int(p.GSOOptions.MSS); limit > 0 {
		size = min(left, limit)
	}
	into = into[:headers+size]
	copyData(into[headers:], p, headers+o.sent)

	segment := header.TCP(into[ipSize:])
	segment.SetSequenceNumber(segment.SequenceNumber() + uint32(length16(o.sent)))
	if size < left {
		segment.SetFlags(uint8(segment.Flags() &^ (header.TCPFlagFin | header.TCPFlagPsh)))
	}
	var from, to tcpip.Address
	if p.NetworkProtocolNumber == header.IPv4ProtocolNumber {
		ip := header.IPv4(into)
		ip.SetTotalLength(length16(len(into)))
		// Receivers merge packets whose IDs count up.
		ip.SetID(ip.ID() + length16(o.sent/max(1, int(p.GSOOptions.MSS))))
		ip.SetChecksum(0)
		ip.SetChecksum(^ip.CalculateChecksum())
		from, to = ip.SourceAddress(), ip.DestinationAddress()
	} else {
		ip := header.IPv6(into)
		ip.SetPayloadLength(length16(len(into) - header.IPv6MinimumSize))
		from, to = ip.SourceAddress(), ip.DestinationAddress()
	}
	segment.SetChecksum(0)
	segment.SetChecksum(^checksum.Checksum(segment, header.PseudoHeaderChecksum(header.TCPProtocolNumber, from, to, length16(len(segment)))))

	if o.sent += size; size == left {
		p.DecRef()
		o.current = nil
	}
	return len(into)
}

// copyData fills into with the packet's bytes, after the first skip.
func copyData(into []byte, p *stack.PacketBuffer, skip int) {
	views, unused := p.AsViewList()
	skip += unused
	for view := views.Front(); view != nil && len(into) > 0; view = view.Next() {
		if part := view.AsSlice(); skip >= len(part) {
			skip -= len(part)
		} else {
			into, skip = into[copy(into, part[skip:]):], 0
		}
	}
}

// Close ends a Read that waits.
func (o *Outbox) Close() error {
	o.once.Do(func() { close(o.done) })
	return nil
}
