package postgres

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// maxWithheld bounds the parameters that a trial keeps, and the result that waits for its count.
const maxWithheld = 256 << 10

// A trial is a lone statement that above_rows has let run unasked. If it changes
// too much, it is undone and held, and the client knows of nothing but the hold.
type trial struct {
	inBlock bool
	bind    []byte // the body of the Bind that made its portal
	portal  *portal
}

// newTrial returns nil unless the action that has just been admitted can be one.
// The session has caught up, as it does before any hold.
func (s *session) newTrial(a *action) *trial {
	if !s.pending.small || a.permit.Shown != nil || a.permit.Rows == nil || a.copies || s.limits.retrying || len(s.pending.bind) > maxWithheld {
		return nil
	}
	now := s.ledger.standing()
	if !now.canUndo() {
		return nil
	}
	return &trial{inBlock: now.inBlock, bind: slices.Clone(s.pending.bind)}
}

// canUndo reports whether what runs next can be rolled back, and nothing else with it.
func (now standing) canUndo() bool { return now.inBlock || (now.status == statusIdle && !now.working) }

func undoing(inBlock bool) (open string, undo []string) {
	if inBlock {
		return "SAVEPOINT " + ownName, []string{"ROLLBACK TO " + ownName, "RELEASE " + ownName}
	}
	return "BEGIN", []string{"ROLLBACK"} // which also undoes a batch that had no BEGIN
}

// withhold keeps a trial's reply from the client, unless there is too much to keep.
func (r *relay) withhold(c *check, kind byte, body []byte) (visible bool) {
	if c.undoable && len(c.withheld)+len(body) > maxWithheld {
		r.out, c.withheld, c.undoable = append(r.out, c.withheld...), nil, false
	}
	if c.undoable {
		c.withheld = appendMessage(c.withheld, kind, body)
	}
	return !c.undoable
}

func appendMessage(buffer []byte, kind byte, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(buffer, kind), uint32(len(body))+4), body...) //nolint:gosec // within maxMessage
}

func (s *session) openTrial(t *trial) error {
	if t == nil || !t.inBlock {
		return nil
	}
	open, _ := undoing(true)
	return s.sendOwn([]string{open})
}

// closeTrial keeps what a trial did, or undoes it so that it can be held.
func (s *session) closeTrial(c *check) error {
	_, undo := undoing(c.trial.inBlock)
	switch {
	case c.heldInstead:
		if _, err := s.ask(undo...); err != nil {
			s.end(errInterrupted)
			return errInterrupted
		}
	case c.trial.inBlock:
		return s.sendOwn(undo[1:])
	}
	return nil
}

// retry marks what is admitted, until done, as the action of a trial that was undone.
func (s *session) retry(a *action) (done func()) {
	s.limits.retrying, s.request.Repeats = true, &a.permit
	return func() { s.limits.retrying, s.request.Repeats = false, nil }
}

// queryAgain judges the Query of a trial that was undone, which is still unread.
func (s *session) queryAgain(a *action, length int) error {
	defer s.retry(a)()
	return s.query(length)
}

// bindAgain puts a trial's Bind back before its Execute, which is still unread.
func (s *session) bindAgain(t *trial) error {
	s.requests.unread(appendMessage(nil, kindBind, t.bind))
	s.names.setPortal(t.portal.name, nil)
	defer s.retry(t.portal.action)()
	return errors.Join(s.send(debt{kind: kindClose, hidden: true}, &pgproto3.Close{ObjectType: 'P', Name: t.portal.name}), s.bind(len(t.bind)))
}
