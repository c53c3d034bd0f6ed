package postgres

import "github.com/wirelatch/wirelatch/gateway"

var (
	errShuttingDown = problemf(codeShutdown, "wirelatch ended the session: %v", gateway.ErrShuttingDown)

	// On this code, libpq tries the next host that it was given.
	errNoNewSessions = problemf(codeNotAccepting, "wirelatch refused the login: %v", gateway.ErrShuttingDown)
)

// endIdleSessions is the listener's step in a drain.
func (srv *server) endIdleSessions() (over bool) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	for _, s := range srv.sessions {
		if s.serving.TryLock() {
			if s.isIdle() && !s.stall.sending.waiting() {
				s.end(errShuttingDown)
			}
			s.serving.Unlock()
		}
	}
	for _, share := range srv.shares {
		if share.sessions.Load() > 0 {
			return false
		}
	}
	return true
}

// isIdle reports whether ending the session would undo nothing.
func (s *session) isIdle() bool {
	now := s.ledger.standing()
	return now.status == statusIdle && now.owed == 0 && !now.unsynced
}

// nextRequest waits for the client. While the gateway drains, only a batch or
// a transaction that has begun goes on.
func (s *session) nextRequest() (kind byte, length int, err error) {
	if s.batch.begun {
		return s.requests.next()
	}
	s.serving.Unlock()
	kind, length, err = s.requests.next()
	s.serving.Lock()
	if err != nil || kind == kindTerminate || !s.gate.Draining() {
		return kind, length, err
	}
	if err = s.drain(); err == nil && s.isIdle() {
		err = errShuttingDown
	}
	return kind, length, err
}
