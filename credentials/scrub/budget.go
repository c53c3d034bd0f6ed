package scrub

import (
	"errors"
	"fmt"
	"io"
)

// ErrNoRoom means that a [Budget] refused.
var ErrNoRoom = errors.New("there is no room for the body")

// A Budget is asked for the memory that an exchange takes, beyond a fixed few
// buffers. A nil Budget grants everything.
type Budget func(bytes int) error

// Take asks for more memory, which is given back when the exchange ends.
func (b Budget) Take(bytes int) error {
	if b == nil || bytes == 0 {
		return nil
	}
	if err := b(bytes); err != nil {
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return nil
}

// A Share is the part of a budget that one buffer has had at its largest.
type Share struct {
	Budget Budget
	size   int
}

// GrowTo takes what the share lacks of that size.
func (s *Share) GrowTo(size int) error {
	more := max(0, size-s.size)
	s.size += more
	return s.Budget.Take(more)
}

// readAll counts what it has read twice, since a growing slice is copied.
func (s *Share) readAll(source io.Reader) ([]byte, error) {
	total := 0
	return io.ReadAll(&pieceReader{next: func(space []byte) ([]byte, error) {
		n, err := source.Read(space)
		total += n
		if refused := s.GrowTo(2 * total); refused != nil {
			return nil, refused
		}
		return space[:n], err
	}})
}
