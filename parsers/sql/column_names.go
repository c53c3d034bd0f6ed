package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// A mention is one place where a statement names a relation, with what it reads there.
type mention struct {
	refs  []ref
	reach reach
}

// A field is a column of something in a FROM list, or of a query's result.
type field struct {
	name string // empty if not known
	sql  string // refers to it at its own level; empty if nothing does

	// cells are the relations' columns that using it would read, beyond those
	// that are already counted.
	cells []cell
	raw   bool // it is a relation's own column, with the real value
}

type cell struct {
	*mention
	column string
}

func (f field) use() {
	for _, c := range f.cells {
		c.reach.use(c.column)
	}
}

// A rowset is something in a FROM list, or a query's result.
type rowset struct {
	name   string
	fields []field    // those that it surely has
	open   []*mention // relations whose columns are not known
	vague  bool       // it may have other fields, or these in another order
	table  bool       // it has the system columns
	sides  []*rowset  // of a join whose fields are just theirs
}

func (s *rowset) useAll() {
	for _, f := range s.fields {
		f.use()
	}
	for _, m := range s.open {
		m.reach.use("")
	}
}

// A level is what names mean in one part of a query. It has to be exact: a name
// that is wrongly found here is not looked for further out.
type level struct {
	outer *level
	ctes  map[string]*rowset
	tops  []*rowset // whose fields need no qualifier
	named []*rowset // those that a qualifier may mean
}

func (l *level) with(other level) *level {
	return &level{outer: l.outer, tops: slices.Concat(l.tops, other.tops), named: slices.Concat(l.named, other.named)}
}

// fieldsNamed returns the fields that may have the name, and whether one surely does.
func (t *tracer) fieldsNamed(s *rowset, name string) (found []field, sure bool) {
	t.spend(1 + len(s.fields)/8 + len(s.open))
	if t.view.Transcoded() && dependsOnEncoding(name) {
		s.useAll()
	}
	for _, f := range s.fields {
		if f.name == name {
			found, sure = append(found, f), true
		}
	}
	for _, m := range s.open {
		found = append(found, field{name: name, cells: []cell{{m, name}}, raw: true})
	}
	return found, sure
}

// qualified returns what the qualifier of a reference may mean.
func (t *tracer) qualified(parts *syntax.Node, in *level) (found []*rowset) {
	name := parts.Item(-2).Text()
	unsure := t.view.Transcoded() && dependsOnEncoding(name)
	// With a schema it skips an alias of the same name, so the search goes on.
	for ; in != nil && (found == nil || parts.Len() > 2) && t.spend(1+len(in.named)); in = in.outer {
		for _, s := range in.named {
			if unsure || t.view.Transcoded() && dependsOnEncoding(s.name) {
				s.useAll()
			} else if s.name == name {
				found = append(found, s)
			}
		}
	}
	return found
}

// lookUpColumn returns the fields that a reference may mean. Where it may mean
// a whole row, all of that is used.
func (t *tracer) lookUpColumn(n *syntax.Node, in *level) (found []field) {
	parts := n.Get("fields")
	name := parts.Item(-1).Text()
	if parts.Item(-1).Kind() == "A_Star" {
		for _, s := range t.starred(parts, in) {
			s.useAll()
		}
		return nil
	}
	if parts.Len() > 1 {
		for _, s := range t.qualified(parts, in) {
			fields, sure := t.fieldsNamed(s, name)
			if found = append(found, fields...); t.mayTakeRow(s, name, sure) {
				s.useAll()
			}
		}
		return found
	}
	for l, sure := in, false; l != nil; l = l.outer {
		for _, s := range l.tops {
			fields, has := t.fieldsNamed(s, name)
			found, sure = append(found, fields...), sure || has
		}
		if sure && !t.shifting() || !t.spend(1+len(l.named)) {
			return found
		}
	}
	for ; in != nil; in = in.outer {
		for _, s := range in.named {
			if s.name == name || t.view.Transcoded() && (dependsOnEncoding(name) || dependsOnEncoding(s.name)) {
				s.useAll()
			}
		}
	}
	return found
}

func (t *tracer) shifting() bool { return t.context.Columns.shifting }

// mayTakeRow reports whether s.name may be name(s), as it is where s has no such field.
func (t *tracer) mayTakeRow(s *rowset, name string, isField bool) bool {
	if isField || s.open != nil {
		return (!isField || t.shifting()) && t.takesRow(name)
	}
	return !s.table || !slices.Contains(systemColumns, name)
}

// takesRow reports whether a function of that name might accept a whole row.
func (t *tracer) takesRow(name string) bool {
	function := catalog.Name{Name: name}
	return slices.ContainsFunc(t.accepting(t.find(catalog.Functions, function), 1), func(routine *catalog.Routine) bool {
		if routine.AnyArgs { // a built-in one that is named for a type is a cast, and takes no row
			return !routine.Builtin() || len(t.find(catalog.Types, function)) == 0
		}
		return !routine.Builtin() || t.view.Type(routine.Args[0]).Kind == catalog.Pseudo
	})
}

func (t *tracer) starred(parts *syntax.Node, in *level) []*rowset {
	if parts.Len() == 1 {
		return in.tops
	}
	return t.qualified(parts, in)
}
