package postgres

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// ownName names the gateway's own statements inside an agent's session.
var ownName = "wirelatch_" + rand.Text()

// A scope is what the session's names mean: exactly between transactions, where
// the server is asked, and as every possibility inside one.
type scope struct {
	current *sql.Scope

	// unsure is set from a statement that may change the scope or the schema
	// until the server has been asked, after its transaction.
	unsure bool

	alterations uint64 // counts statements that may have changed the schema
	probing     atomic.Bool
}

// advance takes on the scope that follows a statement about to be sent.
func (s *scope) advance(next *sql.Scope, altersSchema bool) {
	s.current = next
	s.unsure = s.unsure || altersSchema || !next.Settled()
	if altersSchema {
		s.alterations++
	}
}

// reconcile waits, while the scope is unsure, to learn how the last batch ended.
func (s *session) reconcile() error {
	if !s.scope.unsure {
		return nil
	}
	if err := s.drain(); err != nil {
		return err
	}
	switch s.ledger.standing().status {
	case statusIdle:
		return s.askScope()
	case statusFailed:
		s.scope.current = s.scope.current.AfterError()
	}
	return nil
}

var scopeQuery = "SELECT " + currentSettings(slices.Concat(limitSettings, []string{readOnlySetting, "search_path"})...) +
	", current_user, pg_catalog.pg_my_temp_schema()::pg_catalog.regnamespace, session_user"

// askScope reads the scope from an idle session, and restores any pin that is loose.
func (s *session) askScope() error {
	row, err := s.ask(scopeQuery)
	for range 5 { // the agent may have set a timeout of a millisecond
		if problem, ok := errors.AsType[*sql.Error](err); ok && problem.Code == codeCancelled {
			row, err = s.ask(scopeQuery)
		}
	}
	if err != nil {
		return err
	}
	if len(row) != len(limitSettings)+5 {
		return errors.New("the server did not report its settings")
	}
	limits, err := parseLimits(row)
	if err != nil {
		return err
	}
	row = row[len(limitSettings):]
	if stricter(limits, s.pinned.Limits) != limits || (s.pinned.ReadOnly && string(row[0]) != "on") {
		s.pinned.ResetUnpins = true
		if _, err := s.ask(s.pinning(stricter(limits, s.pinned.Limits))...); err != nil {
			return err
		}
	}
	settings := s.pinned
	settings.ResetUnpins = settings.ResetUnpins || s.database.pooled.Load()
	settings.SearchPath, _ = s.charset.decode(row[1])
	settings.User, _ = s.charset.decode(row[2])
	if temp := string(row[3]); temp != "-" {
		settings.TempSchema = temp
	}
	// At login these are what RESET returns to, unless a pooler has set them since.
	if s.scope.current == nil && !settings.ResetUnpins {
		s.pinned.ResetPath = settings.SearchPath
		if string(row[2]) == string(row[4]) {
			s.pinned.LoginUser = settings.User
		}
		settings.ResetPath, settings.LoginUser = s.pinned.ResetPath, s.pinned.LoginUser
	}
	s.scope.current, s.scope.unsure = sql.NewScope(settings), false
	return nil
}

// pinning returns the statements that set the pins by hand.
func (s *session) pinning(limits sql.Limits) (statements []string) {
	settings := pins(sql.Settings{ReadOnly: s.pinned.ReadOnly, Limits: limits})
	if s.pinned.ReadOnly {
		settings["transaction_read_only"] = "on"
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		statements = append(statements, fmt.Sprintf("SET %s = '%s'", name, settings[name]))
	}
	return statements
}

// ask runs statements of the gateway's own in an idle session, and returns the last row.
func (s *session) ask(statements ...string) ([][]byte, error) {
	s.scope.probing.Store(true)
	defer s.scope.probing.Store(false)
	err := errors.Join(s.sendOwn(statements), s.send(debt{kind: kindSync, hidden: true}, &pgproto3.Sync{}), s.drain())
	if err != nil {
		return nil, err
	}
	l := &s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	var row pgproto3.DataRow
	if err = l.hiddenErr; err == nil && l.hiddenRow != nil {
		err = row.Decode(l.hiddenRow)
	}
	l.hiddenRow, l.hiddenErr = nil, nil
	return row.Values, err
}

// sendOwn uses names, since a simple query would drop the agent's unnamed statement.
func (s *session) sendOwn(statements []string) (err error) {
	for _, text := range statements {
		err = errors.Join(err, s.sendOwnQuery(nil, pgproto3.Parse{Query: text}, pgproto3.Bind{DestinationPortal: ownName}))
	}
	return err
}

// sendOwnQuery gives its rows to c, unless that is nil.
func (s *session) sendOwnQuery(c *check, parse pgproto3.Parse, bind pgproto3.Bind) error {
	parse.Name, bind.PreparedStatement = ownName, ownName
	return errors.Join(
		s.send(debt{kind: kindClose, hidden: true}, &pgproto3.Close{ObjectType: 'S', Name: ownName}),
		s.send(debt{kind: kindParse, hidden: true}, &parse),
		s.runOwn(c, &bind),
		s.send(debt{kind: kindClose, hidden: true}, &pgproto3.Close{ObjectType: 'S', Name: ownName}),
	)
}

func (s *session) runOwn(c *check, bind *pgproto3.Bind) error {
	return errors.Join(
		s.send(debt{kind: kindBind, hidden: true}, bind),
		s.send(debt{kind: kindExecute, hidden: true, check: c}, &pgproto3.Execute{Portal: bind.DestinationPortal}),
		s.send(debt{kind: kindClose, hidden: true}, &pgproto3.Close{ObjectType: 'P', Name: bind.DestinationPortal}),
	)
}

// repin follows a RESET ALL or DISCARD ALL that lifted pins set by hand. After
// a simple query in autocommit, reconcile does it instead.
func (s *session) repin(kind byte) error {
	if kind == kindExecute {
		return s.sendOwn(s.pinning(s.pinned.Limits))
	}
	if err := s.drain(); err != nil || s.ledger.standing().status != statusInBlock {
		return err
	}
	_, err := s.ask(s.pinning(s.pinned.Limits)...)
	return err
}
