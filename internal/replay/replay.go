// Package replay puts bytes back in front of a connection.
package replay

import (
	"io"
	"net"
)

// A Conn gives back the bytes that were read ahead, before any new ones.
type Conn struct {
	net.Conn
	Ahead []byte
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(c.Ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.Ahead)
	if c.Ahead = c.Ahead[n:]; len(c.Ahead) == 0 {
		c.Ahead = nil
	}
	return n, nil
}

// CloseWrite is that of the connection underneath.
func (c *Conn) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseWrite tells the other end that nothing more is coming.
func CloseWrite(conn io.Closer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
