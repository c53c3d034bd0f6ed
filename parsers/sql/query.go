package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// A query gathers what one statement mentions, for the questions that can be
// answered only once all of it has been walked. It does not track which level
// of nesting a name belongs to: a name means all that it means at any.
type query struct {
	root    *syntax.Node
	sources map[string][]source // by the name that qualifies their columns
	unnamed bool                // some source's name is not known
	derived bool                // some column is not straight from a relation

	columns map[string]bool // every name in a column reference
	stars   map[string]bool // the qualifiers of *, "" for none; true if the values go on to be used
	written []written

	references int                     // how many column references have been walked
	attributes map[catalog.Name]bool   // the qualified ones
	settings   map[*syntax.Node]string // the setting that a call of set_config names by a column

	traced  map[*syntax.Node]bool  // the queries that the tracer has seen
	reaches map[*syntax.Node]reach // what it found, by relation or RETURNING list
	defined reach                  // the columns that DDL on one table has to do with

	typing
	pending []pending
}

// A source is something in a FROM list.
type source struct {
	relations []catalog.ID
	renamed   bool     // its columns have aliases
	outputs   []string // some of its columns, where the relations do not say
	scalar    bool     // it may be a function that returns a bare value
}

func (s source) repeats(other source) bool {
	return slices.Equal(s.relations, other.relations) && slices.Equal(s.outputs, other.outputs) &&
		s.renamed == other.renamed && s.scalar == other.scalar
}

// written are the columns of a relation that get values; all if nil.
type written struct {
	relation catalog.ID
	columns  *syntax.Node
}

// pending is work for the end of the statement.
type pending struct {
	circumstances
	run func()
}

// analyze runs walk as one statement, and then the work that it put off.
func (r *resolver) analyze(root *syntax.Node, walk func()) {
	outer, before := r.query, r.circumstances
	r.query = r.newQuery()
	r.query.root, r.query.makesTable = root, outer != nil && outer.makesTable
	r.facts = facts{kind: kindOf(root)}
	walk()
	r.parameters()
	r.later(r.settleTypes)
	for i := 0; i < len(r.query.pending) && r.spend(1); i++ {
		next := r.query.pending[i]
		r.circumstances = next.circumstances
		next.run()
	}
	r.dropQuery(r.query)
	r.query, r.circumstances = outer, before
}

func (r *resolver) later(run func()) {
	r.query.pending = append(r.query.pending, pending{r.circumstances, run})
}

// last puts work off until what [resolver.later] put off is done.
func (r *resolver) last(run func()) { r.later(func() { r.later(run) }) }

func (q *query) addSource(name string, alias *syntax.Node, s source) {
	if alias != nil {
		name = alias.Str("aliasname")
	}
	if renamed := alias.Get("colnames"); renamed != nil {
		s.renamed, s.outputs = true, renamed.Texts()
	}
	q.derived = q.derived || s.renamed || len(s.relations) == 0
	q.unnamed = q.unnamed || name == ""
	if same := q.sources[name]; len(same) == 0 || !s.repeats(same[len(same)-1]) {
		q.sources[name] = append(same, s)
	}
}

func (q *query) addRelations(name string, alias *syntax.Node, refs []ref) {
	var s source
	for _, ref := range refs {
		s.relations = append(s.relations, ref.id)
	}
	q.addSource(name, alias, s)
}

// usesWhole reports whether the statement may use every column of the source.
func (q *query) usesWhole(name string, s source) bool {
	return s.renamed || q.columns[name] || q.stars[name] || q.stars[""]
}

// mayRead reports whether the statement may read a relation's column.
func (q *query) mayRead(id catalog.ID, column string) bool {
	if _, star := q.stars[""]; star || q.columns[column] {
		return true
	}
	for name, sources := range q.sources {
		_, star := q.stars[name]
		for _, s := range sources {
			if slices.Contains(s.relations, id) && (star || q.usesWhole(name, s)) {
				return true
			}
		}
	}
	return false
}

// outputsOf returns names that a subquery's columns surely have.
func outputsOf(n *syntax.Node) []string {
	for n.Get("larg") != nil {
		n = n.Get("larg")
	}
	var names []string
	for _, list := range []*syntax.Node{n.Get("returningList"), n.Get("targetList")} {
		for target := range list.Each {
			if name := target.Str("name"); name != "" {
				names = append(names, name)
			} else if value := target.Get("val"); value.Kind() == "ColumnRef" {
				names = append(names, value.Get("fields").Item(-1).Text())
			}
		}
		if n.Kind() != "SelectStmt" {
			break
		}
	}
	return names
}

// ctes are the WITH queries in view.
type ctes struct {
	outer   *ctes
	list    *syntax.Node
	index   map[string]int
	outputs [][]string
	visible int
}

func (r *resolver) findCTE(in *ctes, rangeVar *syntax.Node) (outputs []string, found bool) {
	for ; in != nil && rangeVar.Get("schemaname") == nil && r.spend(1); in = in.outer {
		if i, ok := in.index[rangeVar.Str("relname")]; ok && i < in.visible {
			return in.outputs[i], true
		}
	}
	return nil, false
}

// with walks a WITH clause and returns what the rest of its statement sees.
func (r *resolver) with(clause *syntax.Node, outer *ctes) *ctes {
	if clause == nil {
		return outer
	}
	all := &ctes{outer: outer, list: clause.Get("ctes"), index: map[string]int{}}
	for cte := range all.list.Each {
		outputs := cte.Get("aliascolnames").Texts()
		if len(outputs) == 0 {
			outputs = outputsOf(cte.Get("ctequery"))
		}
		if _, repeated := all.index[cte.Str("ctename")]; !repeated {
			all.index[cte.Str("ctename")] = all.visible
		}
		all.outputs = append(all.outputs, outputs)
		all.visible++
	}
	for i := range all.list.Len() {
		in := *all
		if !clause.Flag("recursive") {
			in.visible = i
		}
		cte := all.list.Item(i)
		if cte.Get("cycle_clause") != nil {
			r.operator(catalog.Name{Name: "<>"}, nil, nil)
			r.operator(catalog.Name{Name: "="}, nil, nil)
		}
		kind := r.facts.kind
		if isQuery(r.query.root.Kind()) {
			r.facts.kind = kindOf(cte.Get("ctequery"))
		}
		r.walkFields(cte, &in)
		r.facts.kind = kind
	}
	return all
}
