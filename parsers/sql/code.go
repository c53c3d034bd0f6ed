package sql

import (
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

func (r *resolver) createRule(n *syntax.Node) {
	tables := r.relations(n.Get("relation"))
	r.alter(tables, true)
	r.define(n, func() { r.use(tables, access{verb: verbSelect, only: true}) }) // as OLD and NEW
	event := policy.Verb(strings.ToLower(strings.TrimPrefix(n.Str("event"), "CMD_")))
	uses := r.defineOn(tables, n.Get("whereClause"), n.Get("actions"))
	for i := range uses {
		uses[i].Base = true
	}
	r.learnUses(tables, event, uses)
}

// attachCode deals with triggers, policies and statistics. They are not followed
// when they run, so the agent answers for them when it defines them.
func (r *resolver) attachCode(n *syntax.Node) {
	var tables []ref
	for _, table := range []*syntax.Node{n.Get("relation"), n.Get("table"), n.Get("relations").Item(0)} {
		if table != nil {
			tables = append(tables, r.relations(table)...)
		}
	}
	r.alter(tables, false)
	r.scan(tables)
	uses := r.defineOn(tables, n.Get("whenClause"), n.Get("constrrel"), n.Get("qual"), n.Get("with_check"), n.Get("exprs"))
	if name := n.Get("funcname"); name != nil {
		uses = append(uses, r.define(n, func() {
			for _, function := range r.resolve(catalog.Functions, nameOf(name)) {
				r.remember(catalog.Use{Verb: verbCall, Object: function.id})
				r.actOn(verbCall, function, false)
			}
		})...)
	}
	r.learnUses(tables, "", uses)
}

func (r *resolver) createFunction(n *syntax.Node) {
	// Only a body in SQL's own syntax is bound when it is defined. One in a
	// string can do anything, and looks its names up each time that it runs.
	if n.Get("sql_body") == nil {
		r.emitWord(verbAdmin, kindOf(n))
	}
	uses := r.define(n, func() {
		r.query.derived, r.query.assignsAny = true, true // a name may be a parameter
		r.walkFields(n, nil)
	})
	made, existing := r.create(catalog.Functions, nameOf(n.Get("funcname")), true)
	r.learn(&catalog.Routine{ID: made.id, AnyArgs: true})
	if n.Flag("replace") {
		r.act(verbAlter, existing)
	}
	r.learnUses([]ref{made}, "", uses)
}

// learnRoutine names an operator or aggregate that an admin statement makes.
func (r *resolver) learnRoutine(class catalog.Class, name catalog.Name) {
	made, _ := r.create(class, name, true)
	r.learn(&catalog.Routine{ID: made.id, AnyArgs: true})
}

func (r *resolver) alterFunction(n *syntax.Node) {
	r.changeObject(n, n.Str("objtype"), n.Get("func"), verbAlter)
	for action := range n.Get("actions").Each {
		// These change what its body means, whose rights it has, or which rows it may see.
		if name := action.Str("defname"); name == "set" || name == "security" || name == "leakproof" || name == "support" {
			r.emitWord(verbAdmin, kindOf(n))
		}
	}
}

func (r *resolver) createType(n *syntax.Node) {
	uses := r.define(n, func() {
		r.query.assignsAny = true
		r.walkFields(n, nil, "typevar", "params")
		r.namedRoutines(n.Get("params"))
		for option := range n.Get("params").Each {
			if option.Str("defname") == "subtype" {
				r.walk(option.Get("arg"), nil)
			}
		}
	})
	if n.Kind() == "CompositeTypeStmt" {
		columns := r.columnsOf(n.Get("coldeflist"))
		made, _ := r.createRelation(n.Get("typevar"), catalog.Composite, false)
		r.learnColumns([]ref{made}, columns, true)
		return
	}
	name, t := n.Get("typeName"), &catalog.Type{}
	if n.Kind() == "CreateDomainStmt" {
		name, t.Kind = n.Get("domainname"), catalog.Pseudo // so that it fits anything, unless its base is sure
		if base := r.columnOf(n); len(base) == 1 && base[0].Type != 0 {
			t.Kind, t.Inner = catalog.Domain, base[0].Type
		}
	}
	made, _ := r.create(catalog.Types, nameOf(name), false)
	t.ID = made.id
	r.learn(t)
	r.learnUses([]ref{made}, catalog.Check, uses)
	if n.Kind() == "CreateRangeStmt" { // its constructor
		r.learn(r.constructors(made)...)
	}
}

func (r *resolver) constructors(rangeType ref) []catalog.Entry {
	id := r.scope.overlay.NextID(catalog.Functions)
	return []catalog.Entry{
		catalog.Naming{ID: id, Name: rangeType.name, State: catalog.Doubtful},
		&catalog.Routine{ID: id, AnyArgs: true, Generated: true, Volatility: 'i', Results: []catalog.ID{rangeType.id}},
	}
}

func (r *resolver) alterDomain(n *syntax.Node) {
	domains := r.resolve(catalog.Types, nameOf(n.Get("typeName")))
	r.act(verbAlter, domains)
	r.learnUses(domains, catalog.Check, r.define(n, func() {
		r.query.allInPlay = true
		r.walk(n.Get("def"), nil)
	}))
	// A new check runs on every column of the domain.
	for _, domain := range domains {
		for _, id := range r.closure([]catalog.ID{domain.id}, r.holders) {
			if id.Class() == catalog.Relations {
				r.emitObject(verbAlter, id, false)
				r.scan([]ref{{id: id}})
			}
		}
	}
}

// holders returns the types and tables that hold values of a type.
func (r *resolver) holders(id catalog.ID) []catalog.ID {
	var holders []catalog.ID
	for _, d := range r.view.Dependents(id) {
		if id != 0 && (d.Loses != "" && r.view.Relation(d.Object).Kind != catalog.PlainView || d.Object.Class() == catalog.Types) {
			holders = append(holders, d.Object)
		}
	}
	return holders
}
