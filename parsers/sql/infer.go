package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

func (r *resolver) typesOf(values []*syntax.Node) []valueType {
	types := make([]valueType, len(values))
	for i, value := range values {
		types[i] = r.typeOf(value)
	}
	return types
}

func (r *resolver) typeOf(n *syntax.Node) valueType {
	switch n.Kind() {
	case "A_Const":
		switch {
		case n.IsString() || n.IsNull():
			return valueType{form: quoted}
		case n.IsInteger():
			return valueType{exactly, int4Type}
		case n.IsDecimal():
			return valueType{exactly, numericType}
		}
	case "NamedArgExpr", "ParamRef", "RowExpr", "CollateClause":
		return valueType{form: adaptable}
	case "TypeCast":
		name := n.Get("typeName")
		if refs := r.find(catalog.Types, nameOf(name.Get("names"))); len(refs) == 1 && name.Get("arrayBounds") == nil {
			if t := r.view.Type(refs[0].id); t.Kind == catalog.Pseudo {
				return valueType{form: adaptable}
			}
			return valueType{exactly, refs[0].id}
		}
	case "ColumnRef":
		q, name := r.query, nameOf(n.Get("fields"))
		if name.Name == "" || q.sources[name.Name] != nil && !r.isColumn(name.Schema, name.Name) { // maybe a whole row
			return valueType{form: adaptable}
		}
		derived := func(s source) bool { return s.renamed || s.relations == nil }
		if name.Schema == "" && !q.derived || r.isColumn(name.Schema, name.Name) && !slices.ContainsFunc(q.sources[name.Schema], derived) {
			return q.columnTypes[name]
		}
	case "FuncCall", "A_Expr", "CoalesceExpr", "MinMaxExpr", "CaseExpr":
		t, known := r.query.inferred[n]
		if !known && r.spend(1) {
			t = r.infer(n)
			if r.query.inferred == nil {
				r.query.inferred = map[*syntax.Node]valueType{}
			}
			r.query.inferred[n] = t
		}
		return t
	}
	return valueType{}
}

func (r *resolver) infer(n *syntax.Node) valueType {
	switch n.Kind() {
	case "FuncCall":
		key := callKey{catalog.Functions, nameOf(n.Get("funcname")), n.Get("args").Len()}
		types := r.typesOf(slices.Collect(n.Get("args").Each))
		if n.Flag("agg_within_group") || key.args == 1 && r.mayBeCastOrField(key.name, n.Get("args").Item(0)) {
			return valueType{}
		}
		return r.resultOf(site{key: key, call: n, types: types})
	case "A_Expr":
		if n.Str("kind") != "AEXPR_OP" || n.Get("lexpr") == nil {
			return valueType{}
		}
		key := callKey{catalog.Operators, nameOf(n.Get("name")), 2}
		return r.resultOf(site{key: key, types: r.typesOf([]*syntax.Node{n.Get("lexpr"), n.Get("rexpr")})})
	}
	return r.commonType(r.typesOf(branchesOf(n)))
}

// mayBeCastOrField reports whether f(x) may mean x::f or (x).f.
func (r *resolver) mayBeCastOrField(f catalog.Name, x *syntax.Node) bool {
	q, t := r.query, r.typeOf(x)
	switch kind := r.view.Type(r.root(t.id)).Kind; {
	case len(r.find(catalog.Types, f)) > 0:
		return true
	case t.form == quoted || t.form == exactly:
		return kind == catalog.Composite || kind == catalog.Pseudo
	}
	row := nameOf(x.Get("fields"))
	if _, isColumn := q.columnTypes[row]; isColumn || q.derived || row.Schema != "" || len(q.sources[row.Name]) == 0 {
		return true
	}
	return !r.spend(len(q.sources[row.Name])) || slices.ContainsFunc(q.sources[row.Name], func(s source) bool {
		return slices.Contains(systemColumns, f.Name) ||
			slices.ContainsFunc(s.relations, func(id catalog.ID) bool { return r.columnType(id, f.Name) != 0 })
	})
}

// branchesOf returns the values of CASE, COALESCE, GREATEST, LEAST or ARRAY.
func branchesOf(n *syntax.Node) []*syntax.Node {
	if n.Kind() != "CaseExpr" {
		return slices.AppendSeq(slices.Collect(n.Get("args").Each), n.Get("elements").Each)
	}
	var values []*syntax.Node
	for when := range n.Get("args").Each {
		values = append(values, when.Get("result"))
	}
	if otherwise := n.Get("defresult"); otherwise != nil {
		values = append(values, otherwise)
	}
	return values
}

// commonType knows values of one built-in type, and integers among numerics.
func (r *resolver) commonType(types []valueType) valueType {
	types = slices.DeleteFunc(types, func(t valueType) bool { return t.form == quoted })
	if slices.Contains(types, valueType{exactly, numericType}) {
		types = slices.DeleteFunc(types, func(t valueType) bool { return t.id == int4Type || t.id == int8Type })
	}
	if types = slices.Compact(types); len(types) == 1 && types[0].id.Builtin() {
		return types[0]
	}
	return valueType{}
}

// resultOf returns the type of a call, if every routine that it may reach is built in and gives the same.
func (r *resolver) resultOf(s site) valueType {
	if s.candidates = r.lookUp(s.key); s.candidates.routines == nil { // a built-in operator's are listed only now
		s.candidates.routines = r.accepting(r.find(s.key.class, s.key.name), s.key.args)
	}
	// What is in play can still grow, so a value of unknown type must fit anything.
	for i, t := range s.types {
		if t.form == anyInPlay {
			s.types[i].form = adaptable
		}
	}
	var result catalog.ID
	for _, routine := range r.overloads(s) {
		if !routine.Builtin() || len(routine.Results) != 1 || result != 0 && routine.Results[0] != result {
			return valueType{}
		}
		result = routine.Results[0]
	}
	if result == 0 || r.view.Type(result).Kind == catalog.Pseudo {
		return valueType{}
	}
	return valueType{exactly, result}
}

// bestMatch follows the server in preferring the routine with the most arguments
// of just the right type. It returns nil unless one surely fits and beats the rest.
func (r *resolver) bestMatch(s site, fitting []*catalog.Routine) *catalog.Routine {
	if s.call.Flag("func_variadic") || slices.ContainsFunc(s.types, func(t valueType) bool {
		return t.form != quoted && (!t.id.Builtin() || r.view.Type(t.id).Kind == catalog.Domain)
	}) {
		return nil
	}
	var best *catalog.Routine
	most := 0
	for _, routine := range fitting {
		if routine.AnyArgs || routine.Variadic {
			return nil
		}
		matches := 0
		for i, t := range s.types {
			if t.id == routine.Args[i] {
				matches++
			}
		}
		if matches > most {
			best, most = routine, matches
		} else if matches == most {
			best = nil
		}
	}
	for i, t := range s.types {
		if best != nil && t.form != quoted && t.id != best.Args[i] && !slices.ContainsFunc(r.view.CastsTo(best.Args[i]), func(c catalog.Cast) bool {
			return c.From == t.id && c.Context == catalog.Implicit
		}) {
			return nil
		}
	}
	if best == nil || !best.Builtin() {
		return nil
	}
	return best
}
