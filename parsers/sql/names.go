package sql

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

const (
	systemSchema = "pg_catalog"
	tempSchema   = "pg_temp"
)

// A ref is one thing that a name may mean. Its ID is zero if the catalog lacks it.
type ref struct {
	id   catalog.ID
	name catalog.Name
}

// nameOf reads [database.][schema.]name.
func nameOf(parts *syntax.Node) catalog.Name {
	return catalog.Name{Schema: parts.Item(-2).Text(), Name: parts.Item(-1).Text()}
}

func relationName(rangeVar *syntax.Node) catalog.Name {
	return catalog.Name{Schema: rangeVar.Str("schemaname"), Name: rangeVar.Str("relname")}
}

// realSchema is what the catalog calls a schema.
func (r *resolver) realSchema(schema string) string {
	if schema == tempSchema && r.scope.settings.TempSchema != "" {
		return r.scope.settings.TempSchema
	}
	return schema
}

// A stop is a schema on a search path.
type stop struct {
	schema   string
	sure     bool // the search does not skip it
	implicit bool
}

// anywhere reports whether any schema may be on the search path.
func (r *resolver) anywhere() bool {
	return r.scope.now.unknown ||
		r.scope.anyUser && slices.ContainsFunc(r.scope.now.lists, func(path []string) bool { return slices.Contains(path, "$user") })
}

// stops returns the schemas that are searched for a class, in order.
func (r *resolver) stops(path []string, class catalog.Class) []stop {
	return r.appendStops(make([]stop, 0, 4), path, class) // which, inlined, needs no heap
}

func (r *resolver) appendStops(stops []stop, path []string, class catalog.Class) []stop {
	r.spend(len(path))
	scope, temp := r.scope, r.realSchema(tempSchema)
	usesTemp := class == catalog.Relations || class == catalog.Types
	if usesTemp && !slices.Contains(path, tempSchema) {
		// Where the path has the temporary schema's real name, its place depends on the role.
		stops = append(stops, stop{temp, !slices.Contains(path, temp), true})
	}
	if !slices.Contains(path, systemSchema) {
		stops = append(stops, stop{systemSchema, true, true})
	}
	oneUser := len(scope.users) == 1 && !scope.anyUser
	usable := func(schema string) bool {
		user := ""
		if oneUser {
			user = scope.users[0]
		}
		return !scope.usageChanged && r.view.Usable(schema, user)
	}
	for _, schema := range path {
		switch schema {
		case "":
		case "$user":
			for _, user := range scope.users {
				if user != "" {
					stops = append(stops, stop{schema: user, sure: oneUser && usable(user)})
				}
			}
		case tempSchema:
			if usesTemp {
				stops = append(stops, stop{schema: temp, sure: true})
			}
		default:
			stops = append(stops, stop{schema: schema, sure: usable(schema)})
		}
	}
	return stops
}

// named returns what a qualified name may stand for, and whether it surely stands for something.
func (r *resolver) named(class catalog.Class, name catalog.Name) (refs []ref, sure bool) {
	namings := r.view.Namings(class, name)
	if len(namings) == 0 || !r.spend(len(namings)) {
		return nil, false
	}
	last := namings[len(namings)-1]
	sure = last.State != catalog.Doubtful && last.Epoch == r.scope.epoch
	if last.State == catalog.Committed {
		sure = !r.scope.dropped || last.Builtin() || class == catalog.Schemas
	}
	if sure && last.State == catalog.Created {
		namings = namings[len(namings)-1:]
	}
	refs = make([]ref, len(namings))
	for i, naming := range namings {
		refs[i] = ref{naming.ID, naming.Name}
	}
	return refs, sure
}

func overloaded(class catalog.Class) bool {
	return class == catalog.Functions || class == catalog.Operators
}

// search does the work of [resolver.find].
func (r *resolver) search(class catalog.Class, name catalog.Name) []ref {
	if name.Schema != "" {
		refs, _ := r.named(class, catalog.Name{Schema: r.realSchema(name.Schema), Name: name.Name})
		return refs
	}
	var found []ref
	if r.anywhere() {
		for _, schema := range r.view.Homes(class, name.Name) {
			if refs, _ := r.named(class, catalog.Name{Schema: schema, Name: name.Name}); !r.othersTemp(schema) {
				found = append(found, refs...)
			}
		}
		return found
	}
	for _, path := range r.scope.now.lists {
		for _, stop := range r.stops(path, class) {
			refs, sure := r.named(class, catalog.Name{Schema: stop.schema, Name: name.Name})
			if found == nil {
				found = refs
			} else {
				found = append(found, refs...)
			}
			if sure && stop.sure && !overloaded(class) && r.plannedWith(refs[0].id) {
				break
			}
		}
	}
	return found
}

// plannedWith reports whether the server had this object in view if it has a
// cached plan. A plan outlives the making of an object that shadows its own.
func (r *resolver) plannedWith(id catalog.ID) bool {
	switch {
	case r.prepared == nil || id.Builtin():
		return true
	case r.prepared.Since == nil:
		return false
	}
	then := catalog.View{Catalog: r.prepared.Since}
	return slices.Equal(then.Names(id), r.view.Names(id)) && then.Relation(id).Version == r.view.Relation(id).Version
}

// resolve is find, but gives an unknown name each schema where it might be.
func (r *resolver) resolve(class catalog.Class, name catalog.Name) []ref {
	if refs := r.find(class, name); len(refs) > 0 {
		return slices.Clone(refs)
	}
	r.plan.Missing = true
	if name.Schema != "" || r.anywhere() {
		return []ref{{name: name}}
	}
	var existing, absent []ref
	for _, path := range r.scope.now.lists {
		for _, stop := range r.stops(path, class) {
			candidate := ref{name: catalog.Name{Schema: stop.schema, Name: name.Name}}
			if schemas, _ := r.named(catalog.Schemas, catalog.Name{Name: stop.schema}); stop.implicit {
				continue
			} else if len(schemas) > 0 {
				existing = append(existing, candidate)
			} else {
				absent = append(absent, candidate)
			}
		}
	}
	if len(existing) == 0 {
		return absent
	}
	return existing
}

func (r *resolver) relations(rangeVar *syntax.Node) []ref {
	name := relationName(rangeVar)
	refs := r.resolve(catalog.Relations, name)
	if r.view.Transcoded() && (dependsOnEncoding(name.Schema) || dependsOnEncoding(name.Name)) {
		refs = append(refs, ref{name: anything})
	}
	return refs
}

// dependsOnEncoding reports whether a server that does not use UTF-8 may fold a
// name to lower case, or cut it short, differently from the parser.
func dependsOnEncoding(name string) bool {
	return strings.ContainsFunc(name, func(c rune) bool {
		return c >= utf8.RuneSelf && (unicode.IsUpper(c) || len(name) > maxNameBytes-utf8.UTFMax)
	})
}

// homes returns the names that a new object may get. A schema is empty if it may be any.
func (r *resolver) homes(name catalog.Name) (names []catalog.Name, sure bool) {
	if name.Schema != "" || r.anywhere() {
		return []catalog.Name{{Schema: r.realSchema(name.Schema), Name: name.Name}}, name.Schema != ""
	}
	sure = true
	for _, path := range r.scope.now.lists {
		ended := false
		for _, stop := range r.stops(path, catalog.Relations) {
			schemas, exists := r.named(catalog.Schemas, catalog.Name{Name: stop.schema})
			isTemp := stop.schema == r.realSchema(tempSchema)
			if ended || stop.implicit || len(schemas) == 0 && !isTemp {
				continue
			}
			if home := (catalog.Name{Schema: stop.schema, Name: name.Name}); !slices.Contains(names, home) {
				names = append(names, home)
			}
			ended = stop.sure && (exists || isTemp)
		}
		sure = sure && ended
	}
	if len(names) == 0 { // the server refuses, unless it has a schema that the catalog lacks
		r.plan.Missing = true
		return []catalog.Name{name}, false
	}
	return names, sure && len(names) == 1
}

// othersTemp reports whether a schema holds another session's temporary objects.
func (r *resolver) othersTemp(schema string) bool {
	return strings.HasPrefix(schema, tempSchema+"_") && schema != r.scope.settings.TempSchema
}

// systemFirst reports whether built-in routines hide others with the same arguments.
func (r *resolver) systemFirst() bool {
	return !r.scope.now.unknown &&
		!slices.ContainsFunc(r.scope.now.lists, func(path []string) bool { return slices.Index(path, systemSchema) > 0 })
}
