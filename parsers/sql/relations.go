package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

// An access is a verb on a relation, before its consequences.
type access struct {
	verb     policy.Verb
	implied  bool
	only     bool     // leaves the children out
	columns  []string // those that an update sets; nil for any
	reach    reach    // the columns that it reads or writes, under column rules
	defaults bool     // an update sets a column to its default, or TRUNCATE restarts its sequence
	cascade  bool     // of TRUNCATE
	base     bool     // see catalog.Use
	stored   bool     // under a materialized view, so nothing runs
	indirect bool     // not named by the statement, whose columns say nothing of it
}

// An expansion is work that need not be done twice, which also ends cycles.
type expansion struct {
	id      catalog.ID
	verb    policy.Verb
	columns string
	reach   string
	flags   [6]bool
	facts   facts
	mode    mode
}

func (r *resolver) firstTime(id catalog.ID, a access) bool {
	key := expansion{
		id, a.verb, strings.Join(a.columns, "\x00"), a.reach.key(),
		[...]bool{a.implied, a.only, a.defaults, a.cascade, a.stored, a.indirect}, r.facts, r.mode,
	}
	if r.expanded[key] || !r.spend(4+len(a.columns)+len(a.reach)) {
		return false
	}
	r.expanded[key] = true
	return true
}

// use adds the effects of an access that the statement itself makes.
func (r *resolver) use(refs []ref, a access) {
	if r.planning && a.verb != verbSelect {
		a = access{verb: verbSelect, implied: a.implied, only: a.only, reach: r.reachOf([]string{})}
	}
	for _, ref := range refs {
		switch {
		case strings.HasPrefix(ref.name.Schema, "pg_toast"): // the long values of some table
			r.emitGuarded(a.verb, ref.name)
			r.emit(a.verb, anything, false)
		case ref.id == 0:
			r.emitColumns(a.verb, ref, r.narrowed(0, a), a.implied && !r.defining)
			if a.verb == verbTruncate {
				r.emit(verbDelete, ref.name, false)
			}
		default:
			r.remember(catalog.Use{Verb: a.verb, Object: ref.id, Only: a.only, Columns: a.columns, Base: a.base})
			r.access(ref.id, a)
		}
	}
}

// remember notes a use, if a definition is being read.
func (r *resolver) remember(use catalog.Use) {
	if r.record != nil {
		*r.record = append(*r.record, use)
	}
}

// access adds the effect on a relation and everything that follows from it.
func (r *resolver) access(id catalog.ID, a access) {
	if id.Builtin() {
		r.accessSystem(id, a)
		return
	}
	if !r.firstTime(id, a) {
		return
	}
	a.reach = r.narrowed(id, a)
	r.emitAccess(id, a, a.implied)
	relation := r.view.Relation(id)
	family := []catalog.ID{id}
	if !a.only && (a.verb != verbInsert || relation.Kind == catalog.PartitionedTable) {
		family = r.closure(family, r.view.Children)
	}
	owners := slices.Clone(family) // those whose foreign keys apply
	for _, kin := range r.closure(family, r.view.Parents)[1:] {
		r.emitAccess(kin, a, true)
		if r.view.Relation(kin).Kind == catalog.PartitionedTable {
			owners = append(owners, kin)
		}
	}
	for _, owner := range owners {
		if a.verb != verbSelect {
			for _, used := range r.view.Dependencies(owner) { // triggers, defaults and checks
				r.mayMove(used)
			}
		}
		r.followKeys(owner, a)
		if a.verb == verbUpdate && relation.Kind == catalog.PartitionedTable {
			r.followMove(owner, a)
		}
	}
	if a.verb == verbTruncate && a.defaults {
		for _, table := range family {
			for _, sequence := range r.ownedSequences(table, "") {
				r.emitObject(verbUpdate, sequence, true)
			}
		}
	}
	a.stored = a.stored || relation.Kind == catalog.MaterializedView
	for _, definition := range r.view.Definitions(id) {
		switch definition.Event {
		case catalog.Select:
			r.throughView(definition, a)
		case catalog.Default:
			if a.verb == verbInsert || a.verb == verbUpdate && a.defaults {
				r.drawSequences(definition)
			}
		case a.verb:
			r.apply(definition.Uses(), false)
		}
	}
}

func (r *resolver) emitAccess(id catalog.ID, a access, implied bool) {
	r.emitReach(a.verb, id, a.reach, implied && (!r.defining || a.verb != verbSelect))
	if a.verb == verbTruncate {
		r.emitObject(verbDelete, id, implied)
	}
}

// closure returns the objects and all that next leads to from them, in order.
func (r *resolver) closure(start []catalog.ID, next func(catalog.ID) []catalog.ID) []catalog.ID {
	all := slices.Clip(start)
	var seen map[catalog.ID]bool
	for i := 0; i < len(all) && r.spend(1); i++ {
		for _, id := range next(all[i]) {
			if seen == nil {
				seen = map[catalog.ID]bool{}
				for _, first := range start {
					seen[first] = true
				}
			}
			if !seen[id] {
				seen[id] = true
				all = append(all, id)
			}
		}
	}
	return all
}

// throughView follows an access to a view into the view's query.
func (r *resolver) throughView(query *catalog.Definition, a access) {
	for _, use := range query.Uses() {
		if use.Verb == verbSelect && (a.verb == verbLock || a.verb != verbSelect && use.Base) {
			base := access{verb: a.verb, only: use.Only && a.verb != verbInsert, defaults: a.defaults, indirect: true}
			if a.reach != nil {
				base.reach = r.beneath(query.Owner, a.reach, use.Object, false)
			}
			r.access(use.Object, base)
		}
	}
	if a.verb != verbSelect {
		a.reach = r.reachOf([]string{})
	}
	r.applyBeneath(query.Owner, a.reach, query.Uses(), a.stored)
}

// apply adds the effects of running a definition. Its reads are implied.
func (r *resolver) apply(uses []catalog.Use, readsOnly bool) { r.applyBeneath(0, nil, uses, readsOnly) }

// applyBeneath is apply for a view, of which only some outputs may be needed.
func (r *resolver) applyBeneath(view catalog.ID, outputs reach, uses []catalog.Use, readsOnly bool) {
	record := r.record
	r.record = nil
	defer func() { r.record = record }()
	for _, use := range uses {
		switch {
		case !r.spend(1), readsOnly && use.Verb != verbSelect:
		case use.Object == 0:
			r.emitTarget(use.Verb, use.Target)
		case use.Verb == catalog.Check:
			r.checkDomains(use.Object)
		case use.Verb == verbCall:
			r.callStored(use)
		default:
			r.access(use.Object, access{
				verb: use.Verb, implied: use.Verb == verbSelect, only: use.Only, columns: use.Columns,
				stored: readsOnly, indirect: true, reach: r.beneath(view, outputs, use.Object, true),
			})
		}
	}
}
