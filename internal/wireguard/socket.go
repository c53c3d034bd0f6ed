package wireguard

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.zx2c4.com/wireguard/conn"

	"github.com/wirelatch/wirelatch/internal/rawconn"
)

const (
	socketBuffer = 4 << 20
	maxDatagram  = 1<<16 - 1
	maxTrain     = maxDatagram - 48 // less the IPv6 and UDP headers
	controlSize  = 128
)

// A Socket stands in for wireguard-go's own, which listens on every address and
// stalls for good once a path is too narrow for its segmentation offload.
type Socket struct {
	udp                *net.UDPConn
	datagrams          rawconn.Datagrams
	trains             bool // the kernel can send many datagrams in one call
	sending, receiving *backlog
}

// Listen binds a UDP address.
func Listen(address string) (*Socket, error) {
	listener, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	udp := listener.(*net.UDPConn)
	_ = udp.SetReadBuffer(socketBuffer) // smaller ones only cost speed
	_ = udp.SetWriteBuffer(socketBuffer)
	return &Socket{udp: udp, datagrams: rawconn.WrapUDP(udp), trains: offload(udp), sending: newBacklog(), receiving: newBacklog()}, nil
}

// Close frees the address.
func (s *Socket) Close() error { return s.udp.Close() }

// A bind is a Socket as wireguard-go uses it, which is to close and open it at will.
type bind struct{ *Socket }

func (b bind) Open(uint16) ([]conn.ReceiveFunc, uint16, error) {
	r := &receiver{Socket: b.Socket, buffer: make([]byte, maxDatagram), control: make([]byte, controlSize), from: new(endpoint)}
	return []conn.ReceiveFunc{r.receive}, b.udp.LocalAddr().(*net.UDPAddr).AddrPort().Port(), b.udp.SetReadDeadline(time.Time{})
}

func (b bind) Close() error       { return b.udp.SetReadDeadline(time.Unix(1, 0)) }
func (bind) SetMark(uint32) error { return nil }
func (bind) BatchSize() int       { return batchSize }

func (bind) ParseEndpoint(text string) (conn.Endpoint, error) {
	address, err := netip.ParseAddrPort(text)
	return &endpoint{address: address}, err
}

// Send puts each run of packets of one size into one system call. A run that
// the kernel refuses goes one by one, which it can fragment.
func (b bind) Send(packets [][]byte, peer conn.Endpoint) (err error) {
	defer b.sending.leave(len(packets))
	to := peer.(*endpoint)
	for len(packets) > 0 {
		train, n := packets[0], 1
		size := len(train)
		for ; b.trains && n < len(packets) && len(packets[n-1]) == size && len(packets[n]) <= size && len(train)+size <= min(maxTrain, cap(train)); n++ {
			train = append(train, packets[n]...)
		}
		if n == 1 || b.write(train, withSegmentSize(to.source, size), to) != nil {
			for _, packet := range packets[:n] {
				if b.write(packet, to.source, to) != nil {
					err = b.write(packet, nil, to) // this machine may have lost that address
				}
			}
		}
		packets = packets[n:]
	}
	return err
}

func (b bind) write(data, control []byte, to *endpoint) error {
	_, _, err := b.datagrams.WriteMsgUDPAddrPort(data, control, to.address)
	return err
}

// A receiver splits up the datagrams that the kernel has joined.
type receiver struct {
	*Socket
	buffer, control []byte

	rest []byte
	size int
	from *endpoint
}

func (r *receiver) receive(packets [][]byte, sizes []int, peers []conn.Endpoint) (n int, err error) {
	r.receiving.wait()
	if len(r.rest) == 0 {
		if err := r.read(); errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, net.ErrClosed
		} else if err != nil {
			return 0, err
		}
	}
	for ; n < len(packets) && len(r.rest) > 0; n++ {
		size := min(r.size, len(r.rest))
		sizes[n], peers[n] = copy(packets[n], r.rest[:size]), r.from
		r.rest = r.rest[size:]
	}
	r.receiving.enter(n)
	return n, nil
}

func (r *receiver) read() error {
	n, controlled, _, from, err := r.datagrams.ReadMsgUDPAddrPort(r.buffer, r.control)
	if err != nil {
		return err
	}
	source, size := readControl(r.control[:controlled])
	if r.rest, r.size = r.buffer[:n], size; size <= 0 {
		r.size = n
	}
	if from = netip.AddrPortFrom(from.Addr().Unmap(), from.Port()); from != r.from.address || !bytes.Equal(source, r.from.source) {
		r.from = &endpoint{address: from, source: bytes.Clone(source)}
	}
	return nil
}

// An endpoint is where a peer is. It never changes.
type endpoint struct {
	address netip.AddrPort
	source  []byte // a control message, to answer from the address that was called
}

func (e *endpoint) DstIP() netip.Addr   { return e.address.Addr() }
func (e *endpoint) DstToString() string { return e.address.String() }
func (e *endpoint) DstToBytes() []byte  { return e.address.AppendTo(nil) }
func (*endpoint) SrcIP() netip.Addr     { return netip.Addr{} }
func (*endpoint) SrcToString() string   { return "" }
func (*endpoint) ClearSrc()             {}
