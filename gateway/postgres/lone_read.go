package postgres

import (
	"bytes"
	"errors"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// isLoneRead reports whether a statement with a quota only reads, and would be all
// of its transaction so far. If that ends with it, a refusal has nothing to undo.
// So the server need not be kept from committing, which saves a round trip.
func (s *session) isLoneRead(c *check, script *sql.Script) bool {
	if c.quota == nil || c.counts || c.part.Cursor != (sql.CursorUse{}) || script.Deferred() || !c.action.plan.OnlyReads() {
		return false
	}
	l := &s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := l.first; i < len(l.debts); i++ {
		if d := &l.debts[i]; d.endsBatch() || d.kind == kindExecute || d.kind == kindBind && d.action != c.action {
			return false
		}
	}
	return l.status == statusIdle && !l.working && !l.skipping
}

// syncFollows reports whether a Sync has arrived right behind the current message.
func (s *session) syncFollows(length int) bool {
	waiting := s.requests.buffered()
	return bytes.HasPrefix(waiting[min(headerSize+length, len(waiting)):], []byte{kindSync, 0, 0, 0, 4})
}

// executeLoneRead sends the client's Execute, and the Sync that follows it.
func (s *session) executeLoneRead(c *check, length int) error {
	s.ledger.with(func() { c.action.open = true }) // until the Sync is answered
	return s.runLoneRead(c, func() error {
		err := s.forward(debt{kind: kindExecute, action: c.action, check: c}, length)
		s.endBatch()
		return errors.Join(err, s.forward(debt{kind: kindSync, action: c.action, check: c}, 0))
	})
}

// runLoneRead waits only so as to stop a server that sends rows past the quota.
func (s *session) runLoneRead(c *check, send func() error) error {
	c.lone = true
	s.limits.checking.Store(true)
	err := send()
	if err == nil {
		err = s.awaitCheck(c)
	}
	s.limits.checking.Store(err != nil)
	return err
}

// followLoneRead sees that the client gets one error in place of a refused read's
// success, whether or not the server has failed.
func (r *relay) followLoneRead(d *debt, kind byte) {
	switch c := d.check; {
	case c.refusal == nil || c.told:
	case kind == replyError:
		d.refusal, c.told = c.refusal, true
	case kind == replyReady:
		r.out, c.told = encode(r.out, r.errorResponse("ERROR", c.refusal)), true
	}
}
