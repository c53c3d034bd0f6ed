package postgres

import (
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

const maxPortals = 1_000 // in one transaction

// A portal is a statement that was admitted at Bind.
type portal struct {
	name      string
	statement *statement
	action    *action
	params    []string
	size      int // about how many bytes it keeps in memory
	batch     uint64
	started   bool

	guarded bool // FETCH could run it past a limit
	counted bool
	quota   *quota

	// openedAt is one more than the count of transactions ended when the server
	// confirmed it. A portal ends with its transaction.
	openedAt atomic.Uint64
}

func (p *portal) keep(params []string) {
	const stringHeader = 16
	p.params, p.size = params, p.statement.size()
	if source := p.statement.source; source != nil {
		p.size += source.size()
	}
	for _, param := range params {
		p.size += stringHeader + len(param)
	}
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
	bytes   int // of them all
	tab     tab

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
	if old := n.portal(name); old != nil {
		n.bytes -= old.size
	}
	if p != nil {
		n.bytes += p.size
	}
	n.tab.set(n.bytes)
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

// sweepPortals forgets those that are not open in the present transaction. The
// server must owe no answer.
func (n *names) sweepPortals(idles uint64) {
	for name, p := range n.portals {
		if p.openedAt.Load() != idles+1 {
			n.setPortal(name, nil)
		}
	}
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
	if open := len(s.names.portals); open == 0 || (open < maxPortals && !s.names.tab.overdrawn()) {
		return nil, nil
	}
	if err := s.drain(); err != nil {
		return nil, err
	}
	s.names.sweepPortals(s.ledger.standing().idles)
	if len(s.names.portals) >= maxPortals {
		problem = problemf(codeTooLarge, "wirelatch keeps at most %d portals open in a transaction; close some", maxPortals)
	} else if len(s.names.portals) > 0 && s.names.tab.overdrawn() {
		problem = errOverdrawn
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
