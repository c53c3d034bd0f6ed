package postgres

import (
	"cmp"
	"errors"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

// maxPadding bounds the blanks that keep an error's position true to the whole query.
const maxPadding = 4 << 10

// limits is a session's part in limiting rows. A limited statement is followed by
// a wait, so nothing that could commit it is sent before it has passed.
type limits struct {
	used     bool        // some action has had a limit
	checking atomic.Bool // the relay must look at each row
	counters *statement
	changed  []byte // see [session.narrowing]

	trial    *trial // from its Bind to an Execute that comes next
	retrying bool   // after a trial
}

// checks reports whether a statement must run under a [check].
func (s *session) checks(a *action, script *sql.Script) bool {
	return a.permit.Rows != nil || (s.limits.used && script.UsesCursors())
}

// uncountable says why the pending message cannot run under a limit on changed rows.
func (s *session) uncountable() error {
	p := &s.pending
	if p.statement == nil {
		return uncounted("it is a fast-path call")
	}
	return p.statement.Script.Uncountable(p.plan, p.catalog)
}

// acceptLimits refuses a permit whose caps cannot be kept.
func (s *session) acceptLimits(permit *gateway.Permit) error {
	s.limits.used = true
	if !permit.Rows.Counts() {
		return nil
	}
	err := s.uncountable()
	if err != nil {
		permit.Finish(gateway.Outcome{Error: err.Error()})
	}
	return err
}

func newCheck(a *action, part sql.Part) *check {
	c := &check{action: a, part: part, counts: part.Changes && a.permit.Rows.Counts()}
	if part.Returns || part.Cursor.Declares {
		c.quota = newQuota(a)
	}
	return c
}

// executeChecked runs a portal as the client's Execute asks.
func (s *session) executeChecked(p *portal, length int) error {
	a := p.action
	parts := p.statement.Script.Parts(p.statement.Text, a.plan)
	if len(parts) != 1 {
		s.begin(nil) // the server has refused to prepare it
		return s.refuse(kindExecute, length, uncounted("it is not one statement"))
	}
	c, starts := newCheck(a, parts[0]), !p.planned()
	c.quota, c.resumed = cmp.Or(p.quota, c.quota), p.counted
	if starts {
		p.started = true
		s.advance(a.plan)
	}
	if s.syncFollows(length) && s.isLoneRead(c, p.statement.Script) {
		return s.executeLoneRead(c, length)
	}
	execute := func(d debt) error { return s.forward(d, length) }
	if t := s.limits.trial; t != nil && t.portal == p && c.counts {
		c.trial, c.undoable = t, true
		execute = func(d debt) error { return s.forwardCopy(d, length) }
	}
	err := s.runChecked(c, execute)
	switch {
	case err == nil && c.heldInstead:
		return s.bindAgain(c.trial)
	case err == nil && c.trial != nil:
		err = s.requests.drop(length)
	}
	p.quota, p.counted = c.quota, c.counts
	if err == nil && starts && a.plan.Unpins {
		err = s.repin(kindExecute)
	}
	return err
}

// forwardCopy sends the client's Execute on, and leaves it unread.
func (s *session) forwardCopy(d debt, length int) error {
	var message pgproto3.Execute
	body, err := s.requests.peek(length)
	if err == nil {
		err = message.Decode(body)
	}
	if err != nil {
		return err
	}
	return s.send(d, &message)
}

// stepQuery runs a simple query one statement at a time, over the extended
// protocol, where the server commits only when it is told to.
func (s *session) stepQuery(a *action, length int) error {
	script, text := s.pending.statement.Script, s.pending.statement.Text
	if a.plan.Rewrite != "" {
		var err error
		text = a.plan.Rewrite
		if script, err = s.share.parser.Parse(text); err != nil {
			a.finish(err.Error())
			return s.refuse(kindQuery, length, err)
		}
	}
	parts := script.Parts(text, a.plan)
	if len(parts) == 1 && !s.ledger.standing().unsynced && !s.ledger.busy() {
		if c := newCheck(a, parts[0]); s.isLoneRead(c, script) {
			return s.runLoneRead(c, func() error { return s.start(debt{kind: kindQuery, action: a, check: c}, length) })
		}
	}
	s.advance(a.plan)
	a.open = true // until its Sync is answered
	c, err := s.runSteps(a, parts, text, length)
	switch {
	case err != nil:
		s.ledger.with(func() { a.close(unanswered) })
		return err
	case c.heldInstead:
		s.ledger.with(func() { a.close("") })
		return s.queryAgain(a, length)
	}
	if s.batch.failed {
		c = nil
	}
	s.endBatch()
	if err = s.send(debt{kind: kindSync, action: a, check: c}, &pgproto3.Sync{}); err == nil && a.plan.Unpins {
		err = s.repin(kindQuery)
	}
	return err
}

// runSteps returns the last statement's check. Only a trial that is to be held
// leaves the Query unread.
func (s *session) runSteps(a *action, parts []sql.Part, text string, length int) (c *check, err error) {
	t := s.newTrial(a)
	if t == nil {
		err = s.requests.drop(length) // COPY data may follow
	}
	// Even a simple query that fails drops the unnamed statement.
	err = errors.Join(err, s.send(debt{kind: kindClose, hidden: true, names: true}, &pgproto3.Close{ObjectType: 'S'}))
	for i := 0; err == nil && i < len(parts) && !s.batch.failed; i++ {
		c = newCheck(a, parts[i])
		c.stepped, c.last, c.trial, c.undoable = true, i == len(parts)-1, t, t != nil
		err = s.runChecked(c, func(d debt) error { return s.sendStep(d, text) })
		if err == nil && !s.batch.failed {
			err = s.send(debt{kind: kindClose, hidden: true}, &pgproto3.Close{ObjectType: 'P'})
		}
	}
	if err == nil && t != nil && !c.heldInstead {
		err = s.requests.drop(length)
	}
	return c, err
}

// sendStep uses the unnamed statement and portal, which a simple query replaces too.
func (s *session) sendStep(d debt, text string) error {
	part := &d.check.part
	step := text[part.Start:part.Stop]
	if part.Start <= maxPadding {
		step = strings.Repeat(" ", utf8.RuneCountInString(text[:part.Start])) + step
	}
	// The action is on each, so that whichever fails is recorded as its outcome.
	return errors.Join(
		s.send(debt{kind: kindParse, hidden: true, names: true, action: d.action}, &pgproto3.Parse{Query: s.charset.encode(step)}),
		s.send(debt{kind: kindBind, hidden: true, action: d.action}, &pgproto3.Bind{}),
		s.send(debt{kind: kindDescribe, action: d.action, check: d.check}, &pgproto3.Describe{ObjectType: 'P'}),
		s.send(d, &pgproto3.Execute{}),
	)
}

// runChecked sends one statement, and fails the batch unless it keeps to its limits.
func (s *session) runChecked(c *check, execute func(debt) error) error {
	switch err := s.consultCursors(c); {
	case err != nil:
		return err
	case c.refusal != nil:
		// The server skips the statement, which is sent only to use up the client's message.
		return errors.Join(s.failChecked(c), execute(debt{kind: kindExecute, action: c.action, check: c}))
	case !c.counts && c.quota == nil && !c.part.CopyIn && !c.part.Cursor.Declares:
		return execute(debt{kind: kindExecute, action: c.action, check: c})
	case c.stepped || c.action == nil:
		return s.runAndWait(c, execute)
	}
	s.ledger.with(func() { c.action.open = true })
	err := s.runAndWait(c, execute)
	s.ledger.with(func() {
		if c.action.open = false; err != nil {
			c.action.finish(unanswered)
		} else if !c.passed || !c.suspended || c.counts { // a suspended write has done all its writing
			c.action.finish("")
		}
	})
	return err
}

func (s *session) runAndWait(c *check, execute func(debt) error) error {
	s.limits.checking.Store(true)
	err := errors.Join(s.openTrial(c.trial), s.sendChecked(c, execute))
	if err == nil {
		err = s.awaitCheck(c)
	}
	if err == nil && c.unsettled {
		c.settled = true
		err = errors.Join(s.sendOwn([]string{"DO " + quote(fireDeferred)}), s.readCounters(c, s.narrowing(c, false)), s.drain())
	}
	if err != nil {
		return err
	}
	s.noteChanged(c)
	if s.limits.checking.Store(false); c.trial != nil && (c.passed || c.heldInstead) {
		return s.closeTrial(c)
	}
	if !c.passed {
		s.limits.counters = nil // a function may have dropped it
		return s.failChecked(c)
	}
	if c.part.Cursor.Declares {
		s.names.setPortal(c.part.Cursor.Name, nil) // any portal of that name has been closed
	}
	return nil
}

func (s *session) sendChecked(c *check, execute func(debt) error) (err error) {
	if c.counts && c.part.Whole != nil {
		c.whole = -1
		err = s.countWhole(c)
	}
	if c.counts {
		err = errors.Join(err, s.prepareCounters(), s.readCounters(c, s.narrowing(c, true)))
	}
	if err = errors.Join(err, execute(debt{kind: kindExecute, action: c.action, check: c})); err == nil && c.part.CopyIn {
		_, err = s.carryOneCopy(c.stepped)
	}
	if err == nil && c.counts {
		err = s.readCounters(c, s.narrowing(c, false))
	}
	return err
}

// awaitCheck waits for the server, and stops one that sends rows past the quota.
func (s *session) awaitCheck(c *check) error {
	l, flooding := &s.ledger, false
	err := s.await(func() bool {
		flooding = l.owed() > 0 && c.refusal != nil && l.debts[l.first].check == c && !l.debts[l.first].hidden && l.debts[l.first].kind != kindSync
		return l.owed() == 0 || flooding
	})
	if err != nil || !flooding {
		return err
	}
	s.cancelUpstream(s.ctx)
	return s.drain()
}

// failChecked has the server fail, which undoes the statement. If it has failed
// already, it skips this too.
func (s *session) failChecked(c *check) error {
	s.batch.failed = true
	s.ledger.with(func() {
		if c.refusal == nil {
			c.refusal = uncounted(errNoCounters.Error())
		}
		c.refuse(c.refusal)
	})
	return s.send(debt{kind: kindParse, refusal: c.refusal}, &pgproto3.Parse{Name: ownName, Query: failingSQL})
}
