package postgres

import (
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// Limits on what one session may keep prepared and bound.
const (
	maxStatements     = 20_000
	maxStatementBytes = 256 << 20
	maxPortals        = 1_000
)

// A statement is SQL text that has been parsed.
type statement struct {
	sql.Prepared
	copies bool // may be COPY FROM STDIN

	// alterations is the session's count of schema changes when Since was set.
	alterations uint64

	// described has the parameters' types, once the server has told the client.
	described atomic.Pointer[[]uint32]
}

func newStatement(prepared sql.Prepared) *statement {
	return &statement{Prepared: prepared, copies: mentions(prepared.Text, "copy")}
}

func (s *statement) size() int { return len(s.Text) + s.Script.Size() }

// mentions reports whether text contains a lower-case word in any letter case.
func mentions(text, word string) bool {
next:
	for i := 0; i+len(word) <= len(text); i++ {
		for j := range len(word) {
			if text[i+j]|0x20 != word[j] {
				continue next
			}
		}
		return true
	}
	return false
}

// statements are those that the server has confirmed. It may hold one that the
// server has since dropped, but never another under the same name.
type statements struct {
	byName map[string]*statement
	bytes  int
}

// set defines the name, or with nil, forgets it.
func (s *statements) set(name string, defined *statement) {
	if old := s.byName[name]; old != nil {
		s.bytes -= old.size()
	}
	if defined == nil {
		delete(s.byName, name)
		return
	}
	s.byName[name] = defined
	s.bytes += defined.size()
}

// apply follows SQL's PREPARE and DEALLOCATE, which share the protocol's names.
func (s *statements) apply(step sql.Step) {
	switch {
	case step.Prepare != nil:
		s.set(step.Name, newStatement(*step.Prepare))
	case step.Name != "":
		s.set(step.Name, nil)
	case step.DeallocateAll:
		for name := range s.byName {
			if name != "" {
				s.set(name, nil)
			}
		}
	}
}

func (s *statements) describe(name string, body []byte) {
	var description pgproto3.ParameterDescription
	if described := s.byName[name]; described != nil && description.Decode(body) == nil {
		described.described.Store(&description.ParameterOIDs)
	}
}

// A portal is a statement that was admitted at Bind.
type portal struct {
	name      string
	statement *statement
	action    *action
	params    []string
	batch     uint64
	started   bool

	// openedAt is one more than the count of transactions ended when the server
	// confirmed it. A portal ends with its transaction.
	openedAt atomic.Uint64
}

// planned reports whether the server has already looked up the portal's names.
func (p *portal) planned() bool { return p.started || !p.statement.Script.Deferred() }

// names is what the client's goroutine knows ahead of the server's replies.
type names struct {
	// parsed is the last Parse of this batch. If it fails the server skips the
	// rest of the batch, so what follows can count on it.
	parsed     *statement
	parsedName string

	// unsent is set while that Parse, with any Describe, ends the output buffer.
	unsent *unsentParse

	unnamed *portal
	portals map[string]*portal

	// deferred is a portal whose names are looked up only when it is run.
	deferred *portal
}

type unsentParse struct{ offset, debts int }

func (n *names) portal(name string) *portal {
	if name == "" {
		return n.unnamed
	}
	return n.portals[name]
}

// setPortal opens the name, or with nil, forgets it.
func (n *names) setPortal(name string, p *portal) {
	switch {
	case name == "":
		n.unnamed = p
	case p == nil:
		delete(n.portals, name)
	case n.portals == nil:
		n.portals = map[string]*portal{name: p}
	default:
		n.portals[name] = p
	}
}

// statement returns what the server will find under the name, or nil. Where
// that hangs on a message still unanswered, it waits for the answer.
func (s *session) statement(name string) (*statement, error) {
	if s.names.parsed != nil && s.names.parsedName == name {
		return s.names.parsed, nil
	}
	l := &s.ledger
	l.mu.Lock()
	found, changing := l.statements.byName[name], l.renames.named > 0
	if name == "" {
		changing = l.renames.unnamed > 0
	}
	l.mu.Unlock()
	if !changing {
		return found, nil
	}
	if err := s.drain(); err != nil {
		return nil, err
	}
	return s.statement(name)
}

// roomToPrepare refuses a session that holds too much already. What is still
// on its way is bounded by the buffers that it waits in.
func (s *session) roomToPrepare() error {
	l := &s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.statements.byName) >= maxStatements || l.statements.bytes > maxStatementBytes {
		return problemf(codeTooLarge, "wirelatch keeps at most %d prepared statements and %d MiB of their parsed form for a session; deallocate some",
			maxStatements, maxStatementBytes>>20)
	}
	return nil
}

// livePortal returns the portal that Execute will run, or nil if it is none
// that this session bound: then it is a cursor, or an error.
func (s *session) livePortal(name string) (*portal, error) {
	p := s.names.portal(name)
	if p == nil || p.batch == s.batch.number {
		return p, nil
	}
	if err := s.drain(); err != nil {
		return nil, err
	}
	if p.openedAt.Load() != s.ledger.standing().idles+1 {
		s.names.setPortal(name, nil)
		return nil, nil
	}
	return p, nil
}

// roomToBind forgets the portals of past transactions, and refuses a session
// that has too many open.
func (s *session) roomToBind() (problem, err error) {
	if len(s.names.portals) < maxPortals {
		return nil, nil
	}
	if err := s.drain(); err != nil {
		return nil, err
	}
	now := s.ledger.standing().idles + 1
	for name, p := range s.names.portals {
		if p.openedAt.Load() != now {
			delete(s.names.portals, name)
		}
	}
	if len(s.names.portals) >= maxPortals {
		problem = problemf(codeTooLarge, "wirelatch keeps at most %d portals open in a transaction; close some", maxPortals)
	}
	return problem, nil
}

// closeDeferred closes a deferred portal before anything but itself runs, which
// might change what its names mean, or start it with FETCH.
func (s *session) closeDeferred() error {
	p := s.names.deferred
	if p == nil {
		return nil
	}
	s.names.deferred = nil
	s.names.setPortal(p.name, nil)
	return s.send(debt{kind: kindClose, hidden: true}, &pgproto3.Close{ObjectType: 'P', Name: p.name})
}
