package sql

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

// A reach is the columns that an access has to do with, each true if it is only
// selected and its value replaced. The name "" stands for every column, and so
// does a nil reach: what nobody has traced touches the whole table.
type reach map[string]bool

func (c reach) use(column string) { c[column] = false }

func (c reach) add(column string, masked bool) {
	if was, known := c[column]; !known || was {
		c[column] = masked
	}
}

func (c reach) whole() bool {
	masked, all := c[""]
	return c == nil || all && !masked
}

func (c reach) key() string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("%#v", c)
}

// reachOf returns the reach of the named columns; for nil, of all.
func (r *resolver) reachOf(columns []string) reach {
	if r.context.Columns == nil || columns == nil {
		return nil
	}
	c := reach{}
	for _, column := range columns {
		c.use(column)
	}
	return c
}

// emitReach is emitObject, column by column where a target names one of the relation's.
func (r *resolver) emitReach(verb policy.Verb, id catalog.ID, c reach, implied bool) {
	names := r.view.Names(id)
	if len(names) == 0 {
		r.emit(verb, anything, implied)
	}
	for _, name := range names {
		r.emitColumns(verb, ref{id, name}, c, implied)
	}
}

func (r *resolver) emitColumns(verb policy.Verb, relation ref, c reach, implied bool) {
	_, clash := c[noColumn]
	if c.whole() || clash || !r.watches(relation.name, "") || r.spared(verb, relation.name) {
		r.emit(verb, relation.name, implied)
		return
	}
	columns := slices.Sorted(maps.Keys(c))
	if known, exact := r.view.Columns(relation.id); exact && r.spend(len(known)*len(c)/8) { // a parent lacks its child's own
		columns = slices.DeleteFunc(columns, func(name string) bool {
			return name != "" && !slices.ContainsFunc(known, func(column catalog.Column) bool { return column.Name == name })
		})
	}
	if len(columns) == 0 {
		columns = []string{noColumn}
	}
	for _, column := range columns {
		r.add(effectKey{verb: verb, name: relation.name, column: column, masked: c[column]}, dotted, implied)
	}
}

// narrowed gives an access the columns that go with those it names: a lock has
// none, and a generated column shows those that it is made from.
func (r *resolver) narrowed(id catalog.ID, a access) reach {
	switch {
	case r.context.Columns == nil:
		return nil
	case a.verb == verbLock:
		return reach{}
	case a.verb != verbSelect || len(a.reach) == 0:
		return a.reach
	}
	wider := maps.Clone(a.reach)
	for _, kin := range r.kin(id) {
		attributes := r.view.Layout(kin).Attributes
		r.spend(len(attributes) / 8)
		for _, attribute := range attributes {
			for _, source := range attribute.From {
				if masked, read := a.reach[attribute.Name]; read {
					wider.add(source, masked)
				}
			}
		}
	}
	return wider
}

// kin returns a table, and those that share rows with it.
func (r *resolver) kin(id catalog.ID) []catalog.ID {
	return r.closure(r.closure([]catalog.ID{id}, r.view.Children), r.view.Parents)
}

// beneath returns what an access to a view's columns reaches of a relation that
// the view reads. With rows, that includes what decides which rows there are.
func (r *resolver) beneath(view catalog.ID, outputs reach, relation catalog.ID, rows bool) reach {
	if r.context.Columns == nil {
		return nil
	}
	layout := r.view.Layout(view)
	if _, exact := r.view.Columns(view); !exact || layout.Flows() == nil || !r.spend(len(layout.Flows())) {
		return nil
	}
	below := reach{}
	for _, flow := range layout.Flows() {
		if flow.Relation != relation {
			continue
		}
		masked, needed := false, rows
		if flow.Output != 0 {
			masked, needed = outputs[layout.Numbered(flow.Output).Name]
			masked, needed = masked && !outputs.whole(), needed || outputs.whole()
		}
		if needed {
			below.add(r.view.Layout(relation).Numbered(flow.Number).Name, masked)
		}
	}
	return below
}

type columnKey struct {
	relation catalog.ID
	column   string
}

// hides reports whether a column, or for "" any, may show what a mask hides.
func (r *resolver) hides(relation ref, column string) bool {
	if len(r.context.Columns.masks) == 0 {
		return false
	}
	if relation.id == 0 {
		return r.masksName(relation.name, column)
	}
	key := columnKey{relation.id, column}
	if _, known := r.hiding[key]; !known {
		if r.hiding == nil {
			r.hiding = map[columnKey]bool{}
		}
		r.hiding[key] = false // which ends a cycle of views
		r.hiding[key] = slices.ContainsFunc(r.kin(relation.id), func(id catalog.ID) bool { return r.hidesOwn(id, column) })
	}
	return r.hiding[key]
}

func (r *resolver) hidesOwn(id catalog.ID, column string) bool {
	layout := r.view.Layout(id)
	if column == "" && layout.Attributes != nil {
		return slices.ContainsFunc(layout.Attributes, func(a catalog.Attribute) bool { return r.hides(ref{id: id}, a.Name) })
	}
	attribute := layout.Named(column)
	return slices.ContainsFunc(r.view.Names(id), func(name catalog.Name) bool { return r.masksName(name, column) }) ||
		slices.ContainsFunc(attribute.From, func(source string) bool { return r.hides(ref{id: id}, source) }) ||
		slices.ContainsFunc(layout.Flows(), func(flow catalog.Flow) bool {
			return flow.Output != 0 && flow.Output == attribute.Number &&
				r.hides(ref{id: flow.Relation}, r.view.Layout(flow.Relation).Numbered(flow.Number).Name)
		})
}
