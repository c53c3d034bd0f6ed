package gateway

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
)

const tlsRecordSize = 16 << 10

type readAheadBuffer = [128 << 10]byte

var readAheadPool = sync.Pool{New: func() any { return new(readAheadBuffer) }}

// A bulkConn fills a large read with all the records that have arrived. By
// itself crypto/tls spends a system call on each, which halves a download's speed.
type bulkConn struct {
	*tls.Conn
	socket *readAhead
}

func (c bulkConn) Read(p []byte) (int, error) {
	c.socket.mode = readDirect
	if len(p) > 2*tlsRecordSize {
		c.socket.mode = readInBulk
	}
	n, err := c.Conn.Read(p)
	c.socket.mode = readOnlyAhead
	for err == nil && n < len(p) && len(c.socket.ahead) > 0 {
		var more int
		more, err = c.Conn.Read(p[n:])
		if n += more; errors.Is(err, os.ErrDeadlineExceeded) {
			return n, nil
		}
	}
	return n, err
}

type readMode int

const (
	readDirect readMode = iota
	readInBulk
	readOnlyAhead
)

// A readAhead is the socket under a bulkConn. It holds a buffer only while a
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
			return 0, os.ErrDeadlineExceeded // the one error that crypto/tls reads on after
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
