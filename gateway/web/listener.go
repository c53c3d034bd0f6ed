package web

import (
	"bytes"
	"container/list"
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/gateway"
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
	ctx context.Context
	tls *tls.Config

	mu        sync.Mutex
	anonymous list.List // of *client
}

func newClientListener(ctx context.Context, gate *gateway.Gate, listener net.Listener) *clientListener {
	return &clientListener{Listener: listener, ctx: ctx, tls: gate.ListenerTLS("http/1.1")}
}

func (l *clientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &client{Conn: conn, listener: l}
	// The servers forget a connection once it is hijacked.
	c.forget = context.AfterFunc(l.ctx, func() { conn.Close() })
	l.mu.Lock()
	defer l.mu.Unlock()
	c.place = l.anonymous.PushBack(c)
	if l.anonymous.Len() > maxAnonymous {
		l.anonymous.Remove(l.anonymous.Front()).(*client).Conn.Close()
	}
	return c, nil
}

// A client is a connection to the proxy. Its first byte says whether it is TLS.
type client struct {
	net.Conn
	listener *clientListener
	forget   func() bool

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
		secured := tls.Server(&replayConn{Conn: c.Conn, first: bytes.Clone(p[:n])}, c.listener.tls)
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

func (c *client) CloseWrite() error { return closeWrite(c.writer()) }

// claim counts the connection against the first agent that uses it.
func (c *client) claim(connections *gauge) bool {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if c.counted == nil && !c.closed && connections.take(1, maxConnections) {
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

// A replayConn gives back the bytes that were read ahead.
type replayConn struct {
	net.Conn
	first []byte
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.first) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.first)
	if c.first = c.first[n:]; len(c.first) == 0 {
		c.first = nil
	}
	return n, nil
}

func (c *replayConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite tells the peer that nothing more is coming.
func closeWrite(conn io.Closer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
