// Package silence ends TCP connections whose other end has vanished without a word.
//
// Left alone, the kernel takes a quarter of an hour to give up on data that is
// never acknowledged. A peer that is only slow still acknowledges, and is kept
// however long it takes.
package silence

import (
	"net"
	"time"
)

// looks is how many times in one limit a peer is probed, or its socket looked at.
const looks = 6

// Limit fails conn about limit after its peer was last heard from. It leaves
// alone anything but TCP, and needs no undoing.
func Limit(conn net.Conn, limit time.Duration) {
	socket, ok := conn.(*net.TCPConn)
	if !ok || limit == 0 {
		return
	}
	interval := max((limit / looks).Truncate(time.Second), time.Second) // the kernel counts seconds
	probes := min(max(int(limit/interval)-1, 1), looks-2)
	// It fails only on a connection that is over already.
	_ = socket.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: limit - time.Duration(probes)*interval, Interval: interval, Count: probes})
	watchSending(socket, limit)
}

// A Listener applies [Limit] to each connection that it accepts.
type Listener struct {
	net.Listener
	Limit time.Duration
}

// Accept implements [net.Listener].
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	Limit(conn, l.Limit)
	return conn, err
}
