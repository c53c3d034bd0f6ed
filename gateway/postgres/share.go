package postgres

import (
	"sync/atomic"

	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

const (
	maxSessions = 500 // of one agent

	// maxAgentBytes is an agent's allowance for the SQL and parameters that its
	// sessions keep in memory.
	maxAgentBytes = 1 << 30

	// freeBytes of each tab are not charged, so that ordinary statements touch
	// nothing shared, and still run when the allowance is spent.
	freeBytes = 256 << 10

	// messageCopies is how many times over a message is in memory while it is judged.
	messageCopies = 4
)

// A share is one agent's part of the gateway, so that none can crowd out another.
type share struct {
	parser   *sql.Parser
	sessions atomic.Int64
	bytes    atomic.Int64
	tries    tries
}

func (srv *server) shareOf(agent string) *share {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if srv.shares[agent] == nil {
		srv.shares[agent] = &share{parser: sql.NewParser()}
	}
	return srv.shares[agent]
}

// enter counts a session, unless it is one too many.
func (sh *share) enter() error {
	most := fit.ToDescriptors(maxSessions)
	if sh.sessions.Add(1) <= int64(most) {
		return nil
	}
	sh.leave()
	return problemf(codeTooManySessions, "wirelatch allows an agent %d connections at once; close some", most)
}

func (sh *share) leave() { sh.sessions.Add(-1) }

// A tab is what one part of a session has charged to its agent's allowance.
type tab struct {
	share   *share
	charged int
}

var errOverdrawn = problemf(codeTooLarge,
	"wirelatch keeps at most %d MiB of an agent's statements and parameters in memory; deallocate some, or send fewer large ones at once", maxAgentBytes>>20)

// set says how many bytes the part keeps now.
func (t *tab) set(bytes int) {
	if excess := max(bytes-freeBytes, 0); excess != t.charged {
		t.share.bytes.Add(int64(excess - t.charged))
		t.charged = excess
	}
}

func (t *tab) overdrawn() bool { return t.charged > 0 && t.share.bytes.Load() > maxAgentBytes }

// reserve is set, but empties the tab if the allowance has no room.
func (t *tab) reserve(bytes int) error {
	if t.set(bytes); t.overdrawn() {
		t.set(0)
		return errOverdrawn
	}
	return nil
}
