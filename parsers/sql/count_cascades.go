package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

// maxRipples bounds how many paths along foreign keys one count follows.
const maxRipples = 64

// A ripple is the rows of one table that a write changes along one path of keys.
type ripple struct {
	table catalog.ID
	verb  policy.Verb
	sets  []string // of an update

	from *ripple
	key  *catalog.ForeignKey
	loop *catalog.ForeignKey // by which the table cascades to itself

	name  string   // of its WITH query
	needs []string // the columns that further keys refer to
}

func (r *ripple) need(columns ...string) {
	for _, column := range columns {
		if !slices.Contains(r.needs, column) {
			r.needs = append(r.needs, column)
		}
	}
}

func (r *ripple) passes(key *catalog.ForeignKey) bool {
	return r != nil && (r.key == key || r.from.passes(key))
}

// follow returns what a key does to its own table, or nil.
func (r *ripple) follow(key *catalog.ForeignKey) *ripple {
	action := key.OnDelete
	if r.verb != verbDelete {
		if action = key.OnUpdate; !slices.ContainsFunc(key.Keys, func(column string) bool { return slices.Contains(r.sets, column) }) {
			return nil
		}
	}
	switch {
	case action == noAction || action == restrict:
		return nil
	case action != cascade || r.verb != verbDelete:
		return &ripple{table: key.Table, verb: verbUpdate, sets: key.Columns, from: r, key: key}
	case key.Table == key.References:
		return &ripple{table: key.Table, verb: verbDelete, from: r, key: key, loop: key}
	}
	return &ripple{table: key.Table, verb: verbDelete, from: r, key: key}
}

// ripples returns root and all that it cascades to, each after the one that it comes from.
func (r *resolver) ripples(root *ripple) (all []*ripple, partial bool) {
	all = []*ripple{root}
	for i := 0; i < len(all); i++ {
		from := all[i]
		from.name = fmt.Sprintf(`"wirelatch %d"`, i)
		for _, owner := range r.closure([]catalog.ID{from.table}, r.partitionedParents) {
			for _, key := range r.view.KeysTo(owner) {
				switch next := from.follow(key); {
				case next == nil || key == from.loop || r.isCloned(key):
				case key.Keys == nil || key.Columns == nil || from.passes(key) || len(all) == maxRipples:
					partial = true
				default:
					from.need(key.Keys...)
					all = append(all, next)
				}
			}
		}
	}
	return all, partial
}

func (r *resolver) partitionedParents(table catalog.ID) []catalog.ID {
	if !r.view.Relation(table).Partition {
		return nil
	}
	return r.view.Parents(table)
}

// isCloned reports whether the key is a partition's copy of its parent's.
func (r *resolver) isCloned(key *catalog.ForeignKey) bool {
	return slices.ContainsFunc(r.partitionedParents(key.Table), func(parent catalog.ID) bool {
		return slices.ContainsFunc(r.view.KeysOf(parent), func(own *catalog.ForeignKey) bool {
			return own.References == key.References && slices.Equal(own.Columns, key.Columns)
		})
	})
}

func (r *resolver) nameOfTable(table catalog.ID) catalog.Name {
	names := r.view.Names(table)
	if len(names) == 0 {
		return catalog.Name{}
	}
	return names[len(names)-1]
}

// countCascades writes the query. rows gives columns of the root's rows, under alias.
func (r *resolver) countCascades(root *ripple, alias string, rows func(columns string) string) *Count {
	all, partial := r.ripples(root)
	changeOf := func(x *ripple) Change {
		name := r.nameOfTable(x.table)
		return Change{x.verb, quoteName(name.Schema) + "." + quoteName(name.Name)}
	}
	count := &Count{Changes: []Change{changeOf(root)}, Partial: partial || r.view.Relation(root.table).Kind == catalog.PlainView}
	if len(all) == 1 {
		count.Query = "SELECT pg_catalog.count(*) FROM (" + rows("") + ") AS changed"
		return count
	}
	root.need("tableoid", "ctid")
	with, paths := []string{root.name + " AS (" + rows(qualifyAll(alias, root.needs)) + ")"}, map[Change][]string{}
	for _, x := range all[1:] {
		x.need("tableoid", "ctid")
		with = append(with, r.rippleQuery(x))
		change := changeOf(x)
		if paths[change] == nil {
			count.Changes = append(count.Changes, change)
		}
		paths[change] = append(paths[change], "SELECT tableoid, ctid FROM "+x.name)
	}
	numbers := []string{"(SELECT pg_catalog.count(*) FROM " + root.name + ")"}
	for _, change := range count.Changes[1:] { // a row counts once, however many paths lead to it
		numbers = append(numbers, fmt.Sprintf("(SELECT pg_catalog.count(*) FROM (%s EXCEPT SELECT tableoid, ctid FROM %s) AS changed)",
			strings.Join(paths[change], " UNION "), root.name))
	}
	count.Query = "WITH RECURSIVE " + strings.Join(with, ", ") + " SELECT " + strings.Join(numbers, ", ")
	return count
}

func (r *resolver) rippleQuery(x *ripple) string {
	table := quoteQualified(r.nameOfTable(x.table))
	if r.view.Relation(x.table).Kind != catalog.PartitionedTable {
		table = "ONLY " + table
	}
	if x.loop != nil {
		x.need(x.loop.Keys...)
	}
	joined := func(parent string) string {
		return fmt.Sprintf("SELECT %s FROM %s AS child JOIN %s AS parent ON (%s) OPERATOR(pg_catalog.=) (%s)",
			qualifyAll("child", x.needs), table, parent, qualifyAll("child", x.key.Columns), qualifyAll("parent", x.key.Keys))
	}
	query := joined(x.from.name)
	if x.loop != nil {
		query += " UNION " + joined(x.name)
	}
	return x.name + " AS (" + query + ")"
}
