package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// query judges every statement of a Query message before any is sent.
func (s *session) query(length int) error {
	body, problem, err := s.peekText(length)
	if err != nil {
		return err
	}
	text, rest, ok := cutString(body)
	if problem == nil && (!ok || len(rest) > 0) {
		return malformed("Query message")
	}
	if err := s.closeDeferred(); err != nil {
		return err
	}
	s.begin(body)
	s.readText(text, problem)
	a, refusal := s.admit()
	if refusal != nil {
		return s.refuse(kindQuery, length, refusal)
	}
	s.names.setPortal("", nil)
	if s.checks(a, s.pending.statement.Script) {
		return s.stepQuery(a, length)
	}
	return s.start(debt{kind: kindQuery, action: a}, length)
}

// functionCall judges a fast-path call, which names its function by number.
func (s *session) functionCall(length int) error {
	body, problem, err := s.peekText(length)
	if err != nil {
		return err
	}
	if problem == nil && len(body) < 4 {
		return malformed("FunctionCall message")
	}
	if err := s.closeDeferred(); err != nil {
		return err
	}
	s.begin(body)
	if s.pending.problem = problem; problem == nil {
		s.pending.function, s.pending.arguments = binary.BigEndian.Uint32(body), body[4:]
	}
	a, refusal := s.admit()
	if refusal != nil {
		return s.refuse(kindFunctionCall, length, refusal)
	}
	return s.start(debt{kind: kindFunctionCall, action: a}, length)
}

// start sends the message that runs an admitted action.
func (s *session) start(d debt, length int) (err error) {
	plan := d.action.plan
	s.advance(plan)
	if d.endsBatch() {
		s.endBatch()
	}
	if d.kind == kindQuery && plan.Rewrite != "" {
		err = s.replace(d, length, &pgproto3.Query{String: s.charset.encode(plan.Rewrite)})
	} else {
		err = s.forward(d, length)
	}
	if err == nil && d.action.copies {
		err = s.carryCopies()
	}
	if err == nil && plan.Unpins {
		err = s.repin(d.kind)
	}
	return err
}

// advance takes on what follows from a plan that is about to run.
func (s *session) advance(plan *sql.Plan) {
	s.scope.advance(plan.After, plan.ChangesCatalog)
	s.batch.inBlock = false
	if plan.Steps != nil {
		s.names.parsed = nil
	}
}

// replace sends message in place of the client's current one.
func (s *session) replace(d debt, length int, message pgproto3.FrontendMessage) error {
	if err := s.send(d, message); err != nil {
		return err
	}
	return s.requests.drop(length)
}
