package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// lookSettings keep a preview short and from writing. Row security would run
// its policies' functions, so a table that has it makes the preview fail instead.
var lookSettings = []string{"SET LOCAL transaction_read_only = on", "SET LOCAL row_security = off", "SET LOCAL statement_timeout = '2s'"}

var errInterrupted = problemf(codeCancelled, "wirelatch ended the session, because it was interrupted while it counted rows")

// look runs a query in a session that has caught up, with those of the pending
// Bind's parameters that it uses. It rolls back all that the query did, locks
// included, and the client sees nothing of it.
func (s *session) look(query string, uses func(param int) bool) ([][]byte, error) {
	before := s.ledger.standing()
	if !before.canUndo() {
		return nil, errors.New("it follows other statements of a pipeline, outside BEGIN")
	}
	open, undo := undoing(before.inBlock)
	defer s.setParseAside()()
	parse, bind := s.withParams(s.charset.encode(query), uses)
	s.scope.probing.Store(true)
	sent := errors.Join(s.sendOwn(append([]string{open}, lookSettings...)), s.sendOwnQuery(nil, parse, bind),
		s.send(debt{kind: kindSync, hidden: true}, &pgproto3.Sync{}))
	row, err := s.ask(undo...)
	if now := s.ledger.standing(); sent != nil || (now.status == statusInBlock) != before.inBlock || now.status == statusFailed {
		s.end(errInterrupted)
	}
	if problem, ok := errors.AsType[*sql.Error](err); ok {
		return nil, lookFailure(problem.Code) // its message may quote data
	}
	return row, err
}

func lookFailure(code string) error {
	switch code {
	case codeCancelled, "55P03":
		return errors.New("it took too long, or a table is locked")
	case codeDenied:
		return errors.New("row security or a missing privilege hides them")
	}
	return fmt.Errorf("the server answered SQLSTATE %s", code)
}

// setParseAside keeps back the held statement's own Parse, while other messages go.
func (s *session) setParseAside() (restore func()) {
	unsent, l := s.names.unsent, &s.ledger
	if unsent == nil {
		return func() {}
	}
	l.mu.Lock()
	debts := slices.Clone(l.debts[len(l.debts)-min(unsent.debts, l.owed()):])
	l.mu.Unlock()
	l.retract(len(debts))
	messages := slices.Clone(s.requests.out[unsent.offset:])
	s.requests.out = s.requests.out[:unsent.offset]
	return func() {
		for _, d := range debts {
			l.add(d)
		}
		s.names.unsent = &unsentParse{offset: len(s.requests.out), debts: len(debts)}
		s.requests.out = append(s.requests.out, messages...)
	}
}

// withParams binds NULL in place of each parameter that the query does not use.
func (s *session) withParams(query string, uses func(param int) bool) (pgproto3.Parse, pgproto3.Bind) {
	// A portal that fails stays until the rollback, which needs the usual name for itself.
	parse, bind := pgproto3.Parse{Query: query}, pgproto3.Bind{DestinationPortal: ownName + "_look"}
	var bound pgproto3.Bind
	if uses == nil || bound.Decode(s.pending.bind) != nil {
		return parse, bind
	}
	bind.Parameters, bind.ParameterFormatCodes = bound.Parameters, bound.ParameterFormatCodes
	parse.ParameterOIDs = make([]uint32, len(bind.Parameters))
	copy(parse.ParameterOIDs, s.pending.statement.paramTypes())
	for i := range bind.Parameters {
		if !uses(i + 1) {
			parse.ParameterOIDs[i], bind.Parameters[i] = pgtype.TextOID, nil
		}
	}
	return parse, bind
}
