package http1

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"

	"github.com/wirelatch/wirelatch/internal/rawconn"
	"github.com/wirelatch/wirelatch/internal/replay"
)

const tlsRecordSize = 16 << 10

type readAheadBuffer = [128 << 10]byte

var readAheadPool = sync.Pool{New: func() any { return new(readAheadBuffer) }}

// A Conn is a connection to a server. It fills a large read with all the TLS
// records that have arrived. By itself crypto/tls spends a system call on each,
// which halves a download's speed.
type Conn struct {
	net.Conn
	socket *readAhead
}

// NewConn takes over a socket. With settings for TLS it also returns the TLS
// connection inside, whose handshake is yet to be made.
func NewConn(socket net.Conn, settings *tls.Config) (*Conn, *tls.Conn) {
	ahead := &readAhead{Conn: rawconn.Wrap(socket)}
	if settings == nil {
		return &Conn{ahead, ahead}, nil
	}
	secured := tls.Client(ahead, settings)
	return &Conn{secured, ahead}, secured
}

// CloseWrite tells the server that nothing more is coming.
func (c *Conn) CloseWrite() error {
	if secured, ok := c.Conn.(*tls.Conn); ok {
		return secured.CloseWrite()
	}
	return replay.CloseWrite(c.socket.Conn)
}

// silent reports, without waiting, that the server has neither sent nor closed.
func (c *Conn) silent() bool {
	var probe [1]byte
	c.socket.mode = readWhatHasCome
	n, err := c.Conn.Read(probe[:])
	return n == 0 && errors.Is(err, errWouldWait)
}

func (c *Conn) Read(p []byte) (int, error) {
	c.socket.mode = readDirect
	if _, secured := c.Conn.(*tls.Conn); secured && len(p) > 2*tlsRecordSize {
		c.socket.mode = readInBulk
	}
	n, err := c.Conn.Read(p)
	c.socket.mode = readOnlyAhead
	for err == nil && n < len(p) && len(c.socket.ahead) > 0 {
		var more int
		more, err = c.Conn.Read(p[n:])
		if n += more; errors.Is(err, errWouldWait) {
			return n, nil
		}
	}
	return n, err
}

// errWouldWait is the one error that crypto/tls reads on after.
var errWouldWait = os.ErrDeadlineExceeded

type readMode int

const (
	readDirect readMode = iota
	readInBulk
	readOnlyAhead
	readWhatHasCome
)

// A readAhead is the socket under a Conn. It holds a buffer only while a
// bulk read is under way or has left something.
type readAhead struct {
	net.Conn
	mode   readMode
	buffer *readAheadBuffer
	ahead  []byte
}

func (r *readAhead) Read(p []byte) (n int, err error) {
	if len(r.ahead) == 0 {
		switch r.mode {
		case readDirect:
			return r.Conn.Read(p)
		case readOnlyAhead:
			return 0, errWouldWait
		case readWhatHasCome:
			if !rawconn.Readable(r.Conn) {
				return 0, errWouldWait
			}
		}
		r.buffer = readAheadPool.Get().(*readAheadBuffer)
		n, err = r.Conn.Read(r.buffer[:])
		r.ahead = r.buffer[:n]
	}
	n = copy(p, r.ahead)
	if r.ahead = r.ahead[n:]; len(r.ahead) > 0 {
		return n, nil // an error comes again with the next read
	}
	readAheadPool.Put(r.buffer)
	r.buffer, r.ahead = nil, nil
	return n, err
}
