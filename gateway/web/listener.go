package web

import (
	"bytes"
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/replay"
)

const (
	// maxAnonymous bounds the connections that have shown no token yet. The
	// oldest makes way, so idle ones cannot keep an agent out.
	maxAnonymous = 2048

	tlsHandshakeRecord = 0x16
)

// A clientListener accepts the proxy's connections, with or without TLS.
type clientListener struct {
	net.Listener
	ctx  context.Context
	gate *gateway.Gate
	tls  *tls.Config

	mu        sync.Mutex
	anonymous list.List // of *client
}

func newClientListener(ctx context.Context, gate *gateway.Gate, listener net.Listener) *clientListener {
	return &clientListener{Listener: listener, ctx: ctx, gate: gate, tls: gate.ListenerTLS("http/1.1")}
}

func (l *clientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &client{Conn: conn, listener: l}
	if c.peer, _ = conn.(*gateway.PeerConn); c.peer != nil {
		c.Conn = asProxyClient(l.gate.Config(), c.peer)
	}
	// The servers forget a connection once it is hijacked.
	c.forget = context.AfterFunc(l.ctx, func() { conn.Close() })
	l.mu.Lock()
	defer l.mu.Unlock()
	c.place = l.anonymous.PushBack(c)
	if l.anonymous.Len() > fit.ToDescriptors(maxAnonymous) {
		l.anonymous.Remove(l.anonymous.Front()).(*client).Conn.Close()
	}
	return c, nil
}

// A client is a connection to the proxy. Its first byte says whether it is TLS.
type client struct {
	net.Conn
	listener *clientListener
	forget   func() bool
	peer     *gateway.PeerConn // set if it has come through the tunnel

	stream  net.Conn // set by the first Read
	secured atomic.Pointer[tls.Conn]

	// The last Proxy-Authorization that was good, to spare a signature check.
	authorization string
	session       *session

	// Guarded by the listener's mutex.
	place   *list.Element
	counted *gauge
	closed  bool
}

func (c *client) Read(p []byte) (int, error) {
	if c.stream == nil {
		n, err := c.Conn.Read(p)
		if n == 0 {
			return 0, err
		}
		if p[0] != tlsHandshakeRecord {
			c.stream = c.Conn
			return n, err
		}
		secured := tls.Server(&replay.Conn{Conn: c.Conn, Ahead: bytes.Clone(p[:n])}, c.listener.tls)
		c.secured.Store(secured)
		c.stream = secured
	}
	return c.stream.Read(p)
}

func (c *client) writer() net.Conn {
	if secured := c.secured.Load(); secured != nil {
		return secured
	}
	return c.Conn
}

func (c *client) Write(p []byte) (int, error) { return c.writer().Write(p) }

func (c *client) CloseWrite() error { return replay.CloseWrite(c.writer()) }

// claim counts the connection against the first agent that uses it.
func (c *client) claim(connections *gauge) bool {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if c.counted == nil && !c.closed && connections.take(1, fit.ToDescriptors(maxConnections)) {
		c.counted = connections
		c.listener.anonymous.Remove(c.place)
	}
	return c.counted != nil
}

func (c *client) Close() error {
	c.listener.mu.Lock()
	if c.counted != nil && !c.closed {
		c.counted.give(1)
	}
	c.closed = true
	c.listener.anonymous.Remove(c.place)
	c.listener.mu.Unlock()
	c.forget()
	return c.writer().Close()
}

// replayConn lets a struct embed the type and still call the connection under it Conn.
type replayConn = replay.Conn
