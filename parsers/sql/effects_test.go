package sql_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var defaults = sql.Settings{SearchPath: `"$user", public`, User: pgtest.User}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func load(t testing.TB, db pgtest.Database) sql.Context {
	t.Helper()
	catalog, err := pgcatalog.Load(t.Context(), pgtest.Connect(t, db.OwnerURL()))
	if err != nil {
		t.Fatal(err)
	}
	return sql.Context{Catalog: catalog, Scope: sql.NewScope(defaults)}
}

func offline(settings sql.Settings) sql.Context {
	return sql.Context{Catalog: sql.Builtin(), Scope: sql.NewScope(settings)}
}

func parse(t testing.TB, text string) *sql.Script {
	t.Helper()
	script, err := sql.NewParser().Parse(text)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return script
}

// describe lists a plan's effects in order of the alphabet: implied ones in
// brackets, guarded ones with a !, and implied reads of the catalog left out.
func describe(plan *sql.Plan) string {
	if refusal, ok := errors.AsType[*sql.Error](plan.Problem); ok {
		return "refused " + refusal.Code
	}
	var effects []string
	for _, effect := range plan.Effects {
		text, schema := effect.String(), effect.Target.Segments[0]
		switch {
		case effect.Implied && (schema.Name == "pg_catalog" || schema.Name == "information_schema"):
			continue
		case effect.Implied:
			text = "(" + text + ")"
		case schema.Guarded:
			text += "!"
		}
		effects = append(effects, text)
	}
	// Facts can tell apart an implied effect from the same direct one.
	direct := slices.Clone(effects)
	effects = slices.DeleteFunc(effects, func(e string) bool { return e[0] == '(' && slices.Contains(direct, strings.Trim(e, "()")) })
	return normalize(strings.Join(effects, ", "))
}

func normalize(effects string) string {
	list := strings.Split(strings.ReplaceAll(strings.TrimSpace(effects), "public.", ""), ", ")
	slices.Sort(list)
	return strings.Join(slices.Compact(list), ", ")
}

// Each file has a schema, a line of dashes, and lines of "SQL => effects", with
// public left out. With "A >> B" the effects are those of B, sent after A in one
// transaction. The server must accept the SQL too, unless the line starts with ~.
func TestEffects(t *testing.T) {
	files, err := filepath.Glob("testdata/effects/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			schema, cases, _ := strings.Cut(read(t, file), "\n----\n")
			db := pgtest.New(t)
			server := pgtest.Connect(t, db.SuperuserURL())
			if _, err := server.Exec(t.Context(), schema).ReadAll(); err != nil {
				t.Fatal(err)
			}
			context := load(t, db)
			for line := range strings.Lines(cases) {
				if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
					checkCase(t, context, server, line)
				}
			}
		})
	}
}

func checkCase(t *testing.T, context sql.Context, server *pgconn.PgConn, line string) {
	t.Helper()
	line, invalid := strings.CutPrefix(line, "~")
	arrow := strings.LastIndex(line, " =>")
	messages, want := strings.Split(line[:arrow], " >> "), normalize(line[arrow+3:])
	var plan *sql.Plan
	for _, message := range messages {
		plan = parse(t, message).Resolve(context)
		context.Scope, context.InBlock = plan.After, true
	}
	if got := describe(plan); got != want {
		t.Errorf("%s\n got: %s\nwant: %s", line[:arrow], got, want)
	}
	if invalid {
		return
	}
	if _, err := server.Exec(t.Context(), "begin;"+strings.Join(messages, "\n;")).ReadAll(); err != nil {
		t.Errorf("%s\nthe server says: %v", line[:arrow], err)
	}
	if _, err := server.Exec(t.Context(), "rollback; deallocate all").ReadAll(); err != nil {
		t.Fatal(err)
	}
}
