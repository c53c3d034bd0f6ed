package scrub

import (
	"errors"
	"io"
	"slices"
)

// pieceSize is the most of a framed message that is in memory at a time.
const pieceSize = 128 << 10

// A pieceReader reads what a function makes. The function may build its piece
// in the space that it is offered.
type pieceReader struct {
	next  func(space []byte) ([]byte, error)
	ready []byte
	err   error
}

func (r *pieceReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		r.ready, r.err = r.next(p)
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}

// reader scrubs a stream as it comes. If that breaks off, what was held back is dropped.
func (s *Set) reader(source io.Reader, size sizing) io.Reader {
	var held, spare []byte
	return &pieceReader{next: func(space []byte) ([]byte, error) {
		if least := len(held) + 512; len(space) < least {
			spare = slices.Grow(spare[:0], least)
			space = spare[:cap(spare)]
		}
		kept := copy(space, held)
		n, err := source.Read(space[kept:])
		clean, rest := s.replace(space[:kept+n], size, err == io.EOF)
		held = append(held[:0], rest...)
		return clean, err
	}}
}

// A message is scrubbed piece by piece. Nothing is held back past its end, since
// the other side may be waiting for an answer to it.
type message struct {
	set    *Set
	size   sizing
	buffer []byte
	held   []byte
}

// read takes the next n bytes. The result is valid until the next call.
func (m *message) read(source io.Reader, n int, last bool) (clean []byte, err error) {
	kept := len(m.held)
	m.buffer = slices.Grow(append(m.buffer[:0], m.held...), n)[:kept+n]
	if _, err := io.ReadFull(source, m.buffer[kept:]); err != nil {
		return nil, unexpected(err)
	}
	clean, m.held = m.set.replace(m.buffer, m.size, last)
	return clean, nil
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A window sees a stream's pieces, each joined to the end of those before it.
type window struct {
	set  *Set
	seen []byte
}

// slide returns the piece with enough before it to show any secret that ends in it.
func (w *window) slide(piece []byte) []byte {
	before := w.seen[max(0, len(w.seen)-w.set.longest):]
	w.seen = append(append(w.seen[:0], before...), piece...)
	return w.seen
}
