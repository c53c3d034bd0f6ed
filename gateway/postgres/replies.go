package postgres

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
)

// The types of the server's messages that the gateway follows.
const (
	replyParsed       = '1'
	replyBound        = '2'
	replyClosed       = '3'
	replyNotification = 'A'
	replyComplete     = 'C'
	replyRow          = 'D'
	replyError        = 'E'
	replyCopyIn       = 'G'
	replyCopyOut      = 'H'
	replyEmpty        = 'I'
	replyNotice       = 'N'
	replySetting      = 'S'
	replyColumns      = 'T'
	replyReady        = 'Z'
	replyCopyData     = 'd'
	replyNoColumns    = 'n'
	replySuspended    = 's'
	replyParameters   = 't'
)

// maxInspected is more than the gateway needs of any reply. The rest streams.
const maxInspected = 512 << 10

var errOutOfStep = problemf(codeProtocolViolation, "wirelatch ended the session, because the server's replies do not match the messages sent")

// A relay carries the server's replies to the client.
type relay struct {
	*session
	pipe
	locked  bool   // holds clientMu, in the middle of a message
	lastTag string // saves making the same string for each statement
	fatal   bool   // the server has said why it hangs up
}

func (s *session) relayReplies() {
	r := &relay{session: s}
	r.pipe = pipe{source: s.backend.Conn, write: r.writeReplies}
	defer func() {
		if r.locked {
			s.clientMu.Unlock()
		}
	}()
	err := r.relayAll()
	s.ledger.mu.Lock()
	leaving := s.ledger.leaving
	s.ledger.mu.Unlock()
	switch {
	case errors.Is(err, errOutOfStep):
		s.end(err)
	case r.fatal || leaving:
		s.end(errQuiet)
	default:
		s.end(problemf(codeConnectionLost, "wirelatch lost its connection to the database"))
	}
	if cause := context.Cause(s.ctx); !errors.Is(cause, errQuiet) && !r.partial {
		r.out = encode(r.out, s.errorResponse("FATAL", cause))
		_ = r.flush() // the connection ends either way
	}
}

func (s *session) errorResponse(severity string, err error) *pgproto3.ErrorResponse {
	response := errorResponse(severity, err)
	response.Message, response.Hint = s.charset.encode(response.Message), s.charset.encode(response.Hint)
	return response
}

func (r *relay) writeReplies(data []byte) error {
	if !r.locked {
		r.clientMu.Lock()
	}
	r.stall.sending.begin()
	_, err := r.client.Write(data)
	r.stall.sending.end()
	if r.locked = r.partial; !r.locked {
		r.clientMu.Unlock()
	}
	return err
}

func (r *relay) relayAll() error {
	for {
		kind, length, err := r.next()
		if err != nil {
			return err
		}
		visible := true
		bulk := kind == replyNotification ||
			(kind == replyRow || kind == replyCopyData || kind == replyNotice) && !r.scope.probing.Load() && !r.limits.checking.Load()
		if !bulk {
			body, err := r.peek(min(length, maxInspected))
			if err != nil {
				return err
			}
			if visible, err = r.follow(kind, body); err != nil {
				return err
			}
		}
		if err := r.consume(headerSize+length, visible); err != nil {
			return err
		}
	}
}

// follow enters a reply in the ledger, and reports whether the client gets it.
func (r *relay) follow(kind byte, body []byte) (visible bool, err error) {
	if kind == replySetting {
		return true, r.checkSetting(body)
	}
	if kind == replyError && (errorField(body, 'V') != "ERROR" && errorField(body, 'S') != "ERROR") {
		r.fatal = true
		return true, nil
	}
	l := &r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if kind == replyNotice {
		return l.owed() == 0 || !l.debts[l.first].hidden || l.debts[l.first].action != nil, nil
	}
	if l.owed() == 0 {
		return r.followUnasked(kind)
	}
	d := &l.debts[l.first]
	visible = (d.check == nil || r.followCheck(d, kind, body)) && !d.hidden
	if d.action != nil && d.action.plan.ChangesCatalog {
		l.altered = true
	}
	switch {
	case kind == replyError && d.kind != kindSync && d.endsBatch() && l.unsynced && errorField(body, 'C') == codeCancelled:
		return false, errOutOfStep // it may have struck a Flush, and then this query was skipped
	case kind == replyError:
		return r.followError(d, body), nil
	case kind == replyReady:
		if !d.endsBatch() || d.refusal != nil || len(body) != 1 {
			return false, errOutOfStep
		}
		r.followReady(d, body[0])
	case d.refusal != nil:
		return false, errOutOfStep
	default:
		return visible, r.followResult(d, kind, body)
	}
	return visible, nil
}

// followUnasked accepts an error that interrupts an idle batch, as a timeout does.
func (r *relay) followUnasked(kind byte) (bool, error) {
	if kind != replyError || !r.ledger.unsynced {
		return false, errOutOfStep
	}
	r.ledger.skipping = true
	return true, nil
}

func (r *relay) followResult(d *debt, kind byte, body []byte) error {
	l := &r.ledger
	var answers byte
	switch kind {
	case replyParsed:
		answers = kindParse
	case replyBound:
		answers = kindBind
	case replyClosed:
		answers = kindClose
	case replyColumns, replyNoColumns:
		answers = kindDescribe
	case replyComplete, replyEmpty, replySuspended:
		answers = kindExecute
		r.followCompletion(d, kind, body)
	case replyParameters:
		l.statements.describe(d.name, body)
	case replyRow:
		if d.hidden && d.check == nil {
			l.hiddenRow = slices.Clone(body)
		}
	case replyCopyIn:
		if d.action == nil || !d.action.copies {
			return errOutOfStep
		}
		l.copying = true
		l.settled.Broadcast()
	}
	switch {
	case answers == 0, d.kind == kindQuery && (answers == kindDescribe || answers == kindExecute):
		return nil
	case answers != d.kind:
		return errOutOfStep
	case d.names && d.kind != kindDescribe:
		l.statements.set(d.name, d.statement)
	case d.portal != nil:
		d.portal.openedAt.Store(l.idles + 1)
		l.cursors.bound(d.portal)
	case kind == replyClosed:
		delete(l.cursors, d.name)
	case kind != replySuspended:
		d.action.finish("")
	}
	l.pay()
	return nil
}

func (r *relay) followCompletion(d *debt, kind byte, body []byte) {
	r.ledger.copying = false
	a := d.action
	if a == nil || kind != replyComplete {
		return
	}
	if a.done < len(a.plan.Steps) {
		r.ledger.statements.apply(a.plan.Steps[a.done], a.source)
	}
	a.done++
	tag, _, _ := cutString(body)
	verb := bytes.TrimRight(tag, "0123456789 ")
	if len(verb) < len(tag) {
		rows, _ := strconv.ParseInt(string(tag[bytes.LastIndexByte(tag, ' ')+1:]), 10, 64)
		a.outcome.Rows += rows
	}
	if r.lastTag != string(verb) {
		r.lastTag = string(verb)
	}
	switch a.outcome.Status = r.lastTag; r.lastTag {
	case "BEGIN", "START TRANSACTION":
		r.ledger.inBlock = true
	case "COMMIT", "ROLLBACK", "PREPARE TRANSACTION":
		r.ledger.inBlock = false
	}
}

// followError reports whether the client gets the error as the server wrote it.
func (r *relay) followError(d *debt, body []byte) bool {
	l := &r.ledger
	l.copying = false
	// Only the code is recorded: the message may quote data or a password.
	failure := "SQLSTATE " + errorField(body, 'C')
	visible := d.refusal == nil
	if !visible {
		r.out = encode(r.out, r.errorResponse("ERROR", d.refusal))
		d.refusal = nil
	} else if d.hidden && r.scope.probing.Load() {
		l.hiddenErr, visible = problemf(errorField(body, 'C'), "wirelatch cannot check the session's settings: %s", errorField(body, 'M')), false
	} else {
		visible = !r.withholdRow(d.action, body)
	}
	if d.endsBatch() {
		if d.action != nil && d.action.outcome.Error == "" {
			d.action.outcome.Error = failure
		}
		return visible
	}
	d.action.finish(failure)
	for l.pay(); l.owed() > 0 && l.debts[l.first].kind != kindSync; l.pay() {
		l.debts[l.first].action.finish(skipped)
	}
	l.skipping, l.unsynced = l.owed() == 0, true
	return visible
}

func (r *relay) followReady(d *debt, status byte) {
	l := &r.ledger
	if l.altered {
		r.schemaChanged() // before the client can tell another session to look
	}
	if l.status, l.inBlock = status, status == statusInBlock; status == statusIdle {
		l.idles++
		l.altered = false
		l.cursors.endTransaction()
	}
	d.action.close("")
	l.pay()
}

// checkSetting is the last defence against a session that comes to read SQL
// differently from the gateway, as a function that the agent may call can arrange.
func (r *relay) checkSetting(body []byte) error {
	name, rest, _ := cutString(body)
	value, _, _ := cutString(rest)
	switch name := string(name); {
	case name == "standard_conforming_strings" && string(value) != "on",
		name == "client_encoding" && string(value) != r.charset.client:
		err := problemf(codeDenied, "wirelatch ended the session, because %s changed", name)
		r.end(err)
		return err
	}
	return nil
}

// errorField returns one field of an ErrorResponse, which may be cut short.
func errorField(body []byte, field byte) string {
	for len(body) > 1 {
		value, rest, _ := cutString(body[1:])
		if body[0] == field {
			return string(value)
		}
		body = rest
	}
	return ""
}
