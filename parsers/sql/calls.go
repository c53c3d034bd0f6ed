package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// anyCount is a number of arguments that every routine accepts.
const anyCount = -1

type callKey struct {
	class catalog.Class
	name  catalog.Name
	args  int
}

// candidates are the overloads that a call may reach, whatever its types.
type candidates struct {
	routines []*catalog.Routine
	inert    bool // there are some, and no choice among them has any effect
}

// A site is a place where a function or operator is called.
type site struct {
	key   callKey
	args  []*syntax.Node // nil where the value may be of any type in play
	types []valueType    // in place of args
	call  *syntax.Node

	overArray  bool // the operator takes each element of its right side
	maybeField bool // it is no call at all if nothing fits

	circumstances
	candidates *candidates
}

func (r *resolver) lookUp(key callKey) *candidates {
	if known := r.known.candidates[key]; known != nil {
		return known
	}
	refs := r.find(key.class, key.name)
	found := &candidates{inert: len(refs) > 0 && !r.typesMatter()}
	r.known.candidates[callKey{key.class, detached(key.name), key.args}] = found
	if !slices.ContainsFunc(refs, func(ref ref) bool { return !ref.id.Builtin() }) && found.inert && key.class == catalog.Operators {
		return found // which saves going through the dozens of overloads of =
	}
	found.routines = r.accepting(refs, key.args)
	found.inert = found.inert && len(found.routines) > 0 && !slices.ContainsFunc(found.routines, func(routine *catalog.Routine) bool {
		return !routine.Builtin() || r.conductOf(routine.ID) != harmless
	})
	return found
}

func (r *resolver) accepting(refs []ref, args int) []*catalog.Routine {
	var routines []*catalog.Routine
	for _, ref := range refs {
		if routine := r.view.Routine(ref.id); args == anyCount || routine.Accepts(args) {
			routines = append(routines, routine)
		}
	}
	return routines
}

func (r *resolver) operator(name catalog.Name, left, right *syntax.Node) {
	r.call(site{key: callKey{catalog.Operators, name, 2}, args: []*syntax.Node{left, right}})
}

// compare is operator for the places where rows are compared field by field.
// Against a subquery, right is nil.
func (r *resolver) compare(name catalog.Name, left, right *syntax.Node) {
	if !r.isPlainRow(left) || right != nil && !r.isPlainRow(right) {
		r.operator(name, left, right)
		return
	}
	for i := range left.Get("args").Len() {
		r.operator(name, left.Get("args").Item(i), right.Get("args").Item(i))
	}
}

func (r *resolver) isPlainRow(n *syntax.Node) bool {
	if n.Kind() != "RowExpr" || !r.spend(n.Get("args").Len()) {
		return false
	}
	for field := range n.Get("args").Each {
		if field.Get("fields").Item(-1).Kind() == "A_Star" || field.Kind() == "A_Indirection" {
			return false
		}
	}
	return true
}

func (r *resolver) funcCall(n *syntax.Node) {
	s := site{key: callKey{class: catalog.Functions, name: nameOf(n.Get("funcname"))}, call: n}
	s.args = slices.Collect(n.Get("args").Each)
	if n.Flag("agg_within_group") {
		s.args = append(s.args, make([]*syntax.Node, n.Get("agg_order").Len())...)
	}
	if s.key.args = len(s.args); n.Field == "funccall" { // CALL also lists the output arguments
		s.key.args, s.args = anyCount, nil
	}
	name := s.key.name.Name
	r.query.serializes = r.query.serializes || strings.Contains(name, "json")
	r.query.makesArrays = r.query.makesArrays || strings.Contains(name, "array")
	r.call(s)
}

// call notes a site, to be settled when the statement's types are known.
func (r *resolver) call(s site) {
	s.circumstances, s.candidates = r.circumstances, r.lookUp(s.key)
	isCast := false
	if s.key.class == catalog.Functions && s.key.args == 1 { // int4(x) and x.int4 are casts
		if isCast = len(r.find(catalog.Types, s.key.name)) > 0; isCast {
			r.functionStyleCast(s)
		}
	}
	switch {
	case s.candidates.inert:
	case len(s.candidates.routines) > 0:
		r.query.sites = append(r.query.sites, s)
	case !isCast && !s.maybeField:
		r.later(func() { r.unknownRoutine(s) })
	}
}

func (r *resolver) functionStyleCast(s site) {
	for _, ref := range r.find(catalog.Types, s.key.name) {
		if r.view.Type(ref.id).Kind != catalog.Composite { // the server leaves those out
			r.useType(ref.id)
			r.query.casts = append(r.query.casts, castSite{to: ref.name})
		}
	}
}

// unknownRoutine judges a call that fits nothing in the catalog.
func (r *resolver) unknownRoutine(s site) {
	if arg := s.call.Get("args").Item(0); s.key.args == 1 && s.key.name.Schema == "" && arg.Kind() == "ColumnRef" {
		if r.isColumn(arg.Get("fields").Item(-1).Text(), s.key.name.Name) { // total(o) is o.total
			r.query.columns[s.key.name.Name] = true
			return
		}
	}
	r.plan.Missing = r.plan.Missing || s.key.name.Name != "unnest" // which in FROM takes any number of arrays
	for _, ref := range r.resolve(s.key.class, s.key.name) {
		if ref.id == 0 {
			r.emit(verbCall, ref.name, false)
		} else {
			r.invoke(ref.id, nil)
		}
	}
}

var systemColumns = []string{"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}

// isColumn reports whether everything that the qualifier may mean has the column.
func (r *resolver) isColumn(qualifier, name string) bool {
	sources := r.query.sources[qualifier]
	r.spend(len(sources))
	for _, s := range sources {
		if !r.spend(len(s.outputs)) {
			return false
		}
		if slices.Contains(s.outputs, name) {
			continue
		}
		if len(s.relations) == 0 || s.renamed {
			return false
		}
		for _, id := range s.relations {
			if r.columnType(id, name) == 0 && (r.view.Relation(id).Kind == catalog.PlainView || !slices.Contains(systemColumns, name)) {
				return false
			}
		}
	}
	return len(sources) > 0 && !r.query.unnamed
}

// attribute deals with t.f, which is f(t) unless t has a column f.
func (r *resolver) attribute(qualifier, name string) {
	if r.isColumn(qualifier, name) {
		return
	}
	q, sources := r.query, r.query.sources[qualifier]
	arg := valueType{form: someRow}
	if len(sources) == 0 || q.unnamed || slices.ContainsFunc(sources, func(s source) bool { return s.scalar }) {
		arg = valueType{}
	}
	key := callKey{catalog.Functions, catalog.Name{Name: name}, 1}
	if len(r.lookUp(key).routines) > 0 {
		q.stars[qualifier] = true
	} else if !q.derived && len(sources) == 1 {
		r.plan.Missing = true
	}
	q.serializes = q.serializes || strings.Contains(name, "json")
	r.call(site{key: key, types: []valueType{arg}, maybeField: true})
}

// settleSites invokes every overload that the arguments' types allow. Each may
// bring types into play that let another be chosen, hence the rounds.
func (r *resolver) settleSites() {
	type sameOperator struct {
		candidates *candidates
		types      [2]valueType
		circumstances
	}
	seen := map[sameOperator]bool{}
	var sites []site
	for _, s := range r.query.sites {
		for _, arg := range s.args {
			s.types = append(s.types, r.typeOf(arg))
		}
		if s.overArray && s.types[1].form == exactly {
			if array := r.view.Type(s.types[1].id); array.Kind == catalog.Array {
				s.types[1].id = array.Inner
			} else {
				s.types[1] = valueType{}
			}
		}
		if s.key.class == catalog.Operators && len(s.types) == 2 {
			key := sameOperator{s.candidates, [2]valueType(s.types), s.circumstances}
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		sites = append(sites, s)
	}
	r.query.sites = sites
	for inPlay := -1; inPlay < len(r.query.inPlay); {
		inPlay = len(r.query.inPlay)
		for _, s := range sites {
			r.circumstances = s.circumstances
			for _, routine := range r.overloads(s) {
				if !routine.Builtin() {
					r.putInPlay(routine.Results...)
					r.putInPlay(routine.Args...)
				}
			}
		}
	}
	for _, s := range sites {
		r.circumstances = s.circumstances
		for _, routine := range r.overloads(s) {
			r.invoke(routine.ID, s.call)
			r.query.populates = r.query.populates || r.populates(routine.ID)
			for _, arg := range routine.Args {
				r.checkDomains(arg)
			}
		}
	}
}

// overloads returns the candidates that the server might choose.
func (r *resolver) overloads(s site) []*catalog.Routine {
	all := s.candidates.routines
	if !r.spend(len(all) * (1 + len(s.types))) {
		return nil
	}
	if exact := r.exactBuiltin(s); exact != nil {
		return []*catalog.Routine{exact}
	}
	var fitting []*catalog.Routine
	byName := s.key.args == anyCount || s.call.Get("args").Item(-1).Kind() == "NamedArgExpr"
	for _, routine := range all {
		if r.fits(routine, s.types) && (byName || !r.hidden(routine, all)) {
			fitting = append(fitting, routine)
		}
	}
	if len(fitting) == 0 && !s.maybeField {
		return all
	}
	if best := r.bestMatch(s, fitting); best != nil && !byName {
		return []*catalog.Routine{best}
	}
	return fitting
}

// exactBuiltin returns the built-in routine whose arguments match exactly,
// which the server prefers to any other.
func (r *resolver) exactBuiltin(s site) *catalog.Routine {
	if s.key.args == anyCount || !r.systemFirst() || s.call.Flag("func_variadic") {
		return nil
	}
	types := make([]catalog.ID, len(s.types))
	for i, t := range s.types {
		if t.form == quoted {
			// A bare string takes the type of an operator's other side, or else text.
			t = valueType{exactly, textType}
			if s.key.class == catalog.Operators && len(types) == 2 && s.types[1-i].form != quoted {
				t = s.types[1-i]
			}
		}
		if types[i] = t.id; t.form != exactly {
			return nil
		}
	}
	for _, routine := range s.candidates.routines {
		if routine.Builtin() && !routine.AnyArgs && !routine.Variadic && slices.Equal(routine.Args, types) {
			return routine
		}
	}
	return nil
}

// hidden reports whether a built-in routine takes the same arguments.
func (r *resolver) hidden(routine *catalog.Routine, all []*catalog.Routine) bool {
	fixed := func(r *catalog.Routine) bool { return !r.AnyArgs && !r.Variadic && r.Defaults == 0 }
	return !routine.Builtin() && fixed(routine) && r.systemFirst() &&
		slices.ContainsFunc(all, func(other *catalog.Routine) bool {
			return other.Builtin() && fixed(other) && slices.Equal(other.Args, routine.Args)
		})
}

func (r *resolver) fits(routine *catalog.Routine, types []valueType) bool {
	for i, t := range types {
		if !routine.AnyArgs && !r.coercible(t, routine.Args[min(i, len(routine.Args)-1)]) {
			return false
		}
	}
	return true
}
