// Package rawconn reads and writes sockets without telling Go's scheduler.
//
// A socket call never blocks, but a write can take long enough for the scheduler
// to hand the processor to another thread, at more cost than the call itself.
// Deadlines and Close work as on the wrapped connection.
package rawconn

import (
	"net"
	"net/netip"
	"syscall"
)

// Datagrams reads and writes as a [net.UDPConn] does.
type Datagrams interface {
	ReadMsgUDPAddrPort(data, control []byte) (n, controlled, flags int, from netip.AddrPort, err error)
	WriteMsgUDPAddrPort(data, control []byte, to netip.AddrPort) (n, controlled int, err error)
}

// A Listener wraps each connection that it accepts.
type Listener struct{ net.Listener }

// Accept implements [net.Listener].
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Wrap(conn), nil
}

// Readable reports whether conn is a socket with input or an error waiting.
func Readable(conn net.Conn) (readable bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	return err != nil || raw.Control(func(fd uintptr) { readable = !wouldWait(fd) }) != nil || readable
}
