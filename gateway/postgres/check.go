package postgres

import (
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// A check follows one statement whose rows are limited. Once its messages are
// sent it belongs to the relay, until the server has answered them all.
type check struct {
	action *action // nil for a cursor that is run by Execute
	part   sql.Part

	counts    bool // changed rows
	resumed   bool // its portal has been counted before, and its outcome recorded
	quota     *quota
	stepped   bool // it is part of a simple query
	last      bool // of that query, so its success waits for the commit
	binary    bool // COPY
	unsettled bool // deferred triggers have yet to run
	settled   bool
	lone      bool // see [session.isLoneRead]
	told      bool // the client has had a lone read's refusal

	trial       *trial
	undoable    bool // the client has seen nothing of the trial
	withheld    []byte
	heldInstead bool

	whole         int64
	before, after *counters
	problem       error // with counting

	success   []byte // kept from the client until the count is known
	suspended bool
	passed    bool
	refusal   error
}

// A quota is how many rows a statement, portal or cursor may still return.
type quota struct {
	left    int64
	refusal error
}

// newQuota returns nil if the action's results are not limited.
func newQuota(a *action) *quota {
	caps := a.permit.Rows
	if caps == nil || caps.Result.Rows == 0 || a.plan.ReadsOnlyDefinitions() {
		return nil
	}
	return &quota{caps.Result.Rows, a.permit.OverCap(caps.Result, fmt.Sprintf("returns at least %d rows", caps.Result.Rows+1))}
}

// refuse needs the ledger's lock.
func (c *check) refuse(refusal error) {
	if c.refusal = refusal; c.action != nil && c.action.outcome.Error == "" {
		c.action.outcome.Error = refusal.Error()
	}
}

func (c *check) mostRows() int64 {
	caps := c.action.permit.Rows
	return policy.Least(policy.Least(caps.Statement.Rows, caps.Action.Rows), caps.Budget)
}

// followCheck sees each reply to a checked statement before the ledger does, and
// reports whether the client may have it yet.
func (r *relay) followCheck(d *debt, kind byte, body []byte) (visible bool) {
	c := d.check
	switch {
	case c.lone && (kind == replyError || kind == replyReady):
		r.followLoneRead(d, kind)
	case d.kind == kindSync:
		if kind == replyReady {
			r.out = append(r.out, c.success...)
		}
		c.success = nil
	case kind == replyError:
		r.out, c.withheld, c.undoable = append(r.out, c.withheld...), nil, false
		if c.refusal != nil {
			d.refusal = c.refusal // in place of the cancellation that it brought about
		}
	case d.hidden && kind == replyRow:
		c.read(body)
	case d.hidden && kind == replyComplete && c.success != nil:
		if r.judge(c); c.passed {
			r.out, c.withheld = append(r.out, c.withheld...), nil
		}
		if c.passed && !c.last {
			r.out, c.success = append(r.out, c.success...), nil
		}
	case d.hidden, kind == replyNoColumns:
		return false
	case c.refusal != nil:
		return false
	case kind == replyRow, kind == replyCopyData:
		return c.admitRow(&r.ledger, kind, body) && r.withhold(c, kind, body)
	case kind == replyColumns:
		return r.withhold(c, kind, body)
	case kind == replyCopyOut:
		c.binary = len(body) > 0 && body[0] != 0
	case kind == replyComplete, kind == replySuspended, kind == replyEmpty:
		c.suspended, c.passed = kind == replySuspended, !c.counts
		r.ledger.followCursor(c)
		if c.counts || c.last {
			c.success = appendMessage(nil, kind, body)
			return false
		}
	}
	return true
}

func (c *check) admitRow(l *ledger, kind byte, body []byte) bool {
	switch {
	case c.quota == nil, kind == replyCopyData && c.binary && string(body) == "\xff\xff": // the trailer
	case kind == replyCopyData && c.part.Header:
		c.part.Header = false
	case c.quota.left == 0:
		c.refuse(c.quota.refusal)
		l.settled.Broadcast()
		return false
	default:
		c.quota.left--
	}
	return true
}

// read takes the gateway's own rows in the order that they were asked for.
func (c *check) read(body []byte) {
	var err error
	switch {
	case c.whole < 0:
		var row pgproto3.DataRow
		if err = errNoCounters; row.Decode(body) == nil && len(row.Values) == 1 {
			c.whole, err = strconv.ParseInt(string(row.Values[0]), 10, 64)
		}
	case c.before == nil:
		c.before, err = parseCounters(body)
	default:
		c.after, err = parseCounters(body)
	}
	if c.problem == nil {
		c.problem = err
	}
}

// judge compares the readings with the action's caps.
func (r *relay) judge(c *check) {
	if c.refusal != nil {
		return
	}
	if c.problem == nil && c.after == nil {
		c.problem = errNoCounters
	}
	if c.problem != nil {
		c.refusal = uncounted(c.problem.Error())
		return
	}
	a, caps := c.action, c.action.permit.Rows
	d := c.after.since(c.before, a.written)
	changed, aside := d.changed+c.whole, min(a.aside+d.unnamed, caps.Action.Aside)
	what := "changed " + rowCount(changed)
	if c.part.Whole != nil {
		what = "changed at least " + rowCount(changed)
	}
	var (
		passed  gateway.RowCap
		refusal *gateway.Refusal
	)
	switch {
	case !c.part.Defines && c.after.redefinitions != c.before.redefinitions:
		c.refusal = uncounted("a function or trigger emptied or redefined a table")
		return
	case c.resumed && changed > 0:
		c.refusal = uncounted("its portal went on changing rows after it was suspended")
		return
	case caps.Statement.Rows != 0 && changed > caps.Statement.Rows:
		passed = caps.Statement
	case caps.Action.Rows != 0 && a.outcome.Changed+changed-aside > caps.Action.Rows:
		if passed = caps.Action; a.outcome.Changed > 0 {
			what = "changed " + rowCount(a.outcome.Changed+changed) + " in all"
		}
		r.share.tries.note(a.identity, a.outcome.Changed+changed)
		c.heldInstead = c.undoable
	case d.deferred && !c.settled:
		c.unsettled = true
		return
	default:
		if refusal = a.permit.SpendRows(changed, what); refusal != nil {
			break
		}
		a.outcome.Changed, a.aside = a.outcome.Changed+changed, aside
		if c.passed = true; caps.Action.Secret {
			r.share.tries.note(a.identity, 0)
		}
		return
	}
	if refusal == nil {
		refusal = a.permit.OverCap(passed, what)
	}
	refusal.Reason += ", and was rolled back"
	if c.refusal, a.outcome.RolledBack, a.outcome.Error = refusal, changed, refusal.Reason; passed.Secret {
		a.outcome.Error += fmt.Sprintf(" (the limit was %d)", passed.Rows)
	}
}

func uncounted(reason string) *sql.Error {
	problem := problemf(codeDenied, "wirelatch must count the rows that this changes, and cannot: %s", reason)
	problem.Hint = "Nothing was changed. Tell the operator."
	return problem
}

func rowCount(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}
