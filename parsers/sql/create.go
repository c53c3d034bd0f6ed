package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// create adds the effect of making an object, and names it in the overlay. If it
// may exist already, what is there now is returned too.
func (r *resolver) create(class catalog.Class, name catalog.Name, mayExist bool) (made ref, existing []ref) {
	homes, sure := r.homes(name)
	state := catalog.Created
	if !sure {
		state = catalog.Doubtful
	} else if mayExist {
		state = catalog.Ensured
	}
	id := r.scope.overlay.NextID(class)
	var entries []catalog.Entry
	for _, home := range homes {
		r.emit(verbCreate, home, false)
		if mayExist {
			existing = append(existing, r.find(class, home)...)
		}
		entries = append(entries, catalog.Naming{ID: id, Name: home, State: state, Epoch: r.scope.epoch})
	}
	r.learn(entries...)
	return ref{id, homes[0]}, existing
}

func (r *resolver) createRelation(rangeVar *syntax.Node, kind byte, mayExist bool) (made ref, existing []ref) {
	name := relationName(rangeVar)
	if rangeVar.Str("relpersistence") == "t" && name.Schema == "" {
		name.Schema = tempSchema
	}
	made, existing = r.create(catalog.Relations, name, mayExist)
	rowType := r.scope.overlay.NextID(catalog.Types)
	entries := []catalog.Entry{
		&catalog.Relation{ID: made.id, Kind: kind, RowType: rowType},
		&catalog.Type{ID: rowType, Kind: catalog.Composite, Relation: made.id},
	}
	for _, home := range r.view.Names(made.id) {
		entries = append(entries, catalog.Naming{ID: rowType, Name: home, State: catalog.Doubtful})
	}
	r.learn(entries...)
	return made, existing
}

func (r *resolver) createTable(n *syntax.Node) {
	// The names in a table's definition mean what they did before it was made,
	// but for those in its constraints.
	var parents, models, copied []ref
	for parent := range n.Get("inhRelations").Each {
		parents = append(parents, r.relations(parent)...)
	}
	for element := range n.Get("tableElts").Each {
		if element.Kind() == "TableLikeClause" {
			refs := r.relations(element.Get("relation"))
			if models = append(models, refs...); atoi(element.Str("options"))&likeCode != 0 {
				copied = append(copied, refs...)
			}
		}
	}
	columns := r.columnsOf(n.Get("tableElts"))
	for _, model := range slices.Concat(parents, models) {
		taken, exact := r.view.Columns(model.id)
		if r.spend(len(taken)) {
			columns = append(columns, taken...)
		}
		if !exact || len(parents)+len(models) > 1 { // a name may have several candidates
			columns = append(columns, unknownColumns...)
		}
	}
	kind := byte(catalog.PlainTable)
	if n.Get("partspec") != nil {
		kind = catalog.PartitionedTable
	}
	made, _ := r.createRelation(n.Get("relation"), kind, n.Flag("if_not_exists"))
	table := []ref{made}
	if n.Get("ofTypename") != nil {
		columns = append(columns, unknownColumns...)
	}
	r.learnColumns(table, columns, true)
	r.link(parents, table)
	if n.Get("partbound") != nil {
		r.use(parents, access{verb: verbSelect, only: true}) // its future rows can be read by the new name
	} else {
		r.use(parents, access{verb: verbInsert}) // the child's rows show up in it
	}
	r.scan(models)
	for _, model := range slices.Concat(parents, models) {
		r.adoptTypes(r.view.Relation(model.id).RowType)
	}
	r.copyCode(slices.Concat(parents, copied), table)
	for element := range n.Get("tableElts").Each {
		if element.Kind() != "TableLikeClause" {
			r.tableElement(table, element)
		}
	}
	r.learnUses(table, "", r.defineOn(table, n.Get("partspec"), n.Get("partbound"), n.Get("ofTypename")))
}

// likeCode are the options of LIKE that copy expressions: CONSTRAINTS, DEFAULTS,
// GENERATED, INDEXES and STATISTICS.
const likeCode = 1<<2 | 1<<3 | 1<<4 | 1<<6 | 1<<7

// unknownColumns stand for any number of columns of any type.
var unknownColumns = []catalog.Column{{}}

// columnsOf returns the columns in a list of definitions, with type 0 where that is not sure.
func (r *resolver) columnsOf(elements *syntax.Node) []catalog.Column {
	var columns []catalog.Column
	for element := range elements.Each {
		if element.Kind() == "ColumnDef" {
			columns = append(columns, r.columnOf(element)...)
		}
	}
	return columns
}

// columnOf returns a column once for each type that it may have.
func (r *resolver) columnOf(columnDef *syntax.Node) []catalog.Column {
	name, typeName := columnDef.Str("colname"), nameOf(columnDef.Get("typeName").Get("names"))
	if integer, ok := serialTypes[typeName.Name]; ok {
		typeName = catalog.Name{Schema: systemSchema, Name: integer}
	}
	var columns []catalog.Column
	for _, ref := range r.find(catalog.Types, typeName) {
		columns = append(columns, catalog.Column{Name: name, Type: ref.id})
	}
	if len(columns) != 1 {
		return append(columns, catalog.Column{Name: name})
	}
	if columnDef.Get("typeName").Get("arrayBounds") != nil {
		array := r.scope.overlay.NextID(catalog.Types)
		r.learn(&catalog.Type{ID: array, Kind: catalog.Array, Inner: columns[0].Type})
		columns[0].Type = array
	}
	return columns
}

// learnColumns adds columns to tables; complete means that they have just those.
func (r *resolver) learnColumns(tables []ref, columns []catalog.Column, complete bool) {
	var entries []catalog.Entry
	for _, table := range tables {
		for _, column := range columns {
			column.Relation = table.id
			complete = complete && column.Type != 0
			entries = append(entries, column, catalog.Dependency{Object: table.id, Part: true, Loses: column.Name, On: column.Type})
		}
		if !complete {
			entries = append(entries, catalog.Reshaped{ID: table.id})
		}
	}
	r.learn(entries...)
}

// link makes tables the partitions or children of others.
func (r *resolver) link(parents, children []ref) {
	r.alter(parents, true)
	for _, parent := range parents {
		for _, child := range children {
			if parent.id != 0 && child.id != 0 {
				r.learn(catalog.Link{Parent: parent.id, Child: child.id})
			}
		}
	}
}

// copyCode charges a new table with the defaults and checks that it may take over.
func (r *resolver) copyCode(models, table []ref) {
	for _, model := range models {
		for _, used := range r.view.Dependencies(model.id) {
			if used.Class() == catalog.Functions {
				r.invoke(used, nil)
			} else if used.Class() == catalog.Types {
				r.checkDomains(used)
			}
		}
		for _, definition := range r.view.Definitions(model.id) {
			if definition.Event == catalog.Default {
				r.apply(definition.Uses(), false)
				r.learnUses(table, catalog.Default, definition.Uses())
			}
		}
	}
}

// tableElement adds the effects of a column or constraint definition.
func (r *resolver) tableElement(tables []ref, element *syntax.Node) {
	if element.Kind() == "Constraint" {
		r.constraint(tables, element, nil)
		return
	}
	r.learnUses(tables, "", r.defineOn(tables, element.Get("typeName"), element.Get("raw_default")))
	for constraint := range element.Get("constraints").Each {
		r.constraint(tables, constraint, []string{element.Str("colname")})
	}
}

func (r *resolver) constraint(tables []ref, n *syntax.Node, columns []string) {
	switch n.Str("contype") {
	case "CONSTR_FOREIGN":
		r.foreignKey(tables, n, columns)
	case "CONSTR_IDENTITY":
		r.sequenceOptions(n.Get("options"))
	case "CONSTR_DEFAULT":
		r.learnUses(tables, catalog.Default, r.defineOn(tables, n))
	default:
		if n.Get("raw_expr") != nil || n.Get("exclusions") != nil {
			r.learnUses(tables, "", r.defineOn(tables, n))
		}
	}
}

func (r *resolver) foreignKey(tables []ref, n *syntax.Node, columns []string) {
	if n.Get("fk_attrs") != nil {
		columns = n.Get("fk_attrs").Texts()
	}
	referenced := r.relations(n.Get("pktable"))
	for _, other := range referenced {
		for _, table := range tables {
			if other.id != table.id || other.id == 0 { // the key tells which values are there
				r.use([]ref{other}, access{verb: verbSelect, reach: r.referencedColumns(other, n)})
			} else if r.context.Columns != nil {
				r.use([]ref{other}, access{verb: verbSelect, implied: true, reach: r.referencedColumns(other, n)})
			}
			if other.id != 0 && table.id != 0 {
				r.learn(&catalog.ForeignKey{
					Table: table.id, References: other.id, Columns: columns,
					OnDelete: n.Str("fk_del_action")[0], OnUpdate: n.Str("fk_upd_action")[0],
				}, catalog.Dependency{Object: table.id, Part: true, On: other.id})
			}
		}
	}
}

// sequenceOptions deals with the other objects that a sequence's options name.
func (r *resolver) sequenceOptions(options *syntax.Node) {
	for option := range options.Each {
		switch arg := option.Get("arg"); option.Str("defname") {
		case "owned_by":
			if arg.Len() > 1 {
				owners, _ := r.objects("OBJECT_COLUMN", arg)
				r.act(verbAlter, owners)
			}
		case "sequence_name":
			r.create(catalog.Relations, nameOf(arg), true)
			r.doubt() // without a schema it goes in the table's
		}
	}
}

func (r *resolver) createTableAs(n *syntax.Node) {
	name, ifNotExists := n.Get("into").Get("rel"), n.Flag("if_not_exists")
	if n.Str("objtype") != "OBJECT_MATVIEW" {
		r.query.makesTable = true
		r.nested(n.Get("query"))
		r.createRelation(name, catalog.PlainTable, ifNotExists)
		return
	}
	uses := r.define(n, func() { r.walk(n.Get("query"), nil) })
	made, _ := r.createRelation(name, catalog.MaterializedView, ifNotExists)
	r.learnUses([]ref{made}, verbSelect, uses)
}

func (r *resolver) createView(n *syntax.Node) {
	uses := r.define(n, func() { r.walk(n.Get("query"), nil) })
	made, replaced := r.createRelation(n.Get("view"), catalog.PlainView, n.Flag("replace"))
	temp := catalog.Name{Schema: r.realSchema(tempSchema), Name: made.name.Name}
	if made.name != temp && slices.ContainsFunc(uses, func(use catalog.Use) bool {
		return slices.ContainsFunc(r.view.Names(use.Object), func(name catalog.Name) bool { return name.Schema == temp.Schema })
	}) { // a view of a temporary table is temporary itself
		r.emit(verbCreate, temp, false)
		replaced = append(replaced, r.find(catalog.Relations, temp)...)
		r.learn(catalog.Naming{ID: made.id, Name: temp, State: catalog.Doubtful})
		r.doubt()
	}
	r.act(verbAlter, replaced)
	r.learnColumns(replaced, unknownColumns, false)
	r.learnUses(append(replaced, made), verbSelect, uses)
}

func (r *resolver) createIndex(n *syntax.Node) {
	tables := r.relations(n.Get("relation"))
	for _, table := range tables {
		if n.Get("idxname") == nil { // the server picks one
			r.emit(verbCreate, table.name, false)
			continue
		}
		made, _ := r.create(catalog.Relations, catalog.Name{Schema: table.name.Schema, Name: n.Str("idxname")}, true)
		r.learn(&catalog.Relation{ID: made.id, Kind: catalog.Index, Table: table.id})
	}
	if len(tables) > 1 {
		r.doubt()
	}
	r.alter(tables, !n.Get("relation").Flag("inh"))
	r.scan(tables)
	r.learnUses(tables, "", r.defineOn(tables, n.Get("indexParams"), n.Get("whereClause")))
}

func (r *resolver) createSchema(n *syntax.Node) {
	name := n.Str("schemaname")
	if name == "" {
		name = n.Get("authrole").Str("rolename")
	}
	r.emit(verbCreate, catalog.Name{Schema: name}, false)
	if name == "" { // AUTHORIZATION CURRENT_USER
		r.mayUsePath(paths{unknown: true})
	} else {
		r.learnSchema(name, n.Get("authrole") == nil)
	}
	// Its elements are made in it, and look there first.
	before := r.scope.now
	inside := paths{unknown: before.unknown}
	for _, path := range before.lists {
		inside.lists = append(inside.lists, slices.Concat([]string{name}, path))
	}
	r.change().now = inside
	for element := range n.Get("schemaElts").Each {
		r.nested(element)
	}
	r.change().now = before
}

func (r *resolver) learnSchema(name string, ours bool) {
	if len(r.view.Namings(catalog.Schemas, catalog.Name{Name: name})) == 0 && ours && len(r.scope.users) == 1 {
		r.learn(&catalog.Schema{Name: name, Users: r.scope.users})
	}
	r.learn(catalog.Naming{ID: r.scope.overlay.NextID(catalog.Schemas), Name: catalog.Name{Name: name}, State: catalog.Ensured, Epoch: r.scope.epoch})
}
