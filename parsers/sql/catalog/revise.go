package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// Revise is for a catalog that [Catalog.With] made. It returns that of base with
// the same entries, less those that have gone and plus those that have come, in
// time that grows with these and with [Catalog.Revised]. Entries that have gone
// must be the very values that were given, and include all of an object's namings.
func (c *Catalog) Revise(base *Catalog, gone, come []Entry) *Catalog {
	r := revision{layer: c.top, gone: newIndex(gone), come: newIndex(come), next: &index{}}
	revise(&r, func(x *index) *multi[className, Naming] { return &x.namings }, nil)
	revise(&r, func(x *index) *multi[ID, Name] { return &x.names }, nil)
	revise(&r, func(x *index) *multi[string, Naming] { return &x.members }, nil)
	revise(&r, func(x *index) *multi[string, *Schema] { return &x.schemas }, nil)
	revise(&r, func(x *index) *multi[ID, *Relation] { return &x.relations }, nil)
	revise(&r, func(x *index) *multi[ID, Column] { return &x.columns }, nil)
	revise(&r, func(x *index) *multi[ID, *Layout] { return &x.layouts }, nil)
	revise(&r, func(x *index) *multi[ID, Reshaped] { return &x.reshaped }, nil)
	revise(&r, func(x *index) *multi[ID, *Routine] { return &x.routines }, nil)
	revise(&r, func(x *index) *multi[struct{}, ID] { return &x.cTriggers }, nil)
	revise(&r, func(x *index) *multi[ID, Mover] { return &x.movers }, nil)
	revise(&r, func(x *index) *multi[ID, *Type] { return &x.types }, nil)
	revise(&r, func(x *index) *multi[ID, Cast] { return &x.castsTo }, nil)
	revise(&r, func(x *index) *multi[struct{}, Cast] { return &x.userCasts }, nil)
	revise(&r, func(x *index) *multi[ID, ID] { return &x.parents }, byOID)
	revise(&r, func(x *index) *multi[ID, ID] { return &x.children }, byOID)
	revise(&r, func(x *index) *multi[ID, *ForeignKey] { return &x.keysOf }, nil)
	revise(&r, func(x *index) *multi[ID, *ForeignKey] { return &x.keysTo }, func(a, b *ForeignKey) int { return byOID(a.Table, b.Table) })
	revise(&r, func(x *index) *multi[ID, *Definition] { return &x.definitions }, nil)
	revise(&r, func(x *index) *multi[struct{}, ID] { return &x.checked }, nil)
	revise(&r, func(x *index) *multi[ID, Dependency] { return &x.dependents }, func(a, b Dependency) int { return byOID(a.Object, b.Object) })
	revise(&r, func(x *index) *multi[ID, ID] { return &x.dependencies }, nil)
	r.reviseHomes()

	top := &Overlay{below: base.top, index: c.top.index, revised: r.next}
	return &Catalog{
		top: top, serial: serials.Add(1), revised: r.lists,
		subscribed: r.come.subscribed || c.subscribed && !r.gone.subscribed,
		transcoded: r.come.transcoded || c.transcoded && !r.gone.transcoded,
	}
}

// Revised counts the lists that revisions have replaced, which each further one copies.
func (c *Catalog) Revised() int { return c.revised }

type revision struct {
	layer            *Overlay
	gone, come, next *index
	lists            int
}

// byOID keeps effects in the order that a fresh catalog gives them.
func byOID(a, b ID) int { return cmp.Compare(a<<8, b<<8) }

func revise[K, V comparable](r *revision, table func(*index) *multi[K, V], order func(a, b V) int) {
	next := multi[K, V]{}
	if r.layer.revised != nil {
		maps.Copy(next, *table(r.layer.revised))
	}
	gone, come := *table(r.gone), *table(r.come)
	replace := func(key K) {
		if slices.Equal(gone[key], come[key]) {
			return
		}
		list := replaced(listed(r.layer, key, table), gone[key], come[key])
		if order != nil {
			slices.SortStableFunc(list, order)
		}
		if next[key] = list; list == nil && (*table(r.layer.index))[key] == nil {
			delete(next, key) // it has come and gone, as a temporary table does
		}
	}
	for key := range gone {
		replace(key)
	}
	for key := range come {
		if gone[key] == nil {
			replace(key)
		}
	}
	*table(r.next) = next
	r.lists += len(next)
}

// replaced returns nil for an empty list.
func replaced[V comparable](list, gone, come []V) []V {
	if len(list) == len(gone) {
		return come
	}
	left := make(map[V]int, len(gone))
	for _, value := range gone {
		left[value]++
	}
	kept := make([]V, 0, len(list)-len(gone)+len(come))
	for _, value := range list {
		if left[value] > 0 {
			left[value]--
		} else {
			kept = append(kept, value)
		}
	}
	return append(kept, come...)
}

// reviseHomes follows the revised namings, since overloads share a home.
func (r *revision) reviseHomes() {
	namings := func(x *index) *multi[className, Naming] { return &x.namings }
	after := &Overlay{index: r.layer.index, revised: r.next}
	r.gone.homes, r.come.homes = nil, nil
	for _, x := range []*index{r.gone, r.come} {
		for key := range x.namings {
			if listed(r.layer, key, namings) == nil || listed(after, key, namings) == nil {
				x.homes.add(className{key.Class, Name{Name: key.Name.Name}}, key.Schema)
			}
		}
	}
	revise(r, func(x *index) *multi[className, string] { return &x.homes }, nil)
}
