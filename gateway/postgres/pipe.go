package postgres

import (
	"encoding/binary"
	"io"
)

const (
	headerSize = 5

	// A pipe's buffers start small and grow while traffic fills them.
	minBuffer = 1 << 10
	maxBuffer = 128 << 10

	// maxMessage is the server's own limit.
	maxMessage = 1<<30 - 1
)

// A pipe carries messages one way. What passes through is written in one piece
// just before the pipe next waits for input, so a batch stays a batch.
type pipe struct {
	source io.Reader
	write  func([]byte) error

	in    []byte // read, and from start on not yet consumed
	start int
	out   []byte

	// partial is set while only some of a message has been put in out.
	partial bool
}

func (p *pipe) buffered() []byte { return p.in[p.start:] }

// next waits for a message, and returns its type and the length of its body.
func (p *pipe) next() (kind byte, length int, err error) {
	if err := p.fill(headerSize); err != nil {
		return 0, 0, err
	}
	header := p.buffered()
	length = int(binary.BigEndian.Uint32(header[1:])) - 4
	if length < 0 || length > maxMessage {
		return 0, 0, malformed("length of a message")
	}
	return header[0], length, nil
}

// peek returns the first n bytes of the message's body, valid until the
// message is passed or dropped.
func (p *pipe) peek(n int) ([]byte, error) {
	if err := p.fill(headerSize + n); err != nil {
		return nil, err
	}
	return p.buffered()[headerSize : headerSize+n], nil
}

// unread puts a message before those that are waiting.
func (p *pipe) unread(message []byte) { p.in, p.start = append(message, p.buffered()...), 0 }

// pass sends the message on, in constant memory.
func (p *pipe) pass(length int) error { return p.consume(headerSize+length, true) }

// drop skips the message.
func (p *pipe) drop(length int) error { return p.consume(headerSize+length, false) }

func (p *pipe) consume(n int, keep bool) error {
	for {
		piece := min(n, len(p.buffered()))
		if keep {
			p.out = append(p.out, p.buffered()[:piece]...)
		}
		p.start += piece
		n -= piece
		if p.partial = keep && n > 0; n == 0 {
			return nil
		}
		if err := p.fill(1); err != nil {
			return err
		}
	}
}

// fill reads until n bytes are buffered. Memory follows the bytes that arrive,
// not the length that a header claims.
func (p *pipe) fill(n int) error {
	for len(p.buffered()) < n {
		if err := p.flush(); err != nil {
			return err
		}
		p.makeRoom(n)
		count, err := p.source.Read(p.in[len(p.in):cap(p.in)])
		p.in = p.in[:len(p.in)+count]
		if count == 0 && err != nil {
			return err
		}
	}
	return nil
}

func (p *pipe) makeRoom(n int) {
	size, full := max(cap(p.in), minBuffer), len(p.in) == cap(p.in) && p.in != nil
	switch {
	case size > maxBuffer && n <= maxBuffer:
		size = maxBuffer
	case full && (size < maxBuffer || size < n):
		size *= 2
	}
	if size != cap(p.in) {
		p.in = append(make([]byte, 0, size), p.buffered()...)
	} else if p.start > 0 {
		p.in = p.in[:copy(p.in, p.buffered())]
	}
	p.start = 0
}

func (p *pipe) flush() error {
	if len(p.out) == 0 {
		return nil
	}
	err := p.write(p.out)
	if p.out = p.out[:0]; cap(p.out) > 2*maxBuffer {
		p.out = nil
	}
	return err
}
