package sql

import (
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

func (r *resolver) dropStmt(n *syntax.Node) {
	objectType := n.Str("removeType")
	for object := range n.Get("objects").Each {
		refs, part := r.objects(objectType, object)
		switch {
		case refs == nil:
			r.admin(n, "drop_"+objectKind(objectType))
			return
		case part:
			r.alter(refs, false)
		case objectType == "OBJECT_SCHEMA":
			r.dropSchema(object.Text(), cascades(n))
		default:
			for _, ref := range refs {
				r.actOn(verbDrop, ref, false)
				if ref.id == 0 && objectType == "OBJECT_TABLE" {
					r.actOn(verbDelete, ref, false)
				} else if ref.id != 0 {
					r.drop(ref.id, access{cascade: cascades(n)})
				}
			}
		}
	}
	r.doubt()
}

func (r *resolver) dropSchema(schema string, cascade bool) {
	r.emit(verbDrop, catalog.Name{Schema: schema}, false)
	r.change().usageChanged = true
	if cascade {
		r.emit(verbDelete, catalog.Name{Schema: schema}, false)
		for _, member := range r.view.Members(schema) {
			r.dropDependents(member.ID, "")
			r.dropKin(member.ID, true)
		}
	}
}

// drop adds the effects of an object going, with all that goes with it.
func (r *resolver) drop(id catalog.ID, a access) {
	if a.verb = verbDrop; !r.firstTime(id, a) {
		return
	}
	r.emitObject(verbDrop, id, a.implied)
	switch relation := r.view.Relation(id); {
	case relation.Table != 0:
		r.emitObject(verbAlter, relation.Table, false)
	case relation.Kind == catalog.PlainTable || relation.Kind == catalog.PartitionedTable:
		r.emitObject(verbDelete, id, a.implied)
		r.dropKin(id, a.cascade)
		r.dropSequences(id, "", a.cascade)
	}
	if a.cascade {
		r.dropDependents(id, "")
		r.dropDependents(r.view.Type(id).Relation, "")
		r.dropDependents(r.view.Relation(id).RowType, "")
	}
}

// dropKin takes a table's rows out of its parents, and drops its partitions.
func (r *resolver) dropKin(id catalog.ID, cascade bool) {
	for _, parent := range r.closure([]catalog.ID{id}, r.view.Parents)[1:] {
		r.emitObject(verbDelete, parent, true)
		r.emitObject(verbDrop, parent, true)
	}
	if partitioned := r.view.Relation(id).Kind == catalog.PartitionedTable; partitioned || cascade {
		for _, child := range r.view.Children(id) {
			r.drop(child, access{implied: partitioned, cascade: cascade})
		}
	}
}

// dropDependents follows CASCADE from an object, or from one of its columns.
func (r *resolver) dropDependents(id catalog.ID, column string) {
	if id == 0 || !r.firstTime(id, access{verb: verbDrop, columns: []string{column}, indirect: true}) {
		return
	}
	_, exact := r.view.Columns(id)
	for _, d := range r.view.Dependents(id) {
		if r.spend(1) && d.Object != id && (column == "" || d.Column == "" || d.Column == column || !exact) {
			r.dropDependent(d)
		}
	}
}

func (r *resolver) dropDependent(d catalog.Dependency) {
	switch {
	case d.Object == 0:
		r.emitWord(verbAdmin, "drop_cascade")
	case d.Part && r.view.Relation(d.Object).Kind != catalog.PlainView || d.Part && d.Loses == "":
		r.emitObject(verbAlter, d.Object, false)
		if d.Loses != "" {
			r.emitColumn(verbDrop, d.Object, d.Loses, false)
			r.dropDependents(d.Object, d.Loses)
			r.reshaped = append(r.reshaped, catalog.Reshaped{ID: d.Object})
		}
	default:
		r.drop(d.Object, access{cascade: true})
	}
}

func (r *resolver) dropColumn(tables []ref, command *syntax.Node) {
	for _, table := range tables {
		if table.name == anything { // a child
			r.emitColumn(verbDrop, table.id, command.Str("name"), true)
		} else {
			r.add(effectKey{verb: verbDrop, name: table.name, column: command.Str("name")}, dotted, false)
		}
		r.dropSequences(table.id, command.Str("name"), cascades(command))
		r.changeValues(table.id)
		if cascades(command) {
			r.dropDependents(table.id, command.Str("name"))
		}
	}
	r.learnColumns(tables, nil, false)
	r.doubt()
}

// dropConstraint with CASCADE takes the foreign keys and views that rely on it.
func (r *resolver) dropConstraint(tables []ref, command *syntax.Node) {
	for _, table := range tables {
		if cascades(command) {
			r.dropDependents(table.id, "")
		}
	}
	r.doubt()
}
