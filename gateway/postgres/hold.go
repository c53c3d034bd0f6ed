package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway"
)

const (
	// maxHeldBind is the most that an approver is asked to look at.
	maxHeldBind = 32 << 20

	// maxReadAhead is how much is read from a waiting client to see it leave.
	maxReadAhead = 1 << 20
)

// PrepareWait implements [gateway.Waiter].
func (s *session) PrepareWait(context.Context) (*gateway.Wait, error) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.withdraw.Store(&cancel)
	wait := &gateway.Wait{Context: ctx, Started: s.announceHold, Reread: s.reread, Preview: s.preview}
	err := s.gatherAction(wait)
	if err == nil {
		wait.InTransaction, err = s.catchUp()
	}
	if err != nil {
		s.withdraw.Store(nil)
		cancel(nil)
		return nil, err
	}
	s.pending.identity = identityOf(s.upstream.endpoint.Name, wait.Exact)
	stopWatching := s.watchClient()
	wait.Done = func() {
		s.withdraw.Store(nil)
		stopWatching()
		cancel(nil)
	}
	return wait, nil
}

// gatherAction gives the wait the exact bytes, and the approver every value in full.
func (s *session) gatherAction(wait *gateway.Wait) error {
	p := &s.pending
	switch {
	case p.portal != nil:
		return errors.New("the policy or the schema changed after it was bound; bind it again")
	case !p.prepared:
		wait.Exact, wait.Body = [][]byte{p.body}, p.arguments
		return nil
	case p.bindLength > maxHeldBind:
		return fmt.Errorf("its parameters are over the %d MiB that can be shown to one", maxHeldBind>>20)
	}
	if p.problem = s.inHand.reserve(messageCopies * p.bindLength); p.problem != nil {
		return p.problem
	}
	body, err := s.requests.peek(p.bindLength)
	if err != nil {
		return err
	}
	p.bind = body
	_, rest, _ := cutString(body)
	_, values, _ := cutString(rest) // a retry may use other names
	wait.Exact = [][]byte{[]byte(p.statement.Text), fmt.Append(nil, p.statement.ParamOIDs), values}
	return s.showParams(body, maxHeldBind)
}

// catchUp lets the server finish what came before, so that the client has those
// results and nobody is asked about a statement that would be skipped. The held
// statement's own Parse stays back, as it would take locks and start timeouts.
func (s *session) catchUp() (inTransaction bool, err error) {
	var (
		unsent = s.names.unsent
		kept   []byte
		owed   int
	)
	if unsent != nil && s.names.parsed == s.pending.statement {
		kept, owed = slices.Clone(s.requests.out[unsent.offset:]), unsent.debts
		s.requests.out = s.requests.out[:unsent.offset]
	}
	if s.ledger.standing().owed > owed {
		err = s.await(func() bool { return s.ledger.owed() <= owed })
	} else {
		err = s.requests.flush()
	}
	if kept != nil {
		s.requests.out, s.names.unsent = append(s.requests.out, kept...), &unsentParse{debts: owed}
	}
	now := s.ledger.standing()
	switch {
	case err != nil:
		return false, err
	case now.skipping:
		return false, errors.New("an earlier statement of its batch failed")
	case now.status == statusFailed && !now.unsynced && !s.mayEndTransaction():
		s.pending.problem = problemf(codeFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
		return false, errors.New("its transaction has already failed")
	}
	return now.status != statusIdle || now.unsynced, nil
}

func (s *session) mayEndTransaction() bool {
	text := s.request.Action.Text
	return mentions(text, ";") && slices.ContainsFunc([]string{"rollback", "abort", "commit", "end"}, func(word string) bool { return mentions(text, word) })
}

// reread resolves the statement anew, as the schema may have changed during the wait.
func (s *session) reread() {
	s.database.changes.Add(1)
	s.resolve()
}

func (s *session) announceHold(id string, until time.Time) {
	// If the client has gone, watchClient notices.
	_ = s.writeClient(encode(nil, &pgproto3.NoticeResponse{
		Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000",
		Message: fmt.Sprintf("wirelatch is waiting up to %v for a person to approve this (hold %s)", time.Until(until).Round(time.Second), id),
		Hint:    "An operator answers with: wirelatch holds approve " + id,
	}))
}

// watchClient ends the session if the client leaves. What the client sends meanwhile
// is kept for after the wait.
func (s *session) watchClient() (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		buffer := make([]byte, 16<<10)
		for len(s.client.Ahead) < maxReadAhead {
			n, err := s.client.Conn.Read(buffer)
			s.client.Ahead = append(s.client.Ahead, buffer[:n]...)
			if err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					s.end(errQuiet)
				}
				return
			}
		}
		if s.knock(stopping) != nil {
			s.end(errQuiet)
		}
	}()
	return func() {
		close(stopping)
		// This fails only if the connection is closed, which the next read reports.
		_ = s.clientRaw.SetReadDeadline(time.Now())
		<-stopped
		s.clearReadDeadline()
	}
}

func (s *session) clearReadDeadline() {
	_ = s.clientRaw.SetReadDeadline(time.Time{})
	if s.ctx.Err() != nil {
		_ = s.clientRaw.SetReadDeadline(time.Now()) // hangUp's deadline must stand
	}
}

// knock finds out whether a client whose goodbye is stuck behind its unread
// data is still there, by repeating a setting that it already knows.
func (s *session) knock(stop <-chan struct{}) error {
	message := encode(nil, &pgproto3.ParameterStatus{Name: "standard_conforming_strings", Value: "on"})
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(250 * time.Millisecond):
			if err := s.writeClient(message); err != nil {
				return err
			}
		}
	}
}
