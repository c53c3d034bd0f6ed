package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// settleTypes adds the calls that depend on types: overloads, casts and checks.
func (r *resolver) settleTypes() {
	if len(r.query.sites) == 0 && !r.typesMatter() {
		return
	}
	statement := r.circumstances
	r.survey()
	r.settleSites()
	r.circumstances = statement
	r.settleDomains()
	var assigned []catalog.ID
	for i, cast := range r.view.UserCasts() {
		if i == 0 {
			assigned = r.assignedTypes()
		}
		if r.conductOf(cast.Function) != harmless && r.mayApply(cast, assigned) {
			r.invoke(cast.Function, nil)
		}
	}
}

// assignedTypes returns the types that values are assigned to.
func (r *resolver) assignedTypes() []catalog.ID {
	var types []catalog.ID
	for _, w := range r.query.written {
		columns, _ := r.view.Columns(w.relation)
		named := map[string]bool{}
		for target := range w.columns.Each {
			named[target.Str("name")] = true
		}
		r.spend(len(columns))
		for _, column := range columns {
			if w.columns == nil || named[column.Name] {
				types = append(types, column.Type)
			}
		}
	}
	return r.withParts(types...)
}

// mayApply reports whether the server might use a cast in the statement.
func (r *resolver) mayApply(cast catalog.Cast, assigned []catalog.ID) bool {
	q, to := r.query, r.root(cast.To)
	if cast.From == cast.To { // it fits a value to a length, as for varchar(10)
		return r.isInPlay(to) || slices.Contains(assigned, to)
	}
	if !r.spend(len(q.casts)+len(q.sites)) || !r.isInPlay(cast.From) {
		return false
	}
	if slices.ContainsFunc(q.casts, func(s castSite) bool { return r.mayCast(s.value, s.to, cast) }) {
		return true
	}
	fromUsers := !r.root(cast.From).Builtin()
	if q.serializes && fromUsers && (to == jsonType || to == jsonbType) { // to_json looks for any cast
		return true
	}
	if cast.Context != catalog.Implicit && cast.Context != catalog.Assignment {
		return false
	}
	// WHERE, LIMIT, subscripts and XML functions assign too.
	if slices.Contains(assigned, to) || q.assignsAny && r.isInPlay(to) || fromUsers && (to == boolType || to == int4Type || to == int8Type) ||
		q.serializes && (to == textType || to == xmlType) {
		return true
	}
	return cast.Context == catalog.Implicit && r.isInPlay(to) && (q.mixes || slices.ContainsFunc(q.sites, func(s site) bool {
		return slices.ContainsFunc(s.types, func(t valueType) bool { return r.mayBe(t, cast.From) }) && r.exactBuiltin(s) == nil
	}))
}

func (r *resolver) mayCast(value *syntax.Node, name catalog.Name, cast catalog.Cast) bool {
	t, to := r.typeOf(value), r.root(cast.To)
	for _, ref := range r.find(catalog.Types, name) {
		if r.root(ref.id) == to && r.mayBe(t, cast.From) {
			return true
		}
		if r.isComposite(r.root(ref.id)) && t.form != quoted && slices.Contains(r.withParts(ref.id), to) { // field by field
			return true
		}
	}
	return false
}
