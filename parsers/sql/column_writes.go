package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// writeRows traces INSERT, UPDATE, DELETE or MERGE. What it returns of its
// table is kept apart from what it only looks at, which needs no rule.
func (t *tracer) writeRows(n *syntax.Node, in *level) *rowset {
	relation, replacing := n.Get("relation"), t.replacing
	table := t.relation(relation, relation, "")
	t.replacing = false
	t.expression(n.Get("selectStmt"), in)
	in = t.fromList(n.Get("usingClause"), t.fromList(n.Get("fromClause"), in.with(only(table))))
	others := level{tops: in.tops[1:], named: in.named[1:]}
	if source := n.Get("sourceRelation"); source != nil {
		others = t.fromItem(source, in)
		in = in.with(others)
	}
	alone := &level{outer: in.outer}
	for clause := range n.Get("mergeWhenClauses").Each {
		visible := in
		switch clause.Str("matchKind") {
		case "MERGE_WHEN_NOT_MATCHED_BY_TARGET":
			visible = alone.with(others)
		case "MERGE_WHEN_NOT_MATCHED_BY_SOURCE":
			visible = alone.with(only(table))
		}
		t.expression(clause, visible)
	}
	if conflict := n.Get("onConflictClause"); conflict != nil {
		t.arbiter(conflict.Get("infer"), relation)
		t.expression(conflict, in.with(only(t.relation(relation, relation, "excluded"))))
	}
	t.expressions(n, in, "withClause", "selectStmt", "fromClause", "usingClause", "sourceRelation", "mergeWhenClauses", "onConflictClause", "returningList")

	returning := n.Get("returningList")
	if returning == nil {
		return &rowset{}
	}
	if returned := only(t.relation(relation, returning, "")); n.Kind() == "MergeStmt" {
		in = alone.with(others).with(returned)
	} else {
		in = alone.with(returned).with(others)
	}
	for _, name := range []string{"old", "new"} { // from version 18
		if !slices.ContainsFunc(in.named, func(s *rowset) bool { return s.name == name }) {
			in.named = append(in.named, t.relation(relation, returning, name))
		}
	}
	t.replacing = replacing
	return t.outputs(returning, n, in)
}

// arbiter uses the columns by which ON CONFLICT finds the row that is in the way.
func (t *tracer) arbiter(infer, relation *syntax.Node) {
	read := t.query.reaches[relation]
	for element := range infer.Get("indexElems").Each {
		if name := element.Str("name"); name != "" {
			read.use(name)
		}
	}
	if constraint := infer.Str("conname"); constraint != "" {
		for _, table := range t.relations(relation) {
			for _, column := range t.keyColumns(table, constraint) {
				read.use(column)
			}
		}
	}
}

// keyColumns returns the columns of a unique constraint, or for "" of the primary key.
func (r *resolver) keyColumns(table ref, constraint string) []string {
	// After DDL in this transaction the name may be another constraint's.
	if columns := r.view.Layout(table.id).Keys[constraint]; columns != nil && (constraint == "" || !r.scope.dropped) {
		return columns
	}
	return []string{""}
}

// assigned returns the columns that a list of targets gives values; for no list, all.
func (r *resolver) assigned(targets *syntax.Node) reach {
	if r.context.Columns == nil || targets == nil {
		return nil
	}
	written := reach{}
	for target := range targets.Each {
		written.use(target.Str("name") + target.Text()) // COPY lists bare names
	}
	return written
}

// exposes reports whether a write hands a column to a cast or a function, which
// can put the value in an error, a notice or a setting.
func (r *resolver) exposes(write *syntax.Node) bool {
	return slices.ContainsFunc([]string{"whereClause", "targetList", "onConflictClause", "joinCondition", "mergeWhenClauses"}, func(clause string) bool {
		return r.convertsColumn(write.Get(clause), false)
	})
}

// quietOperators quote no operand in their errors.
const quietOperators = " = <> < > <= >= + - * / % & | || ~ ~* !~ !~* -> ->> ? @> <@ && "

func (r *resolver) convertsColumn(n *syntax.Node, converted bool) bool {
	kind := n.Kind()
	if kind == "ColumnRef" || n.Len() == 0 || n.Field == "infer" || !r.spend(1) {
		return converted && kind == "ColumnRef"
	}
	converted = converted || kind == "TypeCast" || kind == "FuncCall" || kind == "A_Indirection" || kind == "RangeTableFunc" ||
		strings.HasPrefix(kind, "Json") || strings.HasPrefix(kind, "Xml") ||
		kind == "A_Expr" && n.Str("kind") == "AEXPR_OP" && !strings.Contains(quietOperators, " "+n.Get("name").Item(-1).Text()+" ")
	for part := range n.Each {
		if r.convertsColumn(part, converted) {
			return true
		}
	}
	return false
}

// ReadsOfWritten returns the effects of selecting from each table whose rows the plan changes.
func (p *Plan) ReadsOfWritten() (reads []policy.Effect) {
	for _, effect := range p.Effects {
		if !effect.Implied && (effect.Verb == verbInsert || effect.Verb == verbUpdate || effect.Verb == verbDelete) {
			effect.Verb = verbSelect
			reads = append(reads, effect)
		}
	}
	return reads
}
