package catalog

import "slices"

// A View is a catalog seen through an overlay. Lists are oldest first, and
// must not be changed.
type View struct {
	Catalog *Catalog
	Overlay *Overlay

	// Copied, if set, counts the entries that lookups copy to join layers.
	Copied *int
}

func find[K comparable, V any](v View, key K, table func(*index) *multi[K, V]) []V {
	var found []V
	for _, top := range [...]*Overlay{v.Overlay, v.Catalog.top} {
		for layer := top; layer != nil; layer = layer.below {
			switch older := listed(layer, key, table); {
			case found == nil:
				found = older
			case older != nil:
				if found = slices.Concat(older, found); v.Copied != nil {
					*v.Copied += len(found)
				}
			}
		}
	}
	return found
}

func listed[K comparable, V any](layer *Overlay, key K, table func(*index) *multi[K, V]) []V {
	if layer.revised != nil {
		if list, ok := (*table(layer.revised))[key]; ok {
			return list
		}
	}
	return (*table(layer.index))[key]
}

// latest returns the last of a list, or else a blank.
func latest[V any](list []*V) *V {
	if len(list) == 0 {
		return new(V)
	}
	return list[len(list)-1]
}

// Namings returns what a name has stood for.
func (v View) Namings(class Class, name Name) []Naming {
	return find(v, className{class, name}, func(x *index) *multi[className, Naming] { return &x.namings })
}

// Homes returns the schemas that have had an object of that name.
func (v View) Homes(class Class, name string) []string {
	return find(v, className{class, Name{Name: name}}, func(x *index) *multi[className, string] { return &x.homes })
}

// Names returns every name that an object has had.
func (v View) Names(id ID) []Name {
	return find(v, id, func(x *index) *multi[ID, Name] { return &x.names })
}

// Members returns the objects that have been in a schema.
func (v View) Members(schema string) []Naming {
	return find(v, schema, func(x *index) *multi[string, Naming] { return &x.members })
}

// Usable reports whether user is known to have USAGE on the schema.
func (v View) Usable(schema, user string) bool {
	known := find(v, schema, func(x *index) *multi[string, *Schema] { return &x.schemas })
	if len(known) == 0 {
		return false
	}
	last := known[len(known)-1]
	return last.Public || slices.Contains(last.Users, user)
}

// Relation returns a relation, or a blank one.
func (v View) Relation(id ID) *Relation {
	return latest(find(v, id, func(x *index) *multi[ID, *Relation] { return &x.relations }))
}

// Columns returns a relation's columns, and whether it has exactly those.
func (v View) Columns(id ID) (columns []Column, exact bool) {
	columns = find(v, id, func(x *index) *multi[ID, Column] { return &x.columns })
	reshaped := find(v, id, func(x *index) *multi[ID, Reshaped] { return &x.reshaped })
	return columns, len(columns) > 0 && len(reshaped) == 0
}

// Routine returns a function or operator, or a blank one.
func (v View) Routine(id ID) *Routine {
	return latest(find(v, id, func(x *index) *multi[ID, *Routine] { return &x.routines }))
}

// Moves reports whether a function is a [Mover].
func (v View) Moves(id ID) bool {
	return len(find(v, id, func(x *index) *multi[ID, Mover] { return &x.movers })) > 0
}

// Type returns a type, or a blank one.
func (v View) Type(id ID) *Type {
	return latest(find(v, id, func(x *index) *multi[ID, *Type] { return &x.types }))
}

// CastsTo returns the casts that give a type.
func (v View) CastsTo(id ID) []Cast {
	return find(v, id, func(x *index) *multi[ID, Cast] { return &x.castsTo })
}

// UserCasts returns the casts with a function that did not come with PostgreSQL.
func (v View) UserCasts() []Cast {
	return find(v, struct{}{}, func(x *index) *multi[struct{}, Cast] { return &x.userCasts })
}

// Parents returns the tables that a table is a partition or child of.
func (v View) Parents(id ID) []ID {
	return find(v, id, func(x *index) *multi[ID, ID] { return &x.parents })
}

// Children returns a table's partitions and inheritance children.
func (v View) Children(id ID) []ID {
	return find(v, id, func(x *index) *multi[ID, ID] { return &x.children })
}

// KeysOf returns a table's foreign keys.
func (v View) KeysOf(id ID) []*ForeignKey {
	return find(v, id, func(x *index) *multi[ID, *ForeignKey] { return &x.keysOf })
}

// KeysTo returns the foreign keys that refer to a table.
func (v View) KeysTo(id ID) []*ForeignKey {
	return find(v, id, func(x *index) *multi[ID, *ForeignKey] { return &x.keysTo })
}

// Definitions returns a relation's query, rules and defaults, or a domain's checks and default.
func (v View) Definitions(id ID) []*Definition {
	return find(v, id, func(x *index) *multi[ID, *Definition] { return &x.definitions })
}

// CheckedDomains returns the domains that have a check, or a default that calls something.
func (v View) CheckedDomains() []ID {
	return find(v, struct{}{}, func(x *index) *multi[struct{}, ID] { return &x.checked })
}

// Dependents returns what depends on an object.
func (v View) Dependents(id ID) []Dependency {
	return find(v, id, func(x *index) *multi[ID, Dependency] { return &x.dependents })
}

// Dependencies returns what an object or its parts depend on.
func (v View) Dependencies(id ID) []ID {
	return find(v, id, func(x *index) *multi[ID, ID] { return &x.dependencies })
}

// Transcoded reports whether the server's encoding is not UTF-8.
func (v View) Transcoded() bool { return v.Catalog.transcoded }

// Subscribed reports whether the server has a subscription.
func (v View) Subscribed() bool { return v.Catalog.subscribed }
