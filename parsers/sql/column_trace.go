package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// A tracer works out which columns a query reads of each relation that it names.
// It runs before the walk, and only under [ColumnRules].
type tracer struct {
	*resolver

	// replacing is set while rows go nowhere but to the client, so that a masked
	// column can be selected with another value in its place.
	replacing bool
}

// trace does nothing for a query inside one that has been traced.
func (r *resolver) trace(n *syntax.Node) {
	q := r.query
	if r.context.Columns == nil || q.traced[n] {
		return
	}
	if q.traced == nil {
		q.traced, q.reaches = map[*syntax.Node]bool{}, map[*syntax.Node]reach{}
	}
	toClient := n == q.root || q.root.Kind() == "CopyStmt"
	t := &tracer{resolver: r}
	t.statementRows(n, nil, toClient && !r.defining && !q.makesTable && intoClause(n) == nil)
}

// statementRows traces a query or a write, and returns its result.
func (t *tracer) statementRows(n *syntax.Node, outer *level, replacing bool) *rowset {
	defer func(before bool) { t.replacing = before }(t.replacing)
	t.replacing, t.query.traced[n] = replacing, true
	if !t.spend(1) {
		return &rowset{vague: true}
	}
	in := &level{outer: t.withLevel(n.Get("withClause"), outer)}
	switch {
	case n.Kind() != "SelectStmt":
		return t.writeRows(n, in)
	case n.Get("larg") != nil:
		return t.combinedRows(n, in)
	}
	in = t.fromList(n.Get("fromClause"), in)
	distinct := n.Get("distinctClause")
	t.replacing = replacing && (distinct == nil || distinct.Item(0).Len() > 0 || distinct.Item(0).Kind() != "")
	result := t.outputs(n.Get("targetList"), n, in)
	if rows := n.Get("valuesLists"); rows != nil {
		result.vague = true
	}
	for key := range distinct.Each {
		t.sortKey(key, result, in)
	}
	for key := range n.Get("sortClause").Each {
		t.sortKey(key.Get("node"), result, in)
	}
	for key := range n.Get("groupClause").All { // an input column first, but else an output
		t.outputNamed(key, result)
	}
	t.expressions(n, in, "withClause", "fromClause", "targetList", "distinctClause", "sortClause")
	return result
}

func (t *tracer) withLevel(clause *syntax.Node, outer *level) *level {
	if clause == nil {
		return outer
	}
	in, recursive := &level{outer: outer, ctes: map[string]*rowset{}}, clause.Flag("recursive")
	for cte := range clause.Get("ctes").Each {
		if name := cte.Str("ctename"); recursive {
			in.ctes[name] = t.renamed(&rowset{vague: true}, name, cte.Get("aliascolnames").Texts())
		}
	}
	for cte := range clause.Get("ctes").Each {
		result := t.statementRows(cte.Get("ctequery"), in, t.replacing && !recursive)
		result.vague = result.vague || cte.Get("search_clause") != nil || cte.Get("cycle_clause") != nil
		in.ctes[cte.Str("ctename")] = t.renamed(result, cte.Str("ctename"), cte.Get("aliascolnames").Texts())
	}
	return in
}

// combinedRows traces UNION and its kin. All but UNION ALL compare the values.
func (t *tracer) combinedRows(n *syntax.Node, in *level) *rowset {
	replacing := t.replacing && n.Flag("all") && n.Str("op") == "SETOP_UNION"
	left, right := t.statementRows(n.Get("larg"), in, replacing), t.statementRows(n.Get("rarg"), in, replacing)
	if left.vague || right.vague || len(left.fields) != len(right.fields) {
		right.useAll()
	} else {
		for i, f := range right.fields {
			if t.spend(1 + len(left.fields[i].cells)) {
				left.fields[i].cells = slices.Concat(left.fields[i].cells, f.cells)
			}
		}
	}
	for key := range n.Get("sortClause").Each {
		t.sortKey(key.Get("node"), left, in)
	}
	t.expressions(n, in, "withClause", "larg", "rarg", "sortClause")
	return left
}

// sortKey traces an item of ORDER BY or DISTINCT ON, where an output comes first.
func (t *tracer) sortKey(key *syntax.Node, result *rowset, in *level) {
	if !t.outputNamed(key, result) || t.shifting() {
		t.expression(key, in)
	}
}

// outputNamed uses the output that a bare name or a position stands for, if there is one.
func (t *tracer) outputNamed(key *syntax.Node, result *rowset) bool {
	if key.IsInteger() {
		t.plan.readsPosition = true
		if position := atoi(key.Text()); !result.vague && position >= 1 && position <= len(result.fields) {
			result.fields[position-1].use()
		} else if t.spend(len(result.fields)) {
			result.useAll()
		}
		return true
	}
	if key.Kind() != "ColumnRef" || key.Get("fields").Len() != 1 || key.Get("fields").Item(0).Text() == "" {
		return false
	}
	fields, sure := t.fieldsNamed(result, key.Get("fields").Item(0).Text())
	useFields(fields)
	return sure
}

// outputs traces a select list or RETURNING.
func (t *tracer) outputs(list, statement *syntax.Node, in *level) *rowset {
	result := &rowset{}
	for target := range list.Each {
		value := target.Get("val")
		output := field{name: target.Str("name")}
		switch last := value.Get("fields").Item(-1); {
		case value.Kind() != "ColumnRef":
			t.expression(value, in)
			if value.Get("indirection").Item(-1).Kind() == "A_Star" { // (x).* is any number of columns
				result.vague = true
				continue
			}
		case last.Kind() == "A_Star":
			t.selectAll(target, statement, in, result)
			continue
		default:
			if output.name == "" {
				output.name = last.Text()
			}
			output.cells = t.selectOne(target, t.lookUpColumn(value, in))
		}
		result.fields = append(result.fields, output)
	}
	return result
}

// expression uses every column that any part of n mentions.
func (t *tracer) expression(n *syntax.Node, in *level) {
	if n.Len() == 0 || !t.spend(1) {
		return
	}
	switch kind := n.Kind(); {
	case kind == "ColumnRef":
		useFields(t.lookUpColumn(n, in))
	case isQuery(kind):
		t.statementRows(n, in, false)
	case kind == "SubLink" && n.Str("subLinkType") == "EXISTS_SUBLINK": // whose values go nowhere
		t.statementRows(n.Get("subselect"), in, !t.defining)
	case kind == "MultiAssignRef" && n.Str("colno") != "1": // the same source again
	default:
		t.expressions(n, in)
	}
}

func (t *tracer) expressions(n *syntax.Node, in *level, except ...string) {
	for part := range n.Each {
		if !slices.Contains(except, part.Field) {
			t.expression(part, in)
		}
	}
}
