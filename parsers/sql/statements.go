package sql

import (
	"fmt"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// statement adds the effects of a whole statement.
func (r *resolver) statement(s statement) {
	n := s.tree
	switch kind := n.Kind(); kind {
	case "SelectStmt", "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt":
		r.walk(n, nil)
		if into := intoClause(n); into != nil {
			r.query.makesTable = true
			r.later(func() { r.createRelation(into.Get("rel"), catalog.PlainTable, false) })
		}
	case "VariableShowStmt", "FetchStmt", "ClosePortalStmt", "UnlistenStmt", "ConstraintsSetStmt":
	case "TransactionStmt":
		r.transactionStmt(n)
	case "VariableSetStmt":
		r.setStmt(s)
	case "DiscardStmt":
		r.discard(n.Str("target"))
	case "ListenStmt":
		r.emitWord(verbListen, n.Str("conditionname"))
	case "NotifyStmt":
		r.notify(n.Str("conditionname"))
	case "LockStmt":
		for table := range n.Get("relations").Each {
			r.use(r.relations(table), access{verb: verbLock, only: !table.Flag("inh")})
		}
	case "TruncateStmt":
		r.truncate(n)
	case "CopyStmt":
		r.copyStmt(n)
	case "ExplainStmt":
		r.explain(n)
	case "DeclareCursorStmt":
		r.nested(n.Get("query"))
	case "CallStmt":
		r.walk(n.Get("funccall"), nil)
		r.later(r.doubt)
	case "PrepareStmt":
		r.prepare(s)
	case "ExecuteStmt":
		r.execute(n)
	case "DeallocateStmt":
		r.keepPrepared(Step{Name: n.Str("name"), DeallocateAll: n.Flag("isall")})
	default:
		r.ddl(n)
	}
}

// nested adds the effects of a statement that another one runs.
func (r *resolver) nested(n *syntax.Node) {
	r.analyze(n, func() { r.statement(statement{tree: n}) })
}

func intoClause(n *syntax.Node) *syntax.Node {
	for n.Get("larg") != nil {
		n = n.Get("larg")
	}
	return n.Get("intoClause")
}

func (r *resolver) discard(target string) {
	r.change()
	if target == "DISCARD_ALL" {
		r.resetAll()
		r.mayBecome(r.scope.settings.LoginUser)
		r.keepPrepared(Step{DeallocateAll: true})
	}
	hasTemp := r.scope.settings.TempSchema != "" || r.scope.overlay != nil
	if hasTemp && (target == "DISCARD_ALL" || target == "DISCARD_TEMP") {
		r.doubt()
	}
}

func (r *resolver) truncate(n *syntax.Node) {
	for table := range n.Get("relations").Each {
		r.use(r.relations(table), access{
			verb: verbTruncate, only: !table.Flag("inh"), cascade: cascades(n), defaults: n.Flag("restart_seqs"),
		})
	}
}

func cascades(n *syntax.Node) bool { return n.Str("behavior") == "DROP_CASCADE" }

func (r *resolver) copyStmt(n *syntax.Node) {
	if n.Flag("is_program") {
		r.emitWord(verbAdmin, "copy_program")
	} else if n.Get("filename") != nil {
		r.emitWord(verbAdmin, "copy_file")
	}
	if table := n.Get("relation"); table != nil {
		refs := r.relations(table)
		r.query.addRelations(table.Str("relname"), nil, refs)
		if r.facts.hasWhere = n.Flag("is_from"); n.Flag("is_from") {
			r.use(refs, access{verb: verbInsert, reach: r.assigned(n.Get("attlist"))})
		} else {
			r.query.stars[""] = false
			r.use(refs, access{verb: verbSelect, only: true, reach: r.assigned(n.Get("attlist"))})
		}
	}
	r.walkFields(n, nil, "relation")
}

func (r *resolver) explain(n *syntax.Node) {
	r.planning = true
	for option := range n.Get("options").Each {
		if option.Str("defname") == "analyze" && onOrOff(option.Str("arg")) != "off" {
			r.planning = false
		}
	}
	inner := n.Get("query")
	r.planning = r.planning && (isQuery(inner.Kind()) || inner.Kind() == "ExecuteStmt")
	before := r.scope.overlay
	if r.nested(inner); r.scope.overlay != before { // the table may not really be made
		r.doubt()
	}
}

func (r *resolver) prepare(s statement) {
	script := &Script{}
	script.add(statement{tree: s.tree.Get("query")})
	prepared := &Prepared{Script: script, Text: strings.Clone(strings.TrimSpace(r.text[s.start:s.stop])), paramTypes: s.tree.Get("argtypes")}
	// Nothing runs until EXECUTE, but reading a constant can run a domain's check.
	for n := range s.tree.All {
		if n.Kind() == "TypeName" {
			r.namedType(nameOf(n.Get("names")))
		}
	}
	r.checkConstants(s.tree.Get("query"))
	r.keepPrepared(Step{Prepare: prepared, Name: s.tree.Str("name")})
}

func (r *resolver) keepPrepared(step Step) {
	r.step = step
	if step.DeallocateAll || r.statements == nil {
		r.statements = map[string]*Prepared{}
	}
	r.forgotAll = r.forgotAll || step.DeallocateAll
	r.statements[step.Name] = step.Prepare
}

func (r *resolver) execute(n *syntax.Node) {
	name := n.Str("name")
	prepared, known := r.statements[name]
	r.askedSession = true
	if !known && !r.forgotAll && r.context.Prepared != nil {
		prepared = r.context.Prepared(name)
	}
	if prepared == nil {
		r.refuse(&Error{Code: "26000", Message: fmt.Sprintf("prepared statement %q does not exist", name)})
		return
	}
	if prepared.masked != "" {
		r.refuse(forbidden("EXECUTE cannot run a statement that selects a masked column", "Send the statement itself."))
	}
	if text := prepared.Script.Redact(prepared.Text); !r.executed[text] {
		if r.executed == nil {
			r.executed = map[string]bool{}
		}
		r.executed[text] = true
		r.plan.Executes = append(r.plan.Executes, text)
	}
	planning := r.planning
	r.planning = false // even EXPLAIN evaluates the parameters
	r.walk(n.Get("params"), nil)
	r.planning = planning
	if r.query.assignsAny = n.Get("params") != nil; r.query.assignsAny {
		r.walk(prepared.paramTypes, nil)
	}

	text, outer, context := r.text, r.prepared, r.context
	r.text, r.prepared = "", prepared
	r.context.Param, r.context.Unbound = nil, false // its parameters are not the message's
	for _, s := range prepared.Script.statements {
		if !isQuery(s.tree.Kind()) {
			r.refuse(forbidden("EXECUTE can run only SELECT, INSERT, UPDATE, DELETE and MERGE", "Send the statement itself."))
			break
		}
		r.nested(s.tree)
	}
	r.text, r.prepared, r.context = text, outer, context
}
