package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// Types are inferred only as far as is easy: for constants, casts, columns
// and calls that leave no choice.
// Any other value is of a built-in type or of one that is in play, meaning that
// something in the statement can produce it. That keeps a user's overload of =
// or lower, or a cast, from being charged to statements that cannot reach it.

var (
	boolType    = catalog.Types.ID(16)
	int8Type    = catalog.Types.ID(20)
	int4Type    = catalog.Types.ID(23)
	textType    = catalog.Types.ID(25)
	jsonType    = catalog.Types.ID(114)
	xmlType     = catalog.Types.ID(142)
	numericType = catalog.Types.ID(1700)
	jsonbType   = catalog.Types.ID(3802)
)

// A valueType is what is known of a value's type. The zero one is any in play.
type valueType struct {
	form typeForm
	id   catalog.ID
}

type typeForm uint8

const (
	anyInPlay typeForm = iota
	exactly
	quoted    // a bare string, which becomes whatever is wanted
	adaptable // a parameter or ROW(), which may do the same
	someRow
)

// typing is the part of a [query] that concerns types.
type typing struct {
	sites []site
	casts []castSite

	mixes      bool // values are brought to a common type, as by CASE or UNION
	serializes bool // values are turned into JSON or XML
	assignsAny bool // values are assigned to types that are not tracked
	populates  bool // rows are made from JSON or hstore

	makesArrays bool
	makesTable  bool // the result's columns become a table's

	mixed [][]*syntax.Node // lists of values that get one type; nil for a value of any
	held  []catalog.ID     // the types of the columns and rows that are mentioned

	inferred    map[*syntax.Node]valueType
	inPlay      map[catalog.ID]bool
	allInPlay   bool // some relation's columns are not known
	columnTypes map[catalog.Name]valueType
}

// A castSite is an explicit cast.
type castSite struct {
	value *syntax.Node
	to    catalog.Name
}

// typesMatter reports whether converting a value can run a user's code.
func (r *resolver) typesMatter() bool {
	return len(r.view.UserCasts()) > 0 || len(r.view.CheckedDomains()) > 0
}

// namedType deals with a type that the statement names.
func (r *resolver) namedType(name catalog.Name) {
	refs := r.find(catalog.Types, name)
	r.plan.Missing = r.plan.Missing || len(refs) == 0 && serialTypes[name.Name] == ""
	for _, ref := range refs {
		r.useType(ref.id)
	}
}

var serialTypes = map[string]string{
	"smallserial": "int2", "serial2": "int2", "serial": "int4", "serial4": "int4", "bigserial": "int8", "serial8": "int8",
}

// useType deals with making a value of a type.
func (r *resolver) useType(id catalog.ID) {
	if !id.Builtin() {
		r.remember(catalog.Use{Verb: catalog.Check, Object: id})
		r.putInPlay(id)
		r.checkDomains(id)
		if r.defining && r.query.assignsAny { // it may be a new column's
			r.adoptTypes(id)
		}
	}
}

// parameters deals with the types that a prepared statement declares.
func (r *resolver) parameters() {
	if r.prepared == nil {
		return
	}
	r.walk(r.prepared.paramTypes, nil)
	for _, oid := range r.prepared.ParamOIDs {
		if id := catalog.Types.ID(oid); isUserType(oid) {
			r.plan.Missing = r.plan.Missing || len(r.view.Names(id)) == 0
			r.useType(id)
		}
	}
}

// parts returns the types that a type is directly made of.
func (r *resolver) parts(id catalog.ID) []catalog.ID {
	t := r.view.Type(id)
	columns, _ := r.view.Columns(t.Relation)
	var parts []catalog.ID
	if t.Inner != 0 {
		parts = append(parts, t.Inner)
	}
	for _, column := range columns {
		parts = append(parts, column.Type)
	}
	r.spend(len(parts))
	return parts
}

func (r *resolver) withParts(ids ...catalog.ID) []catalog.ID { return r.closure(ids, r.parts) }

// root strips arrays, domains and multiranges, which convert as what they hold.
func (r *resolver) root(id catalog.ID) catalog.ID {
	for {
		t := r.view.Type(id)
		if t.Inner == 0 || t.Kind != catalog.Array && t.Kind != catalog.Domain && t.Kind != catalog.Multirange {
			return id
		}
		id = t.Inner
	}
}

func (r *resolver) isComposite(id catalog.ID) bool { return r.view.Type(id).Kind == catalog.Composite }

// supertypes returns what a table's row converts to: its ancestors' rows, and
// the type that it was made OF.
func (r *resolver) supertypes(id catalog.ID) []catalog.ID {
	table := r.view.Type(id).Relation
	if table == 0 {
		return nil
	}
	var types []catalog.ID
	for _, ancestor := range r.closure([]catalog.ID{table}, r.view.Parents) {
		types = append(types, r.view.Relation(ancestor).RowType)
	}
	for _, used := range r.view.Dependencies(table) {
		if composite := r.view.Relation(used); composite.Kind == catalog.Composite {
			types = append(types, composite.RowType)
		}
	}
	return types
}

func (r *resolver) putInPlay(ids ...catalog.ID) {
	q := r.query
	for _, id := range ids {
		if id == 0 || id.Builtin() || q.inPlay[id] {
			continue
		}
		if q.inPlay == nil {
			q.inPlay = map[catalog.ID]bool{}
		}
		q.inPlay[id] = true
		r.putInPlay(r.supertypes(id)...)
		r.putInPlay(r.parts(id)...)
	}
}

func (r *resolver) isInPlay(id catalog.ID) bool {
	q, root := r.query, r.root(id)
	return root.Builtin() || q.allInPlay || q.inPlay[root]
}

// columnType returns 0 unless the relation surely has the column.
func (r *resolver) columnType(relation catalog.ID, name string) catalog.ID {
	columns, exact := r.view.Columns(relation)
	r.spend(len(columns) / 8)
	if i := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.Name == name }); exact && i >= 0 {
		return columns[i].Type
	}
	return 0
}

// survey puts in play the types of the columns that the statement mentions.
func (r *resolver) survey() {
	q := r.query
	q.columnTypes = map[catalog.Name]valueType{}
	note := func(key catalog.Name, id catalog.ID) {
		t := valueType{exactly, id}
		if earlier, ok := q.columnTypes[key]; ok && earlier != t {
			t = valueType{}
		}
		q.columnTypes[key] = t
	}
	for name, sources := range q.sources {
		for _, s := range sources {
			for _, id := range s.relations {
				columns, exact := r.view.Columns(id)
				q.derived = q.derived || !exact
				q.allInPlay = q.allInPlay || len(columns) == 0 && !id.Builtin()
				if r.spend(len(columns)); q.usesWhole(name, s) || q.makesTable && len(q.stars) > 0 {
					r.putInPlay(r.view.Relation(id).RowType)
				}
				if q.columns[name] || q.stars[name] {
					q.held = append(q.held, r.view.Relation(id).RowType)
				}
				for _, column := range columns {
					q.allInPlay = q.allInPlay || column.Type == 0
					if q.columns[column.Name] || q.derived && q.usesWhole(name, s) {
						q.held = append(q.held, column.Type)
					}
					if q.columns[column.Name] || !exact {
						r.putInPlay(column.Type)
						note(catalog.Name{Name: column.Name}, column.Type)
						note(catalog.Name{Schema: name, Name: column.Name}, column.Type)
					}
				}
			}
		}
	}
}

// mayBe reports whether a value may be of a type, give or take arrays and domains.
func (r *resolver) mayBe(t valueType, id catalog.ID) bool {
	root := r.root(id)
	switch t.form {
	case exactly:
		own := r.root(t.id)
		return own == root || slices.Contains(r.supertypes(own), root)
	case someRow:
		return r.isComposite(root)
	case quoted:
		return false
	}
	return r.isInPlay(id)
}

// coercible reports whether the server might pass a value for a parameter.
func (r *resolver) coercible(t valueType, parameter catalog.ID) bool {
	root := r.root(parameter)
	if t.form == quoted || t.form == adaptable || r.view.Type(root).Kind == catalog.Pseudo || r.mayBe(t, parameter) {
		return true
	}
	converts := func(c catalog.Cast) bool { return c.Context == catalog.Implicit && r.mayBe(t, c.From) }
	return slices.ContainsFunc(r.view.CastsTo(root), converts) || slices.ContainsFunc(r.view.CastsTo(parameter), converts)
}
