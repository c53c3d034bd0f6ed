package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// ddl adds the effects of a statement that changes definitions. The principle
// is that no DDL lets a name do what the agent could not do before.
func (r *resolver) ddl(n *syntax.Node) {
	r.query.defined = r.definedColumns(n)
	switch n.Kind() {
	case "VacuumStmt", "ClusterStmt", "ReindexStmt", "CheckPointStmt":
		r.maintain(n)
		return
	case "RefreshMatViewStmt":
		r.refresh(n)
		return
	case "CreateStmt":
		r.createTable(n)
	case "CreateForeignTableStmt": // its options can point it at any table or file
		r.emitWord(verbAdmin, kindOf(n))
		r.createTable(n.Get("base"))
	case "CreateTableAsStmt":
		r.createTableAs(n)
	case "ViewStmt":
		r.createView(n)
	case "IndexStmt":
		r.createIndex(n)
	case "CreateSeqStmt":
		r.createRelation(n.Get("sequence"), catalog.Sequence, n.Flag("if_not_exists"))
		r.sequenceOptions(n.Get("options"))
	case "AlterSeqStmt":
		r.act(verbAlter, r.relations(n.Get("sequence")))
		r.sequenceOptions(n.Get("options"))
	case "CreateSchemaStmt":
		r.createSchema(n)
	case "RuleStmt":
		r.createRule(n)
	case "CreateTrigStmt", "CreatePolicyStmt", "AlterPolicyStmt", "CreateStatsStmt":
		r.attachCode(n)
	case "CreateFunctionStmt":
		r.createFunction(n)
	case "AlterFunctionStmt":
		r.alterFunction(n)
	case "CompositeTypeStmt", "CreateEnumStmt", "CreateRangeStmt", "CreateDomainStmt":
		r.createType(n)
	case "AlterEnumStmt":
		for _, enum := range r.resolve(catalog.Types, nameOf(n.Get("typeName"))) {
			if r.actOn(verbAlter, enum, false); n.Get("oldVal") != nil {
				r.changeValues(enum.id)
			}
		}
	case "AlterDomainStmt":
		r.alterDomain(n)
	case "AlterTableStmt":
		r.alterTable(n)
	case "RenameStmt", "AlterObjectSchemaStmt":
		r.rename(n)
	case "DropStmt":
		r.dropStmt(n)
	case "CommentStmt":
		r.changeObject(n, n.Str("objtype"), n.Get("object"), verbAlter)
	case "AlterOwnerStmt":
		r.changeObject(n, n.Str("objectType"), n.Get("object"), verbAlter, verbGrant)
		if n.Str("objectType") == "OBJECT_SCHEMA" {
			r.change().usageChanged = true
		}
	case "GrantStmt":
		r.grant(n)
	default:
		r.admin(n, kindOf(n))
	}
	r.learn()
}

// admin is for every statement that has no better description. It is still
// charged with the tables and functions that it names.
func (r *resolver) admin(n *syntax.Node, kind string) {
	r.emitWord(verbAdmin, kind)
	for part := range n.All {
		if part.Kind() == "RangeVar" {
			r.alter(r.relations(part), !part.Flag("inh"))
		}
	}
	if n.Kind() != "DropStmt" && n.Kind() != "CommentStmt" {
		r.define(n, func() { r.namedRoutines(n) })
	}
	if cascades(n) && n.Kind() == "DropStmt" || n.Kind() == "DropOwnedStmt" {
		r.emit(verbDrop, anything, false)
		r.emit(verbDelete, anything, false)
	}
	switch objectKind(n.Str("kind")) {
	case "operator":
		r.learnRoutine(catalog.Operators, nameOf(n.Get("defnames")))
	case "aggregate":
		r.learnRoutine(catalog.Functions, nameOf(n.Get("defnames")))
	}
	r.doubt()
	if strings.Contains(n.Kind(), "Role") || strings.Contains(n.Kind(), "Owned") {
		r.change().usageChanged = true
	}
}

// namedRoutines calls the functions that a definition is built from, as in
// CREATE OPERATOR, CAST, AGGREGATE or TYPE.
func (r *resolver) namedRoutines(n *syntax.Node) {
	for part := range n.All {
		var name *syntax.Node
		if part.Kind() == "ObjectWithArgs" {
			name = part.Get("objname")
		} else if part.Kind() == "DefElem" && !strings.Contains(part.Str("defname"), "type") && !strings.HasSuffix(part.Str("defname"), "arg") {
			name = part.Get("arg").Get("names")
		}
		if name != nil {
			for _, ref := range r.find(catalog.Functions, nameOf(name)) {
				r.invoke(ref.id, nil)
			}
		}
	}
}

func (r *resolver) maintain(n *syntax.Node) {
	r.emitWord(verbAdmin, kindOf(n))
	for part := range n.All {
		if part.Kind() == "RangeVar" {
			r.scan(r.relations(part))
		}
	}
}

func (r *resolver) refresh(n *syntax.Node) {
	refs := r.relations(n.Get("relation"))
	r.act(verbAlter, refs)
	for _, ref := range refs {
		for _, definition := range r.view.Definitions(ref.id) {
			r.apply(definition.Uses(), false)
		}
	}
}

// doubt notes that any object may be gone from where the catalog has it. Much
// goes along with a dropped table, and a search then runs on to the next schema.
func (r *resolver) doubt() {
	r.learn(r.reshaped...)
	r.reshaped = nil
	r.scope.dropped = true
	r.scope.epoch++
}

// act adds a direct effect on each object and nothing else.
func (r *resolver) act(verb policy.Verb, refs []ref) {
	for _, ref := range refs {
		r.actOn(verb, ref, false)
	}
}

func (r *resolver) actOn(verb policy.Verb, object ref, implied bool) {
	switch {
	case object.id == 0:
		r.emit(verb, object.name, implied)
	case object.id.Builtin() && !implied:
		r.emitGuarded(verb, object.name)
	default:
		r.emitObject(verb, object.id, implied)
	}
}

// alter adds a change to tables, which reaches their kin and an index's table.
func (r *resolver) alter(refs []ref, only bool) {
	for _, ref := range refs {
		r.actOnDefined(verbAlter, ref)
		if table := r.view.Relation(ref.id).Table; table != 0 {
			r.emitObject(verbAlter, table, false)
		}
		family := []catalog.ID{ref.id}
		if !only {
			family = r.closure(family, r.view.Children)
		}
		for _, kin := range r.closure(family, r.view.Parents)[1:] {
			r.emitReach(verbAlter, kin, r.query.defined, true)
		}
	}
}

// scan adds the read of DDL that goes through a table's rows, whose errors can show them.
func (r *resolver) scan(refs []ref) {
	defer func(before circumstances) { r.circumstances = before }(r.circumstances)
	r.defining, r.record = false, nil
	r.use(refs, access{verb: verbSelect, implied: true, indirect: true, reach: r.query.defined})
}

// define walks something that the server will keep and run later. All that it
// uses is a direct effect now, and is returned for the overlay.
func (r *resolver) define(root *syntax.Node, walk func()) []catalog.Use {
	var uses []catalog.Use
	r.analyze(root, func() {
		r.defining, r.record = true, &uses
		walk()
	})
	return uses
}

// defineOn is define for expressions over a table's columns.
func (r *resolver) defineOn(tables []ref, expressions ...*syntax.Node) []catalog.Use {
	if !slices.ContainsFunc(expressions, func(n *syntax.Node) bool { return n != nil }) {
		return nil
	}
	return r.define(r.query.root, func() {
		r.query.assignsAny = true
		for _, name := range []string{"old", "new"} {
			r.query.addRelations(name, nil, tables)
		}
		for _, table := range tables {
			r.query.addRelations(table.name.Name, nil, []ref{table})
		}
		for _, expression := range expressions {
			r.walk(expression, nil)
		}
	})
}

// learnUses puts a definition in the overlay, or for no event only what it depends on.
func (r *resolver) learnUses(owners []ref, event policy.Verb, uses []catalog.Use) {
	var entries []catalog.Entry
	for _, owner := range owners {
		if owner.id == 0 {
			continue
		}
		if event != "" && len(uses) > 0 {
			entries = append(entries, &catalog.Definition{Owner: owner.id, Event: event, Known: uses})
		}
		for _, use := range uses {
			part := event != verbSelect && owner.id.Class() != catalog.Functions
			entries = append(entries, catalog.Dependency{Object: owner.id, Part: part, On: use.Object})
		}
	}
	r.learn(entries...)
}

// objects resolves the name in a generic statement such as DROP or COMMENT. For
// a column, trigger and the like it returns the owner, and part is true. It
// returns nothing for kinds of objects that have no schema.name target.
func (r *resolver) objects(objectType string, object *syntax.Node) (refs []ref, part bool) {
	name := nameOf(object)
	switch object.Kind() {
	case "RangeVar":
		name = relationName(object)
	case "ObjectWithArgs":
		name = nameOf(object.Get("objname"))
	case "TypeName":
		name = nameOf(object.Get("names"))
	}
	switch objectKind(objectType) {
	case "table", "view", "matview", "index", "sequence", "foreign_table":
		return r.resolve(catalog.Relations, name), false
	case "function", "procedure", "routine", "aggregate":
		return r.resolve(catalog.Functions, name), false
	case "type", "domain":
		return r.resolve(catalog.Types, name), false
	case "schema":
		return []ref{{name: catalog.Name{Schema: object.Text()}}}, false
	case "column", "attribute", "tabconstraint", "trigger", "rule", "policy":
		if object.Kind() == "" {
			name = catalog.Name{Schema: object.Item(-3).Text(), Name: object.Item(-2).Text()}
		}
		return r.resolve(catalog.Relations, name), true
	}
	return nil, false
}

// changeObject adds effects on the one object that a generic statement names.
func (r *resolver) changeObject(n *syntax.Node, objectType string, object *syntax.Node, verbs ...policy.Verb) {
	refs, _ := r.objects(objectType, object)
	if refs == nil {
		r.admin(n, kindOf(n))
	}
	for _, verb := range verbs {
		r.act(verb, refs)
	}
}

func (r *resolver) grant(n *syntax.Node) {
	objectType := n.Str("objtype")
	if n.Str("targtype") == "ACL_TARGET_ALL_IN_SCHEMA" {
		objectType = "OBJECT_SCHEMA"
	} else if objectType == "OBJECT_SCHEMA" && !n.Flag("is_grant") {
		r.change().usageChanged = true
	}
	for object := range n.Get("objects").Each {
		refs, _ := r.objects(objectType, object)
		if refs == nil {
			r.emitWord(verbAdmin, "grant_"+objectKind(objectType))
		}
		r.act(verbGrant, refs)
		if objectType == "OBJECT_TABLE" && n.Flag("is_grant") { // it opens what is beneath a view or a parent
			r.scan(refs)
		}
	}
}
