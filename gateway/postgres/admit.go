package postgres

import (
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// pending is the message being judged: a statement, or a function to call.
type pending struct {
	body      []byte // of a Query or FunctionCall
	statement *statement
	prepared  bool
	unparsed  string // text that the parser refused
	problem   error

	function  uint32
	arguments []byte

	unbound    bool    // a Parse
	bindLength int     // of a Bind
	portal     *portal // of an Execute

	bind     []byte    // all of a Bind that is held
	identity *identity // of whatever is held
	small    bool      // it is one statement, and may run as a [trial]

	catalog *sql.Catalog
	plan    *sql.Plan

	passesSecrets bool // it may, as the arguments of an EXECUTE

	// failAs names the Parse that fails in a refused message's place. Like a real
	// failure, one without a name takes the unnamed statement with it.
	failAs string
}

func (s *session) begin(body []byte) {
	s.pending = pending{body: body, failAs: ownName}
	s.request.Action = policy.Action{}
}

// readText parses the pending message's SQL, unless it already has a problem.
func (s *session) readText(raw []byte, problem error) {
	text, valid := s.charset.decode(raw)
	if problem == nil && !valid {
		problem = problemf(codeBadEncoding, "invalid byte sequence for encoding %q", s.charset.client)
	}
	var script *sql.Script
	if problem == nil {
		script, problem = s.share.parser.Parse(text)
	}
	if problem == nil {
		problem = s.inHand.reserve(messageCopies*len(raw) + script.Size())
	}
	if problem != nil {
		s.pending.problem, s.pending.unparsed = problem, text
		return
	}
	s.pending.statement = newStatement(sql.Prepared{Script: script, Text: text})
}

// admit takes the pending message through the gate.
func (s *session) admit() (*action, error) {
	s.resolve()
	if st := s.pending.statement; st != nil {
		s.request.Action.Bundled = st.Script.Working()
	}
	permit, refusal := s.gate.Admit(s.ctx, &s.request)
	if refusal != nil {
		if s.pending.problem != nil && refusal.Problem == nil {
			refusal.Problem = s.pending.problem // found while preparing to wait
		}
		return nil, refusal
	}
	if permit.Rows != nil {
		if err := s.acceptLimits(&permit); err != nil {
			return nil, err
		}
	}
	return s.newAction(permit), nil
}

func (s *session) newAction(permit gateway.Permit) *action {
	p := &s.pending
	a := &action{permit: permit, plan: p.plan, identity: p.identity, copies: p.statement != nil && p.statement.copies}
	if permit.Rows != nil && permit.Rows.Action.Aside != 0 {
		a.written = p.plan.Written(p.catalog)
	}
	if s.limits.changed != nil && !p.plan.OnlyReads() && (!permit.Rows.Counts() || p.plan.CallsUserCode()) {
		s.limits.changed = nil
	}
	if p.plan.Steps != nil {
		a.source = p.statement
	}
	return a
}

// resolve fills in the request's action from the pending message.
func (s *session) resolve() {
	p, a := &s.pending, &s.request.Action
	if p.problem != nil && p.statement == nil {
		if a.Text, a.Problem = sql.RedactUnparsed(p.unparsed), p.problem; a.Text != p.unparsed {
			a.Problem = unquoted{p.problem}
		}
		return
	}
	a.Problem = s.plan(maxCatalogAge)
	if a.Problem == nil && p.plan.Missing {
		a.Problem = s.plan(0) // the name may be newer than the catalog
	}
	if p.passesSecrets {
		a.Text = sql.RedactUnparsed(p.statement.Text)
	} else if p.statement != nil {
		a.Text = p.statement.Script.Redact(p.statement.Text)
	}
	if a.Problem != nil {
		return
	}
	a.Effects, a.Problem = p.plan.Effects, p.plan.Problem
	if len(p.plan.Executes) > 0 {
		a.Text += "\n-- executes: " + strings.Join(p.plan.Executes, "\n-- executes: ")
	}
	switch {
	case a.Problem != nil:
	case p.problem != nil:
		a.Problem = p.problem
	case p.plan.Missing && s.charset.foreign && !isASCII(a.Text):
		a.Problem = problemf(codeDenied, "wirelatch cannot tell what a name here means, since the database is not in UTF8; quote the name exactly")
	case preparesMore(p.plan):
		a.Problem = s.roomToPrepare()
	}
}

func preparesMore(plan *sql.Plan) bool {
	for _, step := range plan.Steps {
		if step.Prepare != nil {
			return true
		}
	}
	return false
}

// plan resolves the pending message against a catalog no older than age.
func (s *session) plan(age time.Duration) error {
	columns := s.columnRules()
	snapshot, err := s.database.catalog(s.upstream, age)
	if err != nil {
		s.gate.Log.Error("cannot read the catalog", "endpoint", s.upstream.endpoint.Name, "error", s.gate.Redact(err.Error()))
		return problemf(codeConnectionLost, "wirelatch cannot read the database's catalog, and so cannot judge this statement")
	}
	p := &s.pending
	p.catalog = snapshot.catalog
	context := sql.Context{Catalog: p.catalog, Scope: s.scope.current, InBlock: s.batch.inBlock, Prepared: s.lookUpPrepared}
	context.Param, context.Unbound = s.lookUpParam, p.unbound
	if context.Columns = columns; p.statement != nil {
		context.Text = p.statement.Text
	}
	switch {
	case p.portal != nil && p.portal.planned():
		p.plan = p.portal.action.plan
	case p.statement == nil:
		var name string
		p.plan, name = sql.FunctionCall(p.function, context)
		s.request.Action.Text = "fast-path call of " + name
	case p.prepared:
		p.plan = s.current(p.statement).Resolve(context)
	default:
		p.plan = p.statement.Script.Resolve(context)
	}
	return nil
}

func (s *session) preparedByName(name string) *sql.Prepared {
	found, _ := s.statement(name[:min(len(name), maxNameBytes)]) // it fails only once the session is over
	if found == nil {
		return nil
	}
	s.pending.passesSecrets = s.pending.passesSecrets || found.Script.HidesParams()
	return s.current(found)
}

// current forgets which catalog a statement was parsed under, once the session
// itself has changed the schema.
func (s *session) current(st *statement) *sql.Prepared {
	if st.alterations != s.scope.alterations {
		st.Since = nil
	}
	return &st.Prepared
}
