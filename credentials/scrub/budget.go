package scrub

import (
	"fmt"
	"io"
)

// A Budget is asked for the memory that searching a response takes, beyond a
// fixed few buffers. A nil Budget grants everything.
type Budget func(bytes int) error

func (b Budget) take(bytes int) error {
	if b == nil || bytes == 0 {
		return nil
	}
	if err := b(bytes); err != nil {
		return fmt.Errorf("%w: %w", ErrWithheld, err)
	}
	return nil
}

// A share is the part of a budget that one buffer has had at its largest.
type share struct {
	budget Budget
	size   int
}

func (s *share) growTo(size int) error {
	more := max(0, size-s.size)
	s.size += more
	return s.budget.take(more)
}

// readAll counts what it has read twice, since a growing slice is copied.
func (s *share) readAll(source io.Reader) ([]byte, error) {
	total := 0
	return io.ReadAll(&pieceReader{next: func(space []byte) ([]byte, error) {
		n, err := source.Read(space)
		total += n
		if refused := s.growTo(2 * total); refused != nil {
			return nil, refused
		}
		return space[:n], err
	}})
}
