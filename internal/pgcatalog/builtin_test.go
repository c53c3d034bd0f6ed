package pgcatalog_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var update = flag.Bool("update", false, "add this server's built-in names to the offline catalog")

const builtinFile = "../../parsers/sql/catalog/builtin.txt"

// Functions that SQL cannot call, and indexes, are left out to keep the list small.
const builtinQuery = `
select string_agg(concat_ws(' ', kind, nspname, name), E'\n') from (
	select 'relation', relnamespace, relname::text from pg_class where relkind in ('r', 'v')
	union select 'type', typnamespace, typname from pg_type where typrelid = 0 and typname !~ '^_'
	union select 'operator', oprnamespace, oprname from pg_operator
	union select case when bool_or(provolatile = 'v') then 'volatile' else 'stable' end, pronamespace, proname from pg_proc
		where 'internal'::regtype <> all (proargtypes) group by 2, 3
) as names (kind, schema, name) join pg_namespace n on n.oid = schema`

// The list is the union over the supported versions, so each must be within it.
func TestBuiltinNames(t *testing.T) {
	file, err := os.ReadFile(builtinFile)
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string][]string{} // by kind and schema
	for line := range strings.Lines(string(file)) {
		words := strings.Fields(line)
		group := words[0] + " " + words[1]
		listed[group] = append(listed[group], words[2:]...)
	}
	for line := range strings.Lines(pgtest.New(t).Value(t, builtinQuery)) {
		words := strings.Fields(line)
		if group := words[0] + " " + words[1]; !slices.Contains(listed[group], words[2]) {
			listed[group] = append(listed[group], words[2])
			if !*update {
				t.Errorf("%s lacks %s; run go generate ./parsers/sql/...", builtinFile, words)
			}
		}
	}
	if !*update {
		return
	}
	var text strings.Builder
	for _, group := range slices.Sorted(maps.Keys(listed)) {
		for names := range slices.Chunk(slices.Sorted(slices.Values(listed[group])), 16) {
			fmt.Fprintln(&text, group, strings.Join(names, " "))
		}
	}
	if err := os.WriteFile(builtinFile, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
}
