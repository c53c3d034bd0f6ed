package catalog

import (
	_ "embed"
	"strings"
	"sync"
)

//go:generate go test ../../../internal/pgcatalog -run TestBuiltinNames -update

// builtinNames has lines of a kind, a schema and names of that kind.
//
//go:embed builtin.txt
var builtinNames string

// Builtin returns the catalog of an empty database with the schema public. It
// knows names alone: no columns, arguments or real OIDs.
var Builtin = sync.OnceValue(func() *Catalog {
	var entries []Entry
	var count uint32
	name := func(class Class, name Name) ID {
		count++
		entries = append(entries, Naming{ID: class.ID(count), Name: name})
		return class.ID(count)
	}
	for _, schema := range []string{"pg_catalog", "information_schema", "public"} {
		name(Schemas, Name{Name: schema})
		entries = append(entries, &Schema{Name: schema, Public: true})
	}
	for line := range strings.Lines(builtinNames) {
		words := strings.Fields(line)
		for _, word := range words[2:] {
			qualified := Name{words[1], word}
			switch kind := words[0]; kind {
			case "relation":
				name(Relations, qualified)
			case "type":
				name(Types, qualified)
			case "operator":
				routine := &Routine{ID: name(Operators, qualified), AnyArgs: true}
				entries = append(entries, routine)
			default: // volatile or stable
				routine := &Routine{ID: name(Functions, qualified), AnyArgs: true, Volatility: kind[0]}
				entries = append(entries, routine)
			}
		}
	}
	return New(entries)
})
