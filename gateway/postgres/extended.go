package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// parse refuses a statement that could never run. It admits nothing: each
// execution is an action of its own.
func (s *session) parse(length int) error {
	body, problem, err := s.peekText(length)
	if err != nil {
		return err
	}
	var (
		message pgproto3.Parse
		name    = ownName
	)
	if problem == nil {
		if message.Decode(body) != nil {
			return malformed("Parse message")
		}
		if name, err = s.charset.name([]byte(message.Name)); err != nil {
			return err
		}
	}
	if problem == nil && name != "" {
		problem = s.roomToPrepare()
	}
	s.begin(nil)
	s.pending.failAs, s.pending.unbound = name, true
	s.readText([]byte(message.Query), problem)
	parsed := s.pending.statement
	if parsed != nil {
		parsed.ParamOIDs = message.ParameterOIDs
	}
	s.resolve()
	if refusal := s.gate.Screen(s.ctx, &s.request); refusal != nil {
		return s.refuse(kindParse, length, refusal)
	}
	parsed.Sent(s.pending.plan)
	if !s.scope.unsure {
		parsed.Since, parsed.alterations = s.pending.catalog, s.scope.alterations
	}
	d, offset := debt{kind: kindParse, names: true, name: name, statement: parsed}, len(s.requests.out)
	if rewrite := s.pending.plan.Rewrite; rewrite != "" {
		message.Query = s.charset.encode(rewrite)
		err = s.replace(d, length, &message)
	} else {
		err = s.forward(d, length)
	}
	s.names.parsed, s.names.parsedName = parsed, name
	if len(s.requests.out) > offset {
		s.names.unsent = &unsentParse{offset: offset, debts: 1}
	}
	return err
}

// bind admits one execution. It cannot wait for Execute, since planning runs code.
func (s *session) bind(length int) error {
	head, err := s.requests.peek(min(length, maxInlineBind))
	if err != nil {
		return err
	}
	rawPortal, rest, _ := cutString(head)
	rawName, _, ok := cutString(rest)
	if !ok {
		return malformed("Bind message")
	}
	p := &portal{batch: s.batch.number}
	if p.name, err = s.charset.name(rawPortal); err != nil {
		return err
	}
	name, err := s.charset.name(rawName)
	if err != nil {
		return err
	}
	if err := s.closeDeferred(); err != nil {
		return err
	}
	if p.statement, err = s.statement(name); err != nil {
		return err
	}
	s.begin(nil)
	if p.statement == nil {
		return s.refuse(kindBind, length, unknownStatement(name))
	}
	s.pending.statement, s.pending.prepared, s.pending.bindLength = p.statement, true, length
	if s.pending.problem, err = s.roomToBind(); err != nil {
		return err
	}
	if err := s.showParams(head, maxRecordedParam); err != nil {
		return err
	}
	var refusal error
	if p.action, refusal = s.admit(); refusal != nil {
		s.retractParse(p.statement)
		return s.refuse(kindBind, length, refusal)
	}
	p.keep(s.request.Action.Params)
	p.guarded = p.name != "" && (p.action.permit.Rows != nil || p.statement.Script.UsesCursors())
	s.names.setPortal(p.name, p)
	if s.limits.trial = s.newTrial(p.action); s.limits.trial != nil {
		s.limits.trial.portal = p
	}
	if p.statement.Script.Deferred() {
		s.names.deferred = p
		s.scope.advance(p.action.plan.Bound, false)
	} else {
		s.scope.advance(p.action.plan.After, p.action.plan.ChangesCatalog) // Execute does not resolve it again
	}
	d := debt{kind: kindBind, hidden: s.limits.retrying, portal: p, action: p.action}
	if p.action.permit.Rows.Counts() && p.action.plan.CallsUserCode() {
		return s.bindUnchanged(d, length)
	}
	return s.forward(d, length)
}

func unknownStatement(name string) error {
	if name == "" {
		return problemf(codeUnknownStatement, "unnamed prepared statement does not exist")
	}
	return problemf(codeUnknownStatement, "prepared statement %q does not exist", name)
}

// retractParse keeps a refused statement's text from the server, if it is not
// yet sent. To the client it is then the Parse that failed.
func (s *session) retractParse(refused *statement) {
	if unsent := s.names.unsent; unsent != nil && s.names.parsed == refused {
		s.ledger.retract(unsent.debts)
		s.requests.out = s.requests.out[:unsent.offset]
		s.pending.failAs = s.names.parsedName
	}
}

func (s *session) execute(length int) error {
	body, err := s.peekSmall(length)
	if err != nil {
		return err
	}
	rawName, rest, _ := cutString(body)
	if len(rest) != 4 {
		return malformed("Execute message")
	}
	name, err := s.charset.name(rawName)
	if err != nil {
		return err
	}
	p, err := s.livePortal(name)
	if err != nil {
		return err
	}
	if p != nil && p == s.names.deferred {
		s.names.deferred = nil
	} else if err := s.closeDeferred(); err != nil {
		return err
	}
	if p == nil && name == "" {
		// It can only be what a failed simple query left behind, which a server
		// has been seen to crash on.
		s.begin(nil)
		return s.refuse(kindExecute, length, problemf(codeUnknownPortal, `portal "" does not exist`))
	}
	if p == nil {
		return s.executeCursor(name, length)
	}
	if refusal := s.readmit(p); refusal != nil {
		return s.refuse(kindExecute, length, refusal)
	}
	if s.checks(p.action, p.statement.Script) {
		return s.executeChecked(p, length)
	}
	d := debt{kind: kindExecute, action: p.action}
	if p.planned() {
		return s.forward(d, length)
	}
	p.started = true
	return s.start(d, length)
}

// readmit judges a portal again if the policy, or what its names mean, has
// changed since Bind.
func (s *session) readmit(p *portal) error {
	deferred := !p.planned()
	if !deferred && p.action.permit.Current() {
		return nil
	}
	s.begin(nil)
	s.pending.statement, s.pending.prepared, s.request.Action.Params = p.statement, true, p.params
	s.pending.portal = p
	if deferred && p.action.permit.Current() {
		s.resolve()
		if plan := s.pending.plan; s.request.Action.Problem == nil && samePlan(plan, p.action.plan) {
			if plan != p.action.plan {
				p.action = p.action.replacedBy(s.newAction(p.action.permit))
			}
			return nil
		}
	}
	s.request.Repeats = &p.action.permit
	a, refusal := s.admit()
	if s.request.Repeats = nil; refusal == nil {
		p.action = p.action.replacedBy(a)
	}
	return refusal
}

func samePlan(a, b *sql.Plan) bool {
	return a == b || (slices.Equal(a.Executes, b.Executes) &&
		slices.EqualFunc(a.Effects, b.Effects, func(a, b policy.Effect) bool { return a.Equal(b) && a.Facts == b.Facts }))
}

func (s *session) describeOrClose(kind byte, length int) error {
	body, err := s.peekSmall(length)
	if err != nil {
		return err
	}
	if len(body) == 0 {
		return malformed("Describe or Close message")
	}
	rawName, _, _ := cutString(body[1:])
	name, err := s.charset.name(rawName)
	if err != nil {
		return err
	}
	d := debt{kind: kind, names: body[0] == 'S', name: name}
	if s.limits.used && kind == kindDescribe && d.names && name == "" {
		// The server may still have the last step of a simple query under this name.
		if known, err := s.statement(name); err != nil {
			return err
		} else if known == nil {
			s.begin(nil)
			return s.refuse(kind, length, unknownStatement(name))
		}
	}
	unsent := s.names.unsent
	err = s.forward(d, length)
	switch {
	case kind == kindDescribe && unsent != nil && len(s.requests.out) > unsent.offset:
		unsent.debts++
		s.names.unsent = unsent
	case kind == kindClose && d.names && name == s.names.parsedName:
		s.names.parsed = nil
	case kind == kindClose && !d.names && name != "":
		s.names.setPortal(name, nil)
	}
	return err
}
