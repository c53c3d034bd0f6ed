package catalog

import (
	"slices"
	"sync/atomic"
)

type className struct {
	Class
	Name
}

// multi is a map to lists that needs no setting up.
type multi[K comparable, V any] map[K][]V

func (m *multi[K, V]) add(key K, value V) {
	if *m == nil {
		*m = multi[K, V]{}
	}
	(*m)[key] = append((*m)[key], value)
}

// An index files entries under everything that they are looked up by.
type index struct {
	namings      multi[className, Naming]
	homes        multi[className, string] // by the name without its schema
	names        multi[ID, Name]
	members      multi[string, Naming]
	schemas      multi[string, *Schema]
	relations    multi[ID, *Relation]
	columns      multi[ID, Column]
	layouts      multi[ID, *Layout]
	reshaped     multi[ID, Reshaped]
	routines     multi[ID, *Routine]
	cTriggers    multi[struct{}, ID]
	movers       multi[ID, Mover]
	types        multi[ID, *Type]
	castsTo      multi[ID, Cast]
	userCasts    multi[struct{}, Cast]
	parents      multi[ID, ID]
	children     multi[ID, ID]
	keysOf       multi[ID, *ForeignKey]
	keysTo       multi[ID, *ForeignKey]
	definitions  multi[ID, *Definition]
	checked      multi[struct{}, ID]
	dependents   multi[ID, Dependency]
	dependencies multi[ID, ID]
	subscribed   bool
	transcoded   bool
}

func newIndex(entries []Entry) *index {
	x, namings := &index{}, 0
	for _, entry := range entries {
		if _, ok := entry.(Naming); ok {
			namings++
		}
	}
	if namings > 0 { // these are the largest, and growing them costs as much as filling them
		x.namings, x.homes, x.names = make(multi[className, Naming], namings), make(multi[className, string], namings), make(multi[ID, Name], namings)
	}
	for _, entry := range entries {
		entry.addTo(x)
	}
	return x
}

func (n Naming) addTo(x *index) {
	key := className{n.Class(), n.Name}
	if len(x.namings[key]) == 0 {
		x.homes.add(className{n.Class(), Name{Name: n.Name.Name}}, n.Schema)
	}
	x.namings.add(key, n)
	if !slices.Contains(x.names[n.ID], n.Name) {
		x.names.add(n.ID, n.Name)
		x.members.add(n.Schema, n)
	}
}

func (s *Schema) addTo(x *index)   { x.schemas.add(s.Name, s) }
func (r *Relation) addTo(x *index) { x.relations.add(r.ID, r) }
func (c Column) addTo(x *index)    { x.columns.add(c.Relation, c) }
func (r Reshaped) addTo(x *index)  { x.reshaped.add(r.ID, r) }
func (m Mover) addTo(x *index)     { x.movers.add(m.ID, m) }
func (t *Type) addTo(x *index)     { x.types.add(t.ID, t) }
func (Transcoded) addTo(x *index)  { x.transcoded = true }
func (Subscribed) addTo(x *index)  { x.subscribed = true }

func (r *Routine) addTo(x *index) {
	const trigger = 2279
	x.routines.add(r.ID, r)
	if r.Compiled && !r.Builtin() && slices.Contains(r.Results, Types.ID(trigger)) {
		x.cTriggers.add(struct{}{}, r.ID)
	}
}

func (c Cast) addTo(x *index) {
	x.castsTo.add(c.To, c)
	if c.Function != 0 && (!c.Function.Builtin() || !c.From.Builtin() || !c.To.Builtin()) {
		x.userCasts.add(struct{}{}, c)
	}
}

func (l Link) addTo(x *index) {
	x.parents.add(l.Child, l.Parent)
	x.children.add(l.Parent, l.Child)
}

func (k *ForeignKey) addTo(x *index) {
	x.keysOf.add(k.Table, k)
	x.keysTo.add(k.References, k)
}

func (d *Definition) addTo(x *index) {
	x.definitions.add(d.Owner, d)
	if d.Owner.Class() == Types {
		x.checked.add(struct{}{}, d.Owner)
	}
}

func (d Dependency) addTo(x *index) {
	x.dependents.add(d.On, d)
	x.dependencies.add(d.Object, d.On)
}

// A Catalog is an immutable snapshot of a database's definitions.
type Catalog struct {
	top     *Overlay
	serial  uint64
	revised int

	subscribed, transcoded bool
}

var serials atomic.Uint64

// New returns the catalog that knows the entries.
func New(entries []Entry) *Catalog {
	return new(Catalog).With(entries)
}

// With returns a catalog that also knows the entries, and shares the rest.
func (c *Catalog) With(entries []Entry) *Catalog {
	x := newIndex(entries)
	return &Catalog{top: &Overlay{below: c.top, index: x}, serial: serials.Add(1), subscribed: x.subscribed, transcoded: x.transcoded}
}

// Serial tells catalogs apart without keeping them alive. It is 0 for nil.
func (c *Catalog) Serial() uint64 {
	if c == nil {
		return 0
	}
	return c.serial
}

// Relations is about how many of them users have made.
func (c *Catalog) Relations() int { return len(c.top.index.relations) }

// HasCompiledTriggers reports whether a user or an extension has added a trigger function in C.
func (c *Catalog) HasCompiledTriggers() bool {
	return len(find(View{Catalog: c}, struct{}{}, func(x *index) *multi[struct{}, ID] { return &x.cTriggers })) > 0
}

// An Overlay is an immutable list of further entries; nil is the empty one.
type Overlay struct {
	below   *Overlay
	entries []Entry
	index   *index
	revised *index // lists that stand in place of those in index; see [Catalog.Revise]
}

// Len is the number of entries.
func (o *Overlay) Len() int {
	if o == nil {
		return 0
	}
	return len(o.entries) + o.below.Len()
}

// With returns the overlay with entries added. Layers of like size are merged,
// so that there are only logarithmically many to search.
func (o *Overlay) With(entries ...Entry) *Overlay {
	for o != nil && len(o.entries) <= 2*len(entries) {
		entries, o = slices.Concat(o.entries, entries), o.below
	}
	return &Overlay{below: o, entries: entries, index: newIndex(entries)}
}

// NextID returns an ID that no object has, until the overlay grows.
func (o *Overlay) NextID(class Class) ID {
	return ID(class)<<56 | 1<<32 + ID(o.Len()) //nolint:gosec // a length is not negative
}
