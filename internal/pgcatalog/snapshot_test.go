package pgcatalog_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

func TestASnapshotGivesTheLiveEffects(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	schema, err := os.ReadFile("../../parsers/sql/testdata/cases/schema.sql")
	must(err)
	cases, err := os.ReadFile("../../parsers/sql/testdata/cases/cases.tsv")
	must(err)
	conn := pgtest.Connect(t, pgtest.New(t, string(schema)+`;
		create table parts (id int generated always as identity) partition by range (id);
		create table part partition of parts default;
		create domain checked as text check (value <> first_key());
		create type form as (field checked);
		create view filled as select json_populate_record(f, '{}') from (select null::form as f) s;
		create rule tell as on insert to api_keys do also notify keys`).OwnerURL())
	live, err := pgcatalog.Load(t.Context(), conn)
	must(err)
	entries, err := pgcatalog.Entries(t.Context(), conn)
	must(err)
	text, err := (&catalog.Snapshot{Entries: entries}).Encode()
	must(err)
	saved, err := catalog.DecodeSnapshot(text)
	must(err)
	offline := catalog.New(saved.Entries)

	statements := []string{"insert into parts default values", "insert into api_keys values (0)", "delete from customers", "drop table api_keys cascade"}
	statements = append(statements, "table filled", "alter table orders drop id")
	for line := range strings.Lines(string(cases)) {
		statements = append(statements, line[strings.LastIndex(line, "\t")+1:])
	}
	parser, scope, compared := sql.NewParser(), sql.NewScope(sql.Settings{SearchPath: "public", User: "app", ClientEncoding: "UTF8"}), 0
	for _, statement := range statements {
		script, err := parser.Parse(statement)
		if err != nil {
			continue
		}
		effects := func(known *sql.Catalog) (lines []string) {
			plan := script.Resolve(sql.Context{Catalog: known, Scope: scope})
			for _, effect := range plan.Effects {
				lines = append(lines, fmt.Sprint(effect.Verb, effect.Target.Segments, effect.Implied))
			}
			return append(slices.Sorted(slices.Values(lines)), fmt.Sprint(plan.Problem, plan.Missing))
		}
		if compared++; !slices.Equal(effects(offline), effects(live)) {
			t.Errorf("%s\nsaved: %q\n live: %q", statement, effects(offline), effects(live))
		}
	}
	if compared < 50 {
		t.Errorf("only %d statements were compared", compared)
	}
	t.Logf("%d statements, %d bytes", compared, len(text))
	if _, err := catalog.DecodeSnapshot(text[:len(text)-5]); err == nil {
		t.Error("a line cut short was accepted")
	}
}
