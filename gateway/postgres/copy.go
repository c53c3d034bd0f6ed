package postgres

import (
	"errors"
	"io"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// carryCopies follows a statement that may be COPY FROM STDIN until the server
// has finished it, and passes on the client's data whenever the server asks.
func (s *session) carryCopies() error {
	l := &s.ledger
	for {
		if err := s.await(func() bool { return l.owed() == 0 || l.copying }); err != nil {
			return err
		}
		if !l.standing().copying {
			return nil
		}
		if err := s.carryCopy(); err != nil {
			if problem, ok := errors.AsType[*sql.Error](err); ok {
				s.end(problem) // at once: the server would wait for data for ever
			}
			return err
		}
	}
}

// carryCopy returns once the client has ended the data, or the server has failed.
func (s *session) carryCopy() error {
	l := &s.ledger
	for {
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
