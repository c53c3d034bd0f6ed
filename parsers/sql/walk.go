package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// walk adds the effects of any part of a statement. What it has no case for is
// still walked: a relation found there is read, and a statement needs admin.
func (r *resolver) walk(n *syntax.Node, in *ctes) {
	if n.Len() == 0 || !r.spend(1) {
		return
	}
	kind := n.Kind()
	switch kind {
	case "SelectStmt":
		r.trace(n)
		r.selectStmt(n, in, selection{})
		return
	case "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt":
		r.trace(n)
		r.write(n, in)
		return
	case "RangeVar":
		r.from(n, in, selection{})
		return
	case "ColumnRef":
		r.columnRef(n)
		return
	case "NotifyStmt": // in a rule
		r.notify(n.Str("conditionname"))
		return
	case "MultiAssignRef":
		if n.Str("colno") != "1" { // the same source again
			return
		}
	}
	r.walkFields(n, in)
	r.expression(n, kind)
}

// walkFields walks all of a node but the fields that the caller deals with.
func (r *resolver) walkFields(n *syntax.Node, in *ctes, except ...string) {
	for field := range n.Each {
		if field.Len() > 0 && !slices.Contains(except, field.Field) {
			r.walk(field, in)
		}
	}
}

// expression adds what a node itself may call.
func (r *resolver) expression(n *syntax.Node, kind string) {
	equals := catalog.Name{Name: "="}
	switch kind {
	case "", "BoolExpr":
	case "FuncCall":
		r.funcCall(n)
	case "A_Expr":
		r.infix(n)
	case "TypeName":
		r.namedType(nameOf(n.Get("names")))
	case "TypeCast":
		r.query.casts = append(r.query.casts, castSite{n.Get("arg"), nameOf(n.Get("typeName").Get("names"))})
	case "A_Indirection":
		r.indirection(n)
	case "SubLink":
		r.query.makesArrays = r.query.makesArrays || n.Str("subLinkType") == "ARRAY_SUBLINK"
		if name := n.Get("operName"); name != nil {
			r.compare(nameOf(name), n.Get("testexpr"), nil)
		} else if n.Get("testexpr") != nil {
			r.compare(equals, n.Get("testexpr"), nil)
		}
	case "SortBy":
		if name := n.Get("useOp"); name != nil {
			r.operator(nameOf(name), nil, nil)
		}
	case "CaseExpr":
		r.mix(branchesOf(n))
		if n.Get("arg") != nil {
			for when := range n.Get("args").Each {
				r.operator(equals, n.Get("arg"), when.Get("expr"))
			}
		}
	case "CoalesceExpr", "MinMaxExpr":
		r.mix(branchesOf(n))
	case "A_ArrayExpr":
		r.query.makesArrays = true
		r.mix(branchesOf(n))
	case "RangeTableSample":
		r.call(site{key: callKey{catalog.Functions, nameOf(n.Get("method")), 1}, args: make([]*syntax.Node, 1)})
	default:
		r.keywordCall(n, kind)
	}
}

// keywordCall deals with syntax that converts values, or that older servers
// read as a call of a function of the same name.
func (r *resolver) keywordCall(n *syntax.Node, kind string) {
	if strings.HasSuffix(kind, "Stmt") && kind != "ReturnStmt" && kind != "ReplicaIdentityStmt" {
		r.emitWord(verbAdmin, kindOf(n))
	}
	if strings.HasPrefix(kind, "Json") || strings.HasPrefix(kind, "Xml") || kind == "RangeTableFunc" {
		r.query.serializes = true
	}
	name := keywordFunctions[kind]
	if kind == "JsonFuncExpr" {
		name = strings.ToLower(strings.TrimSuffix(n.Str("op"), "_OP"))
	}
	if name != "" {
		for _, ref := range r.find(catalog.Functions, catalog.Name{Name: name}) {
			r.invoke(ref.id, nil)
		}
	}
}

var keywordFunctions = map[string]string{
	"JsonObjectConstructor": "json_object", "JsonArrayConstructor": "json_array", "JsonParseExpr": "json",
	"JsonScalarExpr": "json_scalar", "JsonSerializeExpr": "json_serialize", "JsonArrayAgg": "json_arrayagg",
	"MergeSupportFunc": "merge_action",
}

func (r *resolver) infix(n *syntax.Node) {
	name, left, right := nameOf(n.Get("name")), n.Get("lexpr"), n.Get("rexpr")
	switch kind := n.Str("kind"); {
	case left == nil:
		r.call(site{key: callKey{catalog.Operators, name, 1}, args: []*syntax.Node{right}})
	case kind == "AEXPR_IN":
		for item := range right.Each {
			r.compare(name, left, item)
		}
	case strings.Contains(kind, "BETWEEN"):
		operators := [2]string{">=", "<="}
		if strings.Contains(kind, "NOT") {
			operators = [2]string{"<", ">"}
		}
		for _, operator := range operators {
			r.compare(catalog.Name{Name: operator}, left, right.Item(0))
			r.compare(catalog.Name{Name: operator}, left, right.Item(1))
		}
	case kind == "AEXPR_OP_ANY" || kind == "AEXPR_OP_ALL":
		r.call(site{key: callKey{catalog.Operators, name, 2}, args: []*syntax.Node{left, right}, overArray: true})
	case kind == "AEXPR_NULLIF":
		r.operator(name, left, right)
	default:
		r.compare(name, left, right)
	}
}

func (r *resolver) columnRef(n *syntax.Node) {
	q, fields := r.query, n.Get("fields")
	qualifier, name := fields.Item(-2).Text(), fields.Item(-1).Text()
	q.references++
	if fields.Item(-1).Kind() == "A_Star" {
		q.stars[qualifier] = true
		return
	}
	q.columns[name] = true
	if key := (catalog.Name{Schema: qualifier, Name: name}); qualifier != "" && !q.attributes[key] {
		q.attributes[key] = true
		r.later(func() { r.attribute(qualifier, name) })
	}
}

// indirection deals with (x).f, which is f(x) unless x has a field f.
func (r *resolver) indirection(n *syntax.Node) {
	arg := n.Get("arg")
	for step := range n.Get("indirection").Each {
		if name := step.Text(); name != "" {
			r.query.columns[name] = true
			r.call(site{key: callKey{catalog.Functions, catalog.Name{Name: name}, 1}, args: []*syntax.Node{arg}, maybeField: true})
		}
		arg = nil
	}
}

// A selection is what a SELECT passes down to its FROM list.
type selection struct {
	lockAll bool
	locked  map[string]bool // the names in FOR UPDATE OF
	limited bool
	nested  bool
}

func (r *resolver) selectStmt(n *syntax.Node, in *ctes, s selection) {
	defer func(outer facts) { r.facts = outer }(r.facts)
	limit := n.Get("limitCount")
	s.limited = s.limited || limit != nil && !limit.IsNull()
	s.nested = s.nested || n != r.query.root && n != r.query.root.Get("query")
	r.facts.hasWhere, r.facts.hasLimit = r.mentionsColumn(n.Get("whereClause")), s.limited
	for clause := range n.Get("lockingClause").Each {
		s.lockAll = s.lockAll || clause.Get("lockedRels") == nil
		for name := range clause.Get("lockedRels").Each {
			if s.locked == nil {
				s.locked = map[string]bool{}
			}
			s.locked[name.Str("relname")] = true
		}
	}
	r.mixRows(n)

	in = r.with(n.Get("withClause"), in)
	for field := range n.Each {
		switch field.Field {
		case "withClause", "lockingClause", "intoClause", "targetList":
		case "larg", "rarg":
			r.selectStmt(field, in, s)
		case "fromClause":
			for item := range field.Each {
				r.from(item, in, s)
			}
		default:
			r.walk(field, in)
		}
	}
	for target := range n.Get("targetList").Each {
		r.target(target.Get("val"), n, in)
	}
}

func (r *resolver) target(value, selectStmt *syntax.Node, in *ctes) {
	fields := value.Get("fields")
	switch {
	case selectStmt == r.query.root && fields.Item(-1).Kind() == "A_Star": // the values only go to the client
		qualifier := fields.Item(-2).Text()
		if _, seen := r.query.stars[qualifier]; !seen {
			r.query.stars[qualifier] = false
		}
	case value.Kind() == "FuncCall" && value.Get("funcname").Item(-1).Text() == "set_config":
		r.noteSettingName(value, selectStmt, in)
		fallthrough
	default:
		r.walk(value, in)
	}
}

// mentionsColumn reports whether a condition can tell one row from another.
func (r *resolver) mentionsColumn(condition *syntax.Node) bool {
	for n := range condition.All {
		if kind := n.Kind(); kind == "ColumnRef" || kind == "CurrentOfExpr" || !r.spend(1) {
			return true
		}
	}
	return false
}

// from walks one item of a FROM list.
func (r *resolver) from(n *syntax.Node, in *ctes, s selection) {
	q, alias := r.query, n.Get("alias")
	name := n.Str("relname")
	if alias != nil {
		name = alias.Str("aliasname")
	}
	locked := s.lockAll || s.locked[name]
	switch n.Kind() {
	case "RangeVar":
		if outputs, found := r.findCTE(in, n); found {
			q.addSource(name, alias, source{outputs: outputs})
			return
		}
		refs := r.relations(n)
		q.addRelations(name, alias, refs)
		r.use(refs, access{verb: verbSelect, only: !n.Flag("inh"), base: !s.nested, reach: q.reaches[n]})
		if locked {
			r.use(refs, access{verb: verbLock, only: !n.Flag("inh")})
		}
	case "JoinExpr":
		r.from(n.Get("larg"), in, s)
		r.from(n.Get("rarg"), in, s)
		r.walkFields(n, in, "larg", "rarg")
		r.join(n)
	case "RangeSubselect":
		q.addSource("unnamed_subquery", alias, source{outputs: outputsOf(n.Get("subquery"))})
		r.selectStmt(n.Get("subquery"), in, selection{lockAll: locked, nested: true})
	case "RangeTableSample":
		r.from(n.Get("relation"), in, s)
		r.walkFields(n, in, "relation")
		r.expression(n, n.Kind())
	default:
		function := n.Get("functions").Item(0).Item(0).Get("funcname").Item(-1).Text()
		q.addSource(function, alias, source{scalar: true})
		r.walk(n, in)
		if function == "system_user" { // before version 16, a table's name
			r.use(r.find(catalog.Relations, catalog.Name{Name: function}), access{verb: verbSelect})
		}
	}
}

func (r *resolver) join(n *syntax.Node) {
	q := r.query
	for _, alias := range []*syntax.Node{n.Get("alias"), n.Get("join_using_alias")} {
		if alias != nil {
			q.addSource("", alias, source{})
			q.stars[""] = true
		}
	}
	if n.Flag("isNatural") {
		q.stars[""] = true
	}
	for column := range n.Get("usingClause").Each {
		q.columns[column.Text()] = true
	}
	if n.Flag("isNatural") || n.Get("usingClause") != nil {
		q.mixes = true
		r.operator(catalog.Name{Name: "="}, nil, nil)
	}
}
