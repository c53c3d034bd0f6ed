package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// fromList adds the items of a FROM list to a level.
func (t *tracer) fromList(list *syntax.Node, in *level) *level {
	for item := range list.Each {
		if t.spend(len(in.named)) {
			in = in.with(t.fromItem(item, in))
		}
	}
	return in
}

// fromItem returns the names that an item brings. Those of earlier ones are in before.
func (t *tracer) fromItem(n *syntax.Node, before *level) level {
	alone := &level{outer: before.outer}
	var s *rowset
	switch n.Kind() {
	case "RangeVar":
		if s = t.cte(n, before); s == nil {
			return only(t.relation(n, n, ""))
		}
	case "RangeTableSample":
		t.expressions(n, alone, "relation")
		return t.fromItem(n.Get("relation"), before)
	case "JoinExpr":
		return t.joined(n, before)
	case "RangeSubselect":
		if n.Flag("lateral") {
			alone = before
		}
		s = t.statementRows(n.Get("subquery"), alone, t.replacing)
	default: // a function, which is always lateral
		t.expressions(n, before)
		s = &rowset{vague: true}
	}
	return only(t.aliased(s, s.name, n.Get("alias")))
}

func only(s *rowset) level { return level{tops: []*rowset{s}, named: []*rowset{s}} }

func (t *tracer) cte(n *syntax.Node, in *level) *rowset {
	for ; in != nil && n.Get("schemaname") == nil && t.spend(1); in = in.outer {
		if s := in.ctes[n.Str("relname")]; s != nil {
			return s
		}
	}
	return nil
}

// relation returns a relation's columns, under another name if one is given.
// What is read of them is kept under key, for the walk to find.
func (t *tracer) relation(n, key *syntax.Node, name string) *rowset {
	if t.query.reaches[key] == nil {
		t.query.reaches[key] = reach{}
	}
	m := &mention{slices.Compact(t.relations(n)), t.query.reaches[key]}
	s := &rowset{open: []*mention{m}, vague: true}
	if len(m.refs) == 1 {
		id := m.refs[0].id
		if columns, exact := t.view.Columns(id); exact {
			layout := t.view.Layout(id)
			s = &rowset{vague: len(layout.Attributes) != len(columns), table: t.view.Relation(id).Kind != catalog.PlainView}
			for i, column := range columns {
				if !s.vague {
					column.Name = layout.Attributes[i].Name
				}
				s.fields = append(s.fields, field{name: column.Name, cells: []cell{{m, column.Name}}, raw: true})
			}
		}
	}
	if name != "" {
		return t.renamed(s, name, nil)
	}
	return t.aliased(s, n.Str("relname"), n.Get("alias"))
}

func (t *tracer) aliased(s *rowset, name string, alias *syntax.Node) *rowset {
	if alias != nil {
		name = alias.Str("aliasname")
	}
	return t.renamed(s, name, alias.Get("colnames").Texts())
}

// renamed returns a copy with a name, and with other names for its first fields.
func (t *tracer) renamed(s *rowset, name string, columns []string) *rowset {
	if !t.spend(1 + len(s.fields)) {
		return &rowset{vague: true}
	}
	renamed := &rowset{name: name, fields: slices.Clone(s.fields), open: s.open, vague: s.vague, table: s.table}
	if len(columns) > 0 && (s.vague || len(columns) > len(s.fields) || t.shifting() && slices.ContainsFunc(s.fields, func(f field) bool { return f.raw })) {
		s.useAll()
		renamed.fields, renamed.open, renamed.vague = make([]field, len(columns)), nil, true
	}
	for i := range renamed.fields {
		f := &renamed.fields[i]
		if i < len(columns) {
			f.name = columns[i]
		}
		if f.sql = ""; name != "" && f.name != "" {
			f.sql = quoteIdentifier(name) + "." + quoteIdentifier(f.name)
		}
	}
	return renamed
}

func (t *tracer) joined(n *syntax.Node, before *level) level {
	left := t.fromItem(n.Get("larg"), before)
	right := t.fromItem(n.Get("rarg"), before.with(left))
	both := (&level{outer: before.outer}).with(left).with(right)
	t.expression(n.Get("quals"), both)

	shared := n.Get("usingClause").Texts()
	join := &rowset{open: slices.Concat(left.tops[0].open, right.tops[0].open), vague: left.tops[0].vague || right.tops[0].vague}
	if n.Flag("isNatural") {
		var known bool
		shared, known = t.common(left.tops[0], right.tops[0])
		join.vague = join.vague || !known
	} else if len(shared) == 0 {
		join.sides = both.tops
	}
	for _, name := range shared {
		join.fields = append(join.fields, field{name: name, sql: quoteIdentifier(name)})
		for _, side := range both.tops {
			fields, sure := t.fieldsNamed(side, name)
			join.vague = join.vague || !sure // it is one of those with no known name
			useFields(fields)
		}
	}
	if alias := n.Get("join_using_alias"); alias != nil {
		both.named = append(both.named, t.aliased(join, "", alias))
	}
	for _, side := range both.tops {
		if !t.spend(len(both.named) + len(side.fields)*(1+len(shared))) {
			break
		}
		for _, f := range side.fields {
			if !slices.Contains(shared, f.name) {
				join.fields = append(join.fields, f)
			}
		}
	}
	if alias := n.Get("alias"); alias != nil {
		return only(t.aliased(join, "", alias))
	}
	return level{tops: []*rowset{join}, named: both.named}
}

// common returns the names that a natural join compares. Where one side's are
// not all known, any of the other's may be among them.
func (t *tracer) common(left, right *rowset) (names []string, known bool) {
	known = true
	for _, pair := range [][2]*rowset{{left, right}, {right, left}} {
		if t.shifting() || pair[0].vague || slices.ContainsFunc(pair[0].fields, func(f field) bool { return f.name == "" }) {
			pair[1].useAll()
			known = false
		}
	}
	for _, f := range left.fields {
		if _, shared := t.fieldsNamed(right, f.name); shared && f.name != "" {
			names = append(names, f.name)
		}
	}
	return names, known
}

func useFields(fields []field) {
	for _, f := range fields {
		f.use()
	}
}
