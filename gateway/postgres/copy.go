package postgres

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// carryCopies follows a statement that may be COPY FROM STDIN until the server
// has finished it, and passes on the client's data whenever the server asks.
func (s *session) carryCopies() error {
	for {
		if copied, err := s.carryOneCopy(false); err != nil || !copied {
			return err
		}
	}
}

// carryOneCopy reports false if the server has finished without asking for data.
// A stepped query's client may send nothing more once the server has failed.
func (s *session) carryOneCopy(stepped bool) (bool, error) {
	l := &s.ledger
	if err := s.await(func() bool { return l.owed() == 0 || l.copying }); err != nil || !l.standing().copying {
		return false, err
	}
	s.carrying = true
	err := s.carryCopy(stepped)
	s.carrying = false
	s.stall.receiving.end()
	if problem, ok := errors.AsType[*sql.Error](err); ok {
		s.end(problem) // at once: the server would wait for data for ever
	}
	return true, err
}

// awaitCopyData waits for the client's next message, and reports false if the
// server fails first.
func (s *session) awaitCopyData() bool {
	const pause = 100 * time.Millisecond
	if len(s.requests.buffered()) >= headerSize {
		return true
	}
	defer s.clearReadDeadline()
	for s.ctx.Err() == nil && s.ledger.standing().copying {
		_ = s.clientRaw.SetReadDeadline(time.Now().Add(pause)) // a closed connection fails the read
		if err := s.requests.fill(headerSize); !errors.Is(err, os.ErrDeadlineExceeded) {
			return true
		}
	}
	return false
}

// carryCopy returns once the client has ended the data, or the server has failed.
func (s *session) carryCopy(stepped bool) error {
	l := &s.ledger
	for {
		if stepped && !s.awaitCopyData() {
			return context.Cause(s.ctx)
		}
		kind, length, err := s.requests.next()
		if err != nil {
			return err
		}
		if kind == kindCopyData {
			if err := s.requests.pass(length); err != nil {
				return err
			}
			continue
		}
		l.mu.Lock()
		copying := l.copying
		l.copying = copying && (kind == kindSync || kind == kindFlush)
		l.mu.Unlock()
		switch {
		case kind == kindTerminate:
			return io.EOF
		case !copying:
			return nil
		case kind == kindCopyDone || kind == kindCopyFail:
			return s.requests.pass(length)
		case kind != kindSync && kind != kindFlush:
			return problemf(codeProtocolViolation, "unexpected message type 0x%02X during COPY from stdin", kind)
		}
		// The server ignores these during a COPY, but answers a Sync once the COPY
		// has failed. Dropping them here leaves no doubt which it was.
		if err := s.requests.drop(length); err != nil {
			return err
		}
	}
}
