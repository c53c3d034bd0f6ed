package postgres

import (
	"cmp"
	"sync"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

// The transaction statuses of ReadyForQuery.
const (
	statusIdle    = 'I'
	statusInBlock = 'T'
	statusFailed  = 'E'
)

// The types of the client's messages.
const (
	kindQuery        = 'Q'
	kindParse        = 'P'
	kindBind         = 'B'
	kindDescribe     = 'D'
	kindExecute      = 'E'
	kindClose        = 'C'
	kindSync         = 'S'
	kindFlush        = 'H'
	kindFunctionCall = 'F'
	kindCopyData     = 'd'
	kindCopyDone     = 'c'
	kindCopyFail     = 'f'
	kindTerminate    = 'X'
)

// A debt is a message that the server has yet to finish answering.
type debt struct {
	kind byte

	// hidden marks the gateway's own message, whose replies no client sees.
	hidden bool

	// refusal replaces the error that this message was sent to provoke.
	refusal error

	// names is set when the message is about the prepared statement called name.
	names     bool
	name      string
	statement *statement // which a Parse defines

	action *action
	portal *portal // which a Bind opens
	check  *check
}

// endsBatch reports whether the answer ends with ReadyForQuery.
func (d *debt) endsBatch() bool {
	return d.kind == kindSync || d.kind == kindQuery || d.kind == kindFunctionCall
}

// size is about how many bytes the debt keeps in memory.
func (d *debt) size() int {
	switch {
	case d.statement != nil:
		return d.statement.size()
	case d.portal != nil:
		return d.portal.size
	case d.action != nil && d.action.source != nil:
		return d.action.source.size()
	}
	return 0
}

// An action is an admitted statement on its way through the server.
type action struct {
	permit  gateway.Permit
	plan    *sql.Plan
	source  *statement // only if the plan has steps
	copies  bool       // may ask for COPY data
	outcome gateway.Outcome
	done    int // statements completed
	over    bool
	open    bool // it has more to come, whatever a reply says

	identity *identity // if a rule held it
	written  []uint32  // the tables that it names, if its approval leaves rows of others aside
	aside    int64     // how many of those it has changed

	// earlier is the same statement as it was first admitted, perhaps by a person.
	earlier *action
}

func (a *action) replacedBy(next *action) *action {
	next.earlier = cmp.Or(a.earlier, a)
	return next
}

func (a *action) finish(failure string) {
	if a == nil || a.over {
		return
	}
	a.outcome.Error = cmp.Or(a.outcome.Error, failure)
	if a.over = !a.open; a.open {
		return
	}
	if first := a.earlier; first != nil && !first.over {
		first.outcome = a.outcome
		first.finish("")
	}
	if a.earlier == nil || a.earlier.permit.ID != a.permit.ID {
		a.permit.Finish(a.outcome)
	}
}

// close finishes an action even if it was kept open.
func (a *action) close(failure string) {
	if a != nil {
		a.open = false
		a.finish(failure)
	}
}

// A ledger pairs the server's replies with the messages that caused them, and
// holds what the replies prove about the session.
type ledger struct {
	mu      sync.Mutex
	settled sync.Cond // signalled when a debt is paid or a COPY begins

	debts []debt
	first int // the debts before it are paid

	// renames counts the debts that may change the unnamed statement, and those
	// that may change a named one.
	renames    struct{ unnamed, named int }
	statements statements
	cursors    cursors

	inFlight int // bytes that the debts keep in memory
	tab      tab // for those, and the statements

	status   byte
	progress uint64 // counts paid debts
	idles    uint64 // counts transactions ended
	unsynced bool   // the server has begun a batch that no Sync has ended
	working  bool   // and has bound or run something in it
	inBlock  bool   // surely inside a BEGIN that has not failed
	skipping bool   // after an error, the server ignores all but Sync
	copying  bool   // the server waits for COPY data
	altered  bool   // the open transaction may have changed the schema
	leaving  bool   // the server is expected to hang up
	closed   bool

	hiddenRow []byte
	hiddenErr error
}

func (l *ledger) init(share *share) {
	l.tab.share = share
	l.settled.L = &l.mu
	l.status = statusIdle
	l.statements.byName = map[string]*statement{}
}

func (l *ledger) owed() int { return len(l.debts) - l.first }

// add enters a message about to be sent, and reports whether the client is now
// too far ahead of the server.
func (l *ledger) add(d debt) (ahead bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.skipping && d.kind != kindSync {
		d.action.finish(skipped)
		return false
	}
	l.skipping = false
	if l.first > len(l.debts)/2 {
		l.debts, l.first = l.debts[:copy(l.debts, l.debts[l.first:])], 0
	}
	l.debts = append(l.debts, d)
	l.count(&d, +1)
	return l.owed() >= maxOwed || l.inFlight > maxInFlight || l.tab.overdrawn()
}

const (
	skipped    = "skipped after an earlier error"
	unanswered = "the session ended before the server answered"
)

// count adds a debt to the totals, or with -1, takes it off.
func (l *ledger) count(d *debt, change int) {
	l.inFlight += change * d.size()
	l.tab.set(l.inFlight + l.statements.bytes)
	switch {
	case d.names && d.kind != kindDescribe && d.name == "":
		l.renames.unnamed += change
	case d.names && d.kind != kindDescribe, d.action != nil && d.action.plan.Steps != nil:
		l.renames.named += change
	}
}

// pay removes the oldest debt. The caller holds the lock.
func (l *ledger) pay() {
	d := &l.debts[l.first]
	l.count(d, -1)
	l.unsynced = !d.endsBatch()
	l.working = l.unsynced && (l.working || d.kind == kindBind || d.kind == kindExecute)
	*d = debt{}
	l.first++
	l.progress++
	l.settled.Broadcast()
}

// retract takes back the newest debts, whose messages will not be sent after all.
func (l *ledger) retract(count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range min(count, l.owed()) {
		last := len(l.debts) - 1
		l.count(&l.debts[last], -1)
		l.debts = l.debts[:last]
	}
}

// await blocks until done, which runs under the lock, reports true.
func (l *ledger) await(done func() bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.closed && !done() {
		l.settled.Wait()
	}
	if l.closed {
		return errQuiet
	}
	return nil
}

// A standing is what the server's replies so far say about the session.
type standing struct {
	status                      byte
	owed                        int
	idles                       uint64
	unsynced, skipping, copying bool
	working, inBlock            bool
}

func (l *ledger) standing() standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	return standing{l.status, l.owed(), l.idles, l.unsynced, l.skipping, l.copying, l.working, l.inBlock}
}

// with runs f under the lock, for what the relay may be reading.
func (l *ledger) with(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *ledger) busy() bool { return l.standing().owed > 0 }

// withholding reports whether the server may keep replies back until it is sent a Flush.
func (l *ledger) withholding() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.owed() == 0 {
		return false
	}
	last := &l.debts[len(l.debts)-1]
	return !last.endsBatch() || last.check == nil || !last.check.lone
}

func (l *ledger) idleInTransaction() (progress uint64, idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress, (l.unsynced || l.status != statusIdle) && l.owed() == 0
}

func (l *ledger) expectHangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaving = true
}

func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.settled.Broadcast()
}

// abandon records the actions that a finished session left unanswered.
func (l *ledger) abandon(srv *server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range l.debts[l.first:] {
		l.altered = l.altered || (d.action != nil && d.action.plan.ChangesCatalog)
		d.action.close(unanswered)
	}
	if l.altered {
		srv.schemaChanged()
	}
}
