package netstack

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"
)

const (
	// A connection has a small buffer each way. Up to maxRoomy at a time get
	// large ones, once they have carried more than a small one holds.
	smallBuffer = 64 << 10
	largeBuffer = 2 << 20
	maxRoomy    = 16

	// lingerTime is how long a closed connection may take to deliver the rest.
	lingerTime = 2 * time.Minute

	keepaliveIdle, keepaliveInterval = time.Minute, 15 * time.Second
)

// A conn fails with the errors that a socket would, and gives its place back
// once both its user and TCP have finished with it.
type conn struct {
	*gonet.TCPConn
	stack    *Stack
	endpoint tcpip.Endpoint
	from, to netip.AddrPort

	carried       atomic.Int64
	roomy, closed atomic.Bool
	users         atomic.Int32
	tcpEnded      func()
	linger        atomic.Pointer[time.Timer]
}

func (s *Stack) handshake(request *tcp.ForwarderRequest) {
	id := request.ID()
	c := &conn{stack: s, from: netip.AddrPortFrom(addressOf(id.RemoteAddress), id.RemotePort), to: netip.AddrPortFrom(addressOf(id.LocalAddress), id.LocalPort)}
	var serve func(net.Conn)
	switch {
	case s.connections.Add(1) > MaxConnections:
		s.options.Refused("tcp", c.to)
	case c.to.Port() == dnsPort:
		serve = s.answerStream
	default:
		serve = s.options.Accept(c.from, c.to)
	}
	opened := serve != nil && c.open(request)
	if request.Complete(!opened); opened {
		serve(c)
	} else {
		s.connections.Add(-1)
	}
}

func (c *conn) open(request *tcp.ForwarderRequest) bool {
	c.users.Store(2)
	c.tcpEnded = sync.OnceFunc(c.release)
	events := new(waiter.Queue)
	events.EventRegister(new(waiter.NewFunctionEntry(waiter.EventHUp, func(waiter.EventMask) { c.tcpEnded() })))
	endpoint, problem := request.CreateEndpoint(events)
	if problem != nil {
		return false
	}
	c.endpoint, c.TCPConn = endpoint, gonet.NewTCPConn(events, endpoint)
	c.setBuffers(smallBuffer)
	_ = endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(keepaliveIdle))) // neither can fail
	_ = endpoint.SetSockOpt(new(tcpip.KeepaliveIntervalOption(keepaliveInterval)))
	endpoint.SocketOptions().SetKeepAlive(true)
	return true
}

func (c *conn) setBuffers(size int64) {
	c.endpoint.SocketOptions().SetSendBufferSize(size, true)
	c.endpoint.SocketOptions().SetReceiveBufferSize(size, true)
}

// carry counts bytes, and asks for large buffers after each small one's worth.
func (c *conn) carry(n int) {
	if c.roomy.Load() || c.carried.Add(int64(n)) < smallBuffer {
		return
	}
	c.carried.Store(0)
	if c.stack.roomy.Add(1) > maxRoomy || c.roomy.Swap(true) {
		c.stack.roomy.Add(-1)
		return
	}
	c.setBuffers(largeBuffer)
}

func (c *conn) release() {
	if c.users.Add(-1) > 0 {
		return
	}
	if timer := c.linger.Load(); timer != nil {
		timer.Stop()
	}
	c.stack.lingering.Delete(c)
	if c.roomy.Swap(true) { // and now it can take none
		c.stack.roomy.Add(-1)
	}
	c.stack.connections.Add(-1)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	c.carry(n)
	return n, c.explain("read", err)
}

func (c *conn) Write(p []byte) (int, error) {
	c.carry(len(p))
	n, err := c.TCPConn.Write(p)
	return n, c.explain("write", err)
}

func (c *conn) explain(operation string, err error) error {
	if err == nil {
		return nil
	}
	if c.closed.Load() {
		err = net.ErrClosed
	} else if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		err = os.ErrDeadlineExceeded
	} else {
		return err
	}
	return &net.OpError{Op: operation, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.linger.Store(time.AfterFunc(lingerTime, func() {
		c.endpoint.Abort()
		c.tcpEnded()
	}))
	c.stack.lingering.Store(c, time.Now())
	defer c.release()
	return c.TCPConn.Close()
}

// LocalAddr is what the machine dialled.
func (c *conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.to) }

func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.from) }

// Delivering reports whether a connection that was closed within that long has
// bytes that the machine has not acknowledged. They are lost if the process ends.
func (s *Stack) Delivering(within time.Duration) bool {
	for c, closed := range s.lingering.Range {
		switch tcp.EndpointState(c.(*conn).endpoint.State()) { //nolint:gosec // gVisor widens its own constants
		case tcp.StateFinWait2, tcp.StateTimeWait, tcp.StateClose, tcp.StateError:
		default:
			if time.Since(closed.(time.Time)) < within {
				return true
			}
		}
	}
	return false
}

// Dial connects to the other side of the link, from any address.
func (s *Stack) Dial(ctx context.Context, from netip.Addr, to netip.AddrPort) (net.Conn, error) {
	return gonet.DialTCPWithBind(ctx, s.tcp,
		tcpip.FullAddress{NIC: nic, Addr: tcpip.AddrFromSlice(from.AsSlice())},
		tcpip.FullAddress{NIC: nic, Addr: tcpip.AddrFromSlice(to.Addr().AsSlice()), Port: to.Port()},
		packet{to: to.Addr()}.network())
}
