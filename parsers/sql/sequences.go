package sql

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// drawSequences adds an implied effect on the sequences behind a default.
func (r *resolver) drawSequences(definition *catalog.Definition) {
	for _, use := range definition.Uses() {
		sequence := use.Operand
		if use.Verb == verbInsert {
			sequence = use.Object
		}
		if r.view.Relation(sequence).Kind == catalog.Sequence {
			r.emitObject(verbInsert, sequence, true)
		}
	}
}

func (r *resolver) useSequence(conduct conduct, sequences []ref) {
	defer func(outer facts) { r.facts = outer }(r.facts)
	verb := verbUpdate
	if r.facts.hasWhere = conduct == drawsSequence; r.facts.hasWhere {
		verb = verbInsert
	}
	r.use(sequences, access{verb: verb})
}

// sequenceNamed returns what the first argument of nextval or setval may be.
func (r *resolver) sequenceNamed(arg *syntax.Node) []ref {
	// A definition would look the table up anew each time that it runs.
	if arg.Kind() != "FuncCall" || r.defining || !r.isSerialLookup(nameOf(arg.Get("funcname"))) {
		return r.relationsIn(arg, "regclass")
	}
	var sequences []ref
	for _, table := range r.relationsIn(arg.Get("args").Item(0), "text") {
		owned := r.ownedSequences(table.id, "")
		for _, id := range owned {
			sequences = append(sequences, ref{id: id})
		}
		if len(owned) == 0 || r.scope.overlay != nil { // whichever it is, it is in its table's schema
			sequences = append(sequences, ref{name: catalog.Name{Schema: table.name.Schema}})
		}
	}
	return sequences
}

func (r *resolver) isSerialLookup(name catalog.Name) bool {
	refs := r.find(catalog.Functions, name)
	return name.Name == "pg_get_serial_sequence" && len(refs) == 1 && refs[0].id.Builtin()
}

// relationsIn resolves the name in a string constant.
func (r *resolver) relationsIn(arg *syntax.Node, typeName string) []ref {
	text, _ := stringConstant(arg, typeName)
	parts, ok := splitNames(text, '.')
	if !ok || strings.Trim(text, "0123456789") == "" || len(parts) == 0 { // an OID, or not a constant
		return []ref{{name: anything}}
	}
	name := catalog.Name{Name: parts[len(parts)-1]}
	if len(parts) > 1 {
		name.Schema = parts[len(parts)-2]
	}
	return r.resolve(catalog.Relations, name)
}

// ownedSequences returns those of a column, or if that is "" of the whole table.
func (r *resolver) ownedSequences(table catalog.ID, column string) []catalog.ID {
	var owned []catalog.ID
	_, exact := r.view.Columns(table)
	for _, definition := range r.view.Definitions(table) {
		if !r.spend(1) || definition.Event != catalog.Owns {
			continue
		}
		for _, use := range definition.Uses() {
			if column == "" || !exact || slices.Contains(use.Columns, column) {
				owned = append(owned, use.Object)
			}
		}
	}
	return owned
}

// dropSequences deals with the sequences that go with a table or column.
func (r *resolver) dropSequences(table catalog.ID, column string, cascade bool) {
	for _, sequence := range r.ownedSequences(table, column) {
		r.emitObject(verbDrop, sequence, true)
		if !cascade {
			continue
		}
		family := map[catalog.ID]bool{} // whose defaults go anyway
		for _, id := range r.closure([]catalog.ID{table}, r.view.Children) {
			family[id] = true
		}
		for _, d := range r.view.Dependents(sequence) {
			if !family[d.Object] {
				r.dropDependent(d)
			}
		}
	}
}
