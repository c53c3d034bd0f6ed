package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

// Values of a foreign key's OnDelete and OnUpdate.
const (
	noAction   = 'a'
	restrict   = 'r'
	cascade    = 'c'
	setDefault = 'd'
)

// followKeys adds what the server does to keep a table's foreign keys true.
func (r *resolver) followKeys(table catalog.ID, a access) {
	if a.verb == verbSelect || a.verb == verbLock {
		return
	}
	for _, key := range r.view.KeysOf(table) {
		if a.verb == verbInsert || r.sets(table, a, key.Columns) {
			r.reachByKey(key.References, access{verb: verbSelect, implied: true, reach: r.reachOf(key.Keys)})
		}
	}
	for _, key := range r.view.KeysTo(table) {
		switch {
		case a.verb == verbTruncate && a.cascade:
			r.reachByKey(key.Table, access{verb: verbTruncate, cascade: true, defaults: a.defaults})
		case a.verb == verbDelete:
			r.keyAction(key, key.OnDelete, true)
		case r.sets(table, a, key.Keys):
			r.keyAction(key, key.OnUpdate, false)
		}
	}
}

// followMove deals with an update that moves a row to another partition. That is
// a delete to a key on the partition, and before version 15 to any key.
func (r *resolver) followMove(table catalog.ID, a access) {
	for _, key := range r.view.KeysTo(table) {
		if r.view.Relation(table).Partition || r.sets(table, a, key.Keys) {
			r.keyAction(key, key.OnDelete, true)
		}
	}
}

// sets reports whether an access may change any of the columns; if nil, any at all.
func (r *resolver) sets(table catalog.ID, a access, columns []string) bool {
	if a.verb != verbUpdate || !r.spend(1+len(a.columns)*len(columns)) {
		return false
	}
	_, exact := r.view.Columns(table)
	return !exact || a.columns == nil || columns == nil ||
		slices.ContainsFunc(columns, func(column string) bool { return slices.Contains(a.columns, column) })
}

func (r *resolver) keyAction(key *catalog.ForeignKey, action byte, deleted bool) {
	switch {
	case action == noAction || action == restrict:
		r.reachByKey(key.Table, access{verb: verbSelect, implied: true, reach: r.reachOf(key.Columns)})
	case action == cascade && deleted:
		r.reachByKey(key.Table, access{verb: verbDelete})
	default:
		r.reachByKey(key.Table, access{verb: verbUpdate, columns: key.Columns, reach: r.reachOf(key.Columns), defaults: action == setDefault})
	}
}

func (r *resolver) reachByKey(table catalog.ID, a access) {
	a.only = r.view.Relation(table).Kind != catalog.PartitionedTable && a.verb != verbTruncate
	a.indirect = true
	// A key's check shows the agent nothing, even in a definition of its own.
	defer func(before mode) { r.mode = before }(r.mode)
	r.defining = false
	r.access(table, a)
}
