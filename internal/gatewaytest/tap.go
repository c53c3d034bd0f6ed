package gatewaytest

import (
	"io"
	"net"
	"sync"
	"testing"
)

// A Tap relays TCP to an upstream and keeps all that is sent there.
type Tap struct {
	Address string

	sent  syncBuffer
	mu    sync.Mutex
	conns []net.Conn
}

// NewTap relays to the upstream's address until the test ends.
func NewTap(t testing.TB, upstream string) *Tap {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	tap := &Tap{Address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		tap.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go tap.relay(client, upstream)
		}
	}()
	return tap
}

func (tap *Tap) relay(client net.Conn, upstream string) {
	defer client.Close()
	server, err := net.Dial("tcp", upstream)
	if err != nil {
		return
	}
	tap.mu.Lock()
	tap.conns = append(tap.conns, server)
	tap.mu.Unlock()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, io.TeeReader(client, &tap.sent)) // either end sees a failure
	}()
	_, _ = io.Copy(client, server)
}

// Sent is everything that the upstream has been sent.
func (tap *Tap) Sent() string { return tap.sent.String() }

// Cut breaks the open connections.
func (tap *Tap) Cut() {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	for _, conn := range tap.conns {
		_ = conn.Close()
	}
}
