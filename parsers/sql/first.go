package sql

import (
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// A Catalog is an immutable snapshot of a database's definitions.
type Catalog struct{}

// Builtin returns the catalog of an empty database.
func Builtin() *Catalog { return &Catalog{} }

// A Parser reads one agent's SQL.
type Parser struct{}

// NewParser returns a parser.
func NewParser() *Parser { return &Parser{} }

// A Script is the statements of one message.
type Script struct{ tree syntax.Tree }

// Parse reads text.
func (*Parser) Parse(text string) (*Script, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	return &Script{tree}, nil
}

// Redact hides passwords.
func (*Script) Redact(text string) string { return RedactUnparsed(text) }

// RedactUnparsed hides passwords in text that did not parse.
func RedactUnparsed(text string) string {
	if at := strings.Index(strings.ToLower(text), "password"); at >= 0 {
		return text[:min(at, len(text))] + "[redacted]"
	}
	return text
}

// HidesParams reports whether bound values may be passwords.
func (*Script) HidesParams() bool { return false }

// Deferred reports whether the script must be resolved again at Execute.
func (*Script) Deferred() bool { return false }

// A Scope is what a session's names may mean.
type Scope struct{ settings Settings }

// NewScope returns the scope of a session between transactions.
func NewScope(s Settings) *Scope { return &Scope{s} }

// Settled reports whether the scope is as NewScope made it.
func (*Scope) Settled() bool { return true }

// AfterError returns the scope in which any change may have been rolled back.
func (s *Scope) AfterError() *Scope { return s }

// Resolve is [Script.Resolve] for a prepared statement.
func (p *Prepared) Resolve(c Context) *Plan { return p.Script.Resolve(c) }

// Resolve works out what the script would do.
func (s *Script) Resolve(c Context) *Plan {
	plan := &Plan{After: c.Scope, Bound: c.Scope}
	for i := range s.tree.Statements {
		stmt := s.tree.Statements[i].Get("stmt")
		f := facts{kind: strings.ToLower(strings.TrimSuffix(stmt.Kind(), "Stmt"))}
		f.hasWhere = f.kind == "insert" || stmt.Get("whereClause").Contains("ColumnRef")
		add := func(verb policy.Verb, schema, name string) {
			target := policy.Word.Target(name)
			if verb != verbAdmin {
				if schema == "" {
					schema = "public"
				}
				target = dotted.Target(schema, name)
				target.Open = true
			}
			plan.Effects = append(plan.Effects, policy.Effect{Verb: verb, Target: target, Facts: f})
		}
		for n := range stmt.All {
			switch kind := n.Kind(); {
			case kind == "InsertStmt" && n.Get("onConflictClause") == nil, kind == "UpdateStmt", kind == "DeleteStmt":
				add(policy.Verb(strings.ToLower(kind[:6])), n.Get("relation").Str("schemaname"), n.Get("relation").Str("relname"))
			case kind == "RangeVar" && n.Field != "relation":
				add(verbSelect, n.Str("schemaname"), n.Str("relname"))
			case kind == "FuncCall" && !n.Flag("agg_star"):
				add(verbCall, n.Get("funcname").Item(-2).Text(), n.Get("funcname").Item(-1).Text())
			case kind == "SelectStmt" && n.Get("intoClause") == nil, kind == "TransactionStmt" && n.Get("gid") == nil:
			case strings.HasSuffix(kind, "Stmt"), kind == "LockingClause", kind == "RangeTableSample":
				add(verbAdmin, "", f.kind)
			}
		}
	}
	return plan
}

// FunctionCall is the plan of a fast-path call.
func FunctionCall(_ uint32, c Context) (plan *Plan, name string) {
	return &Plan{After: c.Scope, Bound: c.Scope, Problem: forbidden("fast-path calls are refused", "Use SELECT.")}, ""
}

// StartupSetting judges a startup parameter.
func StartupSetting(name, value string, _ Settings) (effects []policy.Effect, send string, err error) {
	switch name = strings.ToLower(name); {
	case name == "application_name", name == "client_encoding" && value == "UTF8":
		return nil, value, nil
	}
	return []policy.Effect{{Verb: verbSet, Target: policy.Word.Target(name), Facts: facts{kind: "set"}}}, value, nil
}
