package tunnel

import (
	"errors"
	"net"
	"sync"
)

// A Door is a listener whose connections come from peers.
type Door struct {
	arrivals chan arrival
	closed   chan struct{}
	close    func()
}

type arrival struct {
	conn net.Conn
	err  error
}

func newDoor() Door {
	closed := make(chan struct{})
	return Door{arrivals: make(chan arrival), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
}

func (d Door) offer(conn net.Conn, err error) {
	select {
	case d.arrivals <- arrival{conn, err}:
	case <-d.closed:
		if conn != nil {
			conn.Close()
		}
	}
}

// Accept implements [net.Listener].
func (d Door) Accept() (net.Conn, error) {
	select {
	case next := <-d.arrivals:
		return next.conn, next.err
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (d Door) Close() error {
	d.close()
	return nil
}

// Addr implements [net.Listener].
func (Door) Addr() net.Addr { return new(net.TCPAddr) }

// Join returns a listener that yields the door's connections and those of
// listener. Closing it closes both.
func (d Door) Join(listener net.Listener) net.Listener {
	go func() {
		defer d.close()
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			d.offer(conn, err)
		}
	}()
	return joined{listener, d}
}

type joined struct {
	net.Listener
	door Door
}

func (j joined) Accept() (net.Conn, error) { return j.door.Accept() }

func (j joined) Close() error { return errors.Join(j.door.Close(), j.Listener.Close()) }
