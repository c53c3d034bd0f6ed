// Package rawconn reads and writes sockets without telling Go's scheduler.
//
// A socket call never blocks, but a write can take long enough for the scheduler
// to hand the processor to another thread, at more cost than the call itself.
// Deadlines and Close work as on the wrapped connection.
package rawconn

import "net"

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
