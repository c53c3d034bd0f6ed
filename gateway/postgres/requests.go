package postgres

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

const (
	// How far a pipeline may run ahead of the server's replies, in messages and in bytes.
	maxOwed     = 4096
	maxInFlight = 32 << 20

	// maxSmallMessage is the server's own limit on messages that carry only names.
	maxSmallMessage = 10000
)

// readRequests judges and forwards the client's messages until it leaves. An
// [sql.Error] is the client's fault, and ends the session.
func (s *session) readRequests() error {
	for {
		kind, length, err := s.nextRequest()
		if err != nil || kind == kindTerminate {
			return err
		}
		if err := s.handleRequest(kind, length); err != nil {
			return err
		}
		if err := s.finishRequest(kind); err != nil {
			return err
		}
	}
}

// finishRequest readies the session to wait for the client, however long.
func (s *session) finishRequest(kind byte) (err error) {
	if kind != kindBind && kind != kindDescribe && kind != kindFlush {
		s.limits.trial = nil
	}
	if s.batch.begun && kind != kindFlush && len(s.requests.buffered()) == 0 {
		// Only its replies tell an idle server from a busy one.
		s.requests.out, s.names.unsent = encode(s.requests.out, &pgproto3.Flush{}), nil
	}
	if s.inHand.charged > 0 {
		if kind != kindParse { // which the ledger now answers for
			err = s.requests.flush()
		}
		s.begin(nil)
		s.inHand.set(0)
	}
	return err
}

func (s *session) handleRequest(kind byte, length int) error {
	var handle func(*session, int) error
	switch kind {
	case kindSync:
		return s.sync(length)
	case kindFlush:
		s.requests.out = encode(s.requests.out, &pgproto3.Flush{})
		s.names.unsent = nil
		return s.requests.drop(length)
	case kindCopyData, kindCopyDone, kindCopyFail:
		return s.requests.drop(length) // the rest of a COPY that failed or was refused
	case kindQuery:
		handle = (*session).query
	case kindFunctionCall:
		handle = (*session).functionCall
	case kindParse:
		handle = (*session).parse
	case kindBind:
		handle = (*session).bind
	case kindExecute:
		handle = (*session).execute
	case kindDescribe:
		handle = func(s *session, length int) error { return s.describeOrClose(kindDescribe, length) }
	case kindClose:
		handle = func(s *session, length int) error { return s.describeOrClose(kindClose, length) }
	default:
		return problemf(codeProtocolViolation, "invalid frontend message type %d", kind)
	}
	if err := s.enterBatch(kind); err != nil {
		return err
	}
	if s.batch.failed {
		return s.requests.drop(length)
	}
	return handle(s, length)
}

// A batch is the messages up to a Sync or a simple query. After an error the
// server skips the rest of it.
type batch struct {
	number  uint64
	begun   bool
	failed  bool
	inBlock bool // surely inside BEGIN
}

func (s *session) enterBatch(kind byte) (err error) {
	switch {
	case s.batch.failed:
	case !s.batch.begun:
		err = s.reconcile()
		now := s.ledger.standing()
		s.batch.begun, s.batch.inBlock = true, now.status == statusInBlock && now.owed == 0
		if now.status == statusIdle && now.owed == 0 && (len(s.names.portals) > 0 || s.names.tab.charged > 0) {
			s.names.setPortal("", nil)
			s.names.sweepPortals(now.idles)
		}
	case kind == kindQuery || kind == kindFunctionCall:
		// This ends the batch only if it is not skipped with the rest.
		err = s.drain()
		s.batch.failed = s.ledger.standing().skipping
	}
	return err
}

func (s *session) endBatch() {
	s.batch = batch{number: s.batch.number + 1}
	s.names.parsed = nil
}

func (s *session) sync(length int) error {
	if length != 0 {
		return malformed("Sync message")
	}
	s.endBatch()
	return s.forward(debt{kind: kindSync}, length)
}

// forward sends the client's current message on as it came.
func (s *session) forward(d debt, length int) error {
	s.names.unsent = nil
	ahead := s.ledger.add(d)
	if err := s.requests.pass(length); err != nil || !ahead {
		return err
	}
	return s.throttle(d)
}

// send sends a message of the gateway's making.
func (s *session) send(d debt, message pgproto3.FrontendMessage) error {
	s.names.unsent = nil
	ahead := s.ledger.add(d)
	if s.requests.out = encode(s.requests.out, message); !ahead {
		return nil
	}
	return s.throttle(d)
}

func (s *session) throttle(last debt) error {
	if last.action != nil && last.action.copies {
		return nil // the server may be waiting for the client
	}
	return s.drain()
}

// drain waits until the server has answered everything sent.
func (s *session) drain() error {
	return s.await(func() bool { return s.ledger.owed() == 0 })
}

// await has the server send what it has ready, and waits for done.
func (s *session) await(done func() bool) error {
	if s.ledger.withholding() {
		s.requests.out = encode(s.requests.out, &pgproto3.Flush{})
	}
	if err := s.requests.flush(); err != nil {
		return err
	}
	return s.ledger.await(done)
}

// failingSQL cannot be parsed, in any state of a transaction.
const failingSQL = "wirelatch_refused_this_statement"

// refuse has the server fail in place of the client's current message.
func (s *session) refuse(kind byte, length int, refusal error) error {
	var err error
	if kind == kindQuery || kind == kindFunctionCall {
		s.endBatch()
		err = s.send(debt{kind: kindQuery, refusal: refusal}, &pgproto3.Query{String: failingSQL})
	} else {
		s.batch.failed = true
		err = s.send(debt{kind: kindParse, refusal: refusal}, &pgproto3.Parse{Name: s.pending.failAs, Query: failingSQL})
	}
	if err != nil {
		return err
	}
	return s.requests.drop(length)
}

// peekText returns the body of a message that carries SQL, or the problem with its size.
func (s *session) peekText(length int) (body []byte, problem, err error) {
	if length > sql.MaxStatementBytes+maxSmallMessage {
		return nil, problemf(codeTooLarge, "wirelatch reads statements of up to %d MiB; send large values as parameters or by COPY", sql.MaxStatementBytes>>20), nil
	}
	if problem := s.inHand.reserve(messageCopies * length); problem != nil {
		return nil, problem, nil
	}
	body, err = s.requests.peek(length)
	return body, nil, err
}

// peekSmall returns the body of a message that carries only names.
func (s *session) peekSmall(length int) ([]byte, error) {
	if length > maxSmallMessage {
		return nil, malformed("length of a message")
	}
	return s.requests.peek(length)
}
