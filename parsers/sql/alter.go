package sql

import (
	"cmp"
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

func (r *resolver) alterTable(n *syntax.Node) {
	tables, only := r.relations(n.Get("relation")), !n.Get("relation").Flag("inh")
	r.alter(tables, only)
	for command := range n.Get("cmds").Each {
		if !r.spend(1) {
			return
		}
		if r.context.Columns != nil && columnCommands[command.Str("subtype")] {
			r.scan(tables)
		}
		definition := command.Get("def")
		switch command.Str("subtype") {
		case "AT_AddColumn":
			r.learnColumns(r.withChildren(tables), r.columnOf(definition), false)
			r.tableElement(tables, definition)
			if slices.ContainsFunc(slices.Collect(definition.Get("constraints").Each), readsRows) {
				r.scan(tables)
			}
		case "AT_AddConstraint", "AT_AddIdentity":
			r.tableElement(tables, definition)
			r.scan(tables)
		case "AT_ValidateConstraint":
			r.scan(tables)
		case "AT_ColumnDefault":
			r.learnUses(tables, catalog.Default, r.defineOn(tables, definition))
		case "AT_AlterColumnType", "AT_SetExpression":
			r.rewriteColumn(tables, command)
		case "AT_DropColumn":
			r.dropColumn(r.withChildren(tables), command)
		case "AT_DropConstraint":
			r.dropConstraint(tables, command)
		case "AT_SetRelOptions", "AT_SetOptions": // whose values only look like types
		case "AT_DropIdentity":
			r.doubt()
		case "AT_ChangeOwner":
			r.act(verbGrant, tables)
		case "AT_AttachPartition":
			r.attach(tables, r.relations(definition.Get("name")), n)
			r.defineOn(tables, definition.Get("bound"))
		case "AT_AddInherit":
			r.attach(r.relations(definition), tables, n)
		case "AT_DetachPartition", "AT_DetachPartitionFinalize":
			r.detach(tables, r.relations(definition.Get("name")))
		case "AT_DropInherit":
			r.detach(r.relations(definition), tables)
		case "AT_GenericOptions", "AT_AlterColumnGenericOptions": // where a foreign table points
			r.emitWord(verbAdmin, "alter_foreign_table")
		default:
			r.defineOn(tables, definition)
		}
	}
	r.alterTyped(tables)
}

// alterTyped carries a change of composite types to the tables made OF them, as CASCADE does.
func (r *resolver) alterTyped(types []ref) {
	for _, composite := range types {
		typed := r.typedTables(composite.id)
		r.alter(typed, false)
		r.learnColumns(r.withChildren(typed), unknownColumns, false)
	}
}

func (r *resolver) typedTables(composite catalog.ID) []ref {
	var tables []ref
	if r.view.Relation(composite).Kind == catalog.Composite {
		for _, d := range r.view.Dependents(composite) {
			if kind := r.view.Relation(d.Object).Kind; !d.Part && (kind == catalog.PlainTable || kind == catalog.PartitionedTable) {
				tables = append(tables, ref{id: d.Object})
			}
		}
	}
	return tables
}

// changeValues deals with a change to a type that changes every stored value of it.
func (r *resolver) changeValues(id catalog.ID) {
	for _, holder := range r.closure([]catalog.ID{id}, r.holders)[1:] {
		if holder.Class() == catalog.Relations {
			r.emitObject(verbAlter, holder, false)
		}
	}
}

func readsRows(constraint *syntax.Node) bool {
	return constraint.Get("raw_expr").Contains("ColumnRef") || constraint.Get("pktable") != nil
}

func (r *resolver) withChildren(tables []ref) []ref { return r.withKin(tables, r.view.Children) }

func (r *resolver) withKin(tables []ref, next func(catalog.ID) []catalog.ID) []ref {
	all := slices.Clone(tables)
	for _, table := range tables {
		for _, kin := range r.closure([]catalog.ID{table.id}, next)[1:] {
			all = append(all, ref{id: kin})
		}
	}
	return all
}

// rewriteColumn deals with a new type or expression. With USING, it is an update of every row.
func (r *resolver) rewriteColumn(tables []ref, command *syntax.Node) {
	definition := command.Get("def")
	r.scan(tables)
	if definition.Kind() != "ColumnDef" || definition.Get("raw_default") != nil {
		for _, table := range tables {
			r.actOnDefined(verbUpdate, table)
		}
	}
	if definition.Kind() == "ColumnDef" {
		r.learnColumns(r.withChildren(tables), r.columnOf(definition), false)
	}
	r.learnUses(tables, "", r.defineOn(tables, definition))
}

// attach lets a parent's name reach the child's rows, and the other way round.
func (r *resolver) attach(parents, children []ref, n *syntax.Node) {
	r.alter(children, true)
	r.link(parents, children)
	if n.Str("objtype") != "OBJECT_INDEX" {
		r.escape(r.withChildren(children))
		r.act(verbSelect, parents)
		r.act(verbInsert, parents)
	}
}

// detach takes rows out of the parent, and out of reach of the rules that name it.
func (r *resolver) detach(parents, children []ref) {
	r.alter(children, true)
	r.alter(parents, true)
	r.escape(r.withKin(parents, r.view.Parents))
}

// escape adds the effects of letting data be reached by another name, which
// rules may treat more kindly: the agent must be free to do anything to it now.
func (r *resolver) escape(objects []ref) {
	for _, object := range objects {
		verbs := []policy.Verb{verbSelect, verbInsert, verbUpdate, verbDelete}
		switch kind := r.view.Relation(object.id).Kind; {
		case object.id.Class() == catalog.Functions:
			verbs = []policy.Verb{verbCall}
		case object.id.Class() == catalog.Types, kind == catalog.Index, kind == catalog.Composite:
			verbs = nil
		case object.name.Name == "" && object.id == 0: // a whole schema
			verbs = append(verbs, verbCall)
		}
		for _, verb := range verbs {
			r.actOn(verb, object, false)
		}
		// These are there for denies and holds: alter is as much as they are.
		for _, verb := range []policy.Verb{verbTruncate, verbDrop, verbLock, verbGrant} {
			if len(verbs) > 1 || verb == verbDrop {
				r.actOn(verb, object, true)
			}
		}
	}
}

// rename deals with RENAME and SET SCHEMA.
func (r *resolver) rename(n *syntax.Node) {
	objectType, object := n.Str("renameType")+n.Str("objectType"), n.Get("object")
	switch {
	case objectType == "OBJECT_SCHEMA":
		r.renameSchema(n.Str("subname"), n.Str("newname"))
		return
	case object == nil:
		object = n.Get("relation")
	}
	if objectType == "OBJECT_DOMCONSTRAINT" {
		r.changeObject(n, "OBJECT_DOMAIN", object, verbAlter)
		return
	}
	refs, part := r.objects(objectType, object)
	if refs == nil {
		r.admin(n, "rename_"+objectKind(objectType))
		r.renameOperator(n)
		return
	}
	r.alter(refs, false)
	if part {
		if objectType == "OBJECT_COLUMN" || objectType == "OBJECT_ATTRIBUTE" {
			r.scan(refs) // so that a rule on the column is not shaken off
			r.learnColumns(r.withChildren(refs), nil, false)
			r.alterTyped(refs)
		}
		r.doubt() // a constraint's index is renamed with it
		return
	}
	r.escape(refs)
	r.doubt()
	for _, old := range refs {
		name := catalog.Name{Schema: cmp.Or(n.Str("newschema"), old.name.Schema), Name: cmp.Or(n.Str("newname"), old.name.Name)}
		r.emit(verbCreate, name, false)
		r.learnName(old.id, name)
	}
}

// learnName gives an object another name, and likewise a table's row type.
func (r *resolver) learnName(id catalog.ID, name catalog.Name) {
	for _, id := range []catalog.ID{id, r.view.Relation(id).RowType, r.view.Type(id).Relation} {
		if id != 0 {
			r.learn(catalog.Naming{ID: id, Name: name, State: catalog.Doubtful})
		}
	}
}

func (r *resolver) renameOperator(n *syntax.Node) {
	if n.Str("objectType") == "OBJECT_OPERATOR" {
		for _, old := range r.find(catalog.Operators, nameOf(n.Get("object").Get("objname"))) {
			r.learnName(old.id, catalog.Name{Schema: n.Str("newschema"), Name: old.name.Name})
		}
	}
}

func (r *resolver) renameSchema(from, to string) {
	schema := []ref{{name: catalog.Name{Schema: from}}}
	r.act(verbAlter, schema)
	r.escape(schema)
	r.emit(verbCreate, catalog.Name{Schema: to}, false)
	r.learnSchema(to, false)
	var moved []catalog.Entry
	for _, member := range r.view.Members(from) {
		moved = append(moved, catalog.Naming{ID: member.ID, Name: catalog.Name{Schema: to, Name: member.Name.Name}, State: catalog.Doubtful})
	}
	r.learn(moved...)
	r.doubt()
	r.change().usageChanged = true
}
