package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// checkDomains adds the effects of the checks that making such a value runs.
func (r *resolver) checkDomains(id catalog.ID) { r.runDomains(id, catalog.Check) }

// adoptTypes charges a new column with what its type runs for each row.
func (r *resolver) adoptTypes(id catalog.ID) {
	r.checkDomains(id)
	r.runDomains(id, catalog.Default)
}

func (r *resolver) runDomains(id catalog.ID, event policy.Verb) {
	if id == 0 || id.Builtin() || len(r.view.CheckedDomains()) == 0 || !r.firstTime(id, access{verb: event}) {
		return
	}
	for _, part := range r.withParts(id) {
		for _, definition := range r.view.Definitions(part) {
			if definition.Event == event {
				r.apply(definition.Uses(), false)
			}
		}
	}
}

// checkConstants adds only the checks of the values that a query makes.
func (r *resolver) checkConstants(query *syntax.Node) {
	if len(r.view.CheckedDomains()) == 0 {
		return
	}
	trial := newResolver(Context{Catalog: r.context.Catalog, Scope: r.scope})
	trial.planning = true
	trial.analyze(query, func() { trial.walk(query, nil) })
	r.spend(trial.steps)
	var types []catalog.ID
	for done := range trial.expanded {
		if done.verb == catalog.Check {
			types = append(types, done.id)
		}
	}
	if slices.Sort(types); trial.plan.Problem != nil { // it stopped short
		types = r.view.CheckedDomains()
	}
	for _, id := range types {
		r.checkDomains(id)
	}
}

// populates reports whether a function or operator makes a row from JSON or hstore.
func (r *resolver) populates(id catalog.ID) bool {
	if function := r.view.Routine(id).Function; function != 0 {
		id = function
	}
	return slices.ContainsFunc(r.view.Names(id), func(name catalog.Name) bool { return strings.Contains(name.Name, "populate_record") })
}

// mix notes values that the server brings to one type.
func (r *resolver) mix(values []*syntax.Node) {
	if r.query.mixes = true; len(r.view.CheckedDomains()) > 0 {
		r.query.mixed = append(r.query.mixed, values)
	}
}

// mixRows is mix for VALUES, UNION and the like.
func (r *resolver) mixRows(n *syntax.Node) {
	if rows := n.Get("valuesLists"); rows.Len() > 1 {
		r.mix([]*syntax.Node{nil})
		for i := 0; i < rows.Item(0).Len() && len(r.view.CheckedDomains()) > 0 && r.spend(rows.Len()); i++ {
			column := make([]*syntax.Node, rows.Len())
			for row := range column {
				column[row] = rows.Item(row).Item(i)
			}
			r.mix(column)
		}
	}
	if n.Get("larg") != nil {
		values := []*syntax.Node{nil}
		for _, side := range []*syntax.Node{n.Get("larg"), n.Get("rarg")} {
			for target := range side.Get("targetList").Each {
				values = append(values, target.Get("val"))
			}
		}
		r.mix(values)
	}
}

// settleDomains finds values that are made for a type that holds a domain
// without the statement naming it, as in array_append(emails, 'x').
func (r *resolver) settleDomains() {
	if len(r.view.CheckedDomains()) == 0 {
		return
	}
	q, unsure := r.query, false
	// A constant or parameter takes the type of the value beside it.
	beside := func(types []valueType) {
		open := slices.ContainsFunc(types, func(t valueType) bool { return t.form == quoted || t.form == adaptable })
		for _, t := range types {
			if open && t.form == exactly && r.isContainer(t.id) {
				r.checkDomains(t.id)
			}
			unsure = unsure || open && t.form == anyInPlay
		}
	}
	for _, s := range q.sites {
		beside(s.types)
	}
	for _, values := range q.mixed {
		beside(r.typesOf(slices.DeleteFunc(values, (*syntax.Node).IsNull)))
	}
	if r.planning { // no rule on the write is asked, yet its constants are read
		for _, id := range r.assignedTypes() {
			if r.isContainer(id) {
				r.checkDomains(id)
			}
		}
	}
	for _, id := range q.held {
		if unsure && (q.makesArrays || r.isContainer(id)) {
			r.checkDomains(id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(q.inPlay)) {
		if q.makesTable {
			r.adoptTypes(id)
		} else if q.populates {
			r.checkDomains(id)
		}
	}
}

// isContainer reports whether a type is more than a domain over a plain type,
// beside which a constant is only of that plain type.
func (r *resolver) isContainer(id catalog.ID) bool {
	t := r.view.Type(id)
	for t.Kind == catalog.Domain {
		t = r.view.Type(t.Inner)
	}
	return t.Inner != 0 || t.Relation != 0
}
