package pgcatalog_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/sqlgen"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// The server checks privileges on just the table that is named, and on all that
// a view selects, so only statements on plain tables can agree exactly. It also
// skips a WITH query that nothing uses, and takes (t).f for one column.
var inexact = regexp.MustCompile(`admins|people|crossed|chosen|with contacts|\(t\)\.`)

func TestColumnEffectsAgreeWithPrivileges(t *testing.T) {
	db := pgtest.New(t, sqlgen.ColumnSchema)
	conn := pgtest.Connect(t, db.SuperuserURL())
	exec := func(text string) error { return conn.Exec(t.Context(), text).Close() }
	// Each role lacks one column of users.
	others := map[string]string{"name": "id, email", "email": "id, name"}
	for column, rest := range others {
		if err := exec(fmt.Sprintf(`create role %[1]s; grant all on all tables in schema public to %[1]s;
			revoke select on users from %[1]s; grant select (%[2]s) on users to %[1]s`, db.Name+column, rest)); err != nil {
			t.Fatal(err)
		}
	}
	catalog, err := pgcatalog.LoadWithLayouts(t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	context := sql.Context{
		Catalog: catalog, Scope: sql.NewScope(sql.Settings{SearchPath: "public"}),
		Columns: sql.NewColumnRules([]policy.Scope{{Targets: []policy.Located{{Text: "public.users.*"}}}}),
	}
	parser, random := sql.NewParser(), rand.New(rand.NewPCG(5, 6)) //nolint:gosec // seeded, to be repeatable
	agreed := map[bool]int{}
	for range 1500 {
		text := sqlgen.Columns.Generate(random, "<statement>")
		script, err := parser.Parse(text)
		if err != nil {
			continue
		}
		effects := script.Resolve(context).Effects
		for column := range others {
			failure, _ := errors.AsType[*pgconn.PgError](exec("begin; set local role " + db.Name + column + ";" + text))
			if err := exec("rollback"); err != nil {
				t.Fatal(err)
			}
			needs := failure != nil && failure.Code == "42501"
			reads := slices.ContainsFunc(effects, func(e policy.Effect) bool {
				return e.String() == "select public.users" || e.String() == "select public.users."+column
			})
			switch {
			case needs && !reads && !strings.Contains(text, "people") && !strings.Contains(text, "crossed"):
				t.Errorf("%s\nneeds users.%s, but has %v", text, column, effects)
			case failure != nil && !needs, inexact.MatchString(text):
			case needs == reads:
				agreed[reads]++
			default:
				t.Errorf("%s\ndoes not need users.%s, but has %v", text, column, effects)
			}
		}
	}
	t.Logf("agreed that %d read the column and %d do not", agreed[true], agreed[false])
	if agreed[true] < 100 || agreed[false] < 100 {
		t.Error("too few agreed")
	}
}
