package fuzz

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/sqlgen"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// activity is the server's own count of scans, inserts, updates and deletes.
const activity = `select s.nspname, relname, pg_stat_get_xact_numscans(c.oid), pg_stat_get_xact_tuples_inserted(c.oid),
	pg_stat_get_xact_tuples_updated(c.oid), pg_stat_get_xact_tuples_deleted(c.oid)
	from pg_class c join pg_namespace s on s.oid = relnamespace where c.oid >= 16384 and relkind in ('r', 'm') order by c.oid`

// Each table that the server scans or changes for a text has an effect that says so.
// In the text, a <symbol> of the grammar stands for a random piece of SQL.
func FuzzSQLEffects(f *testing.F) {
	db := pgtest.New(f, sqlgen.ColumnSchema, `create schema other; create table other.users as table users;
		create table toys (id int references contacts on delete cascade on update set null); insert into toys values (1);
		create table log (id int); create rule logs as on delete to pets do also insert into log values (old.id)`)
	conn := pgtest.Connect(f, db.OwnerURL()+"&statement_timeout=2s&jit=off&enable_indexscan=off&enable_bitmapscan=off")
	catalog, err := pgcatalog.Load(f.Context(), conn)
	must(f, err)
	scope := sql.NewScope(sql.Settings{SearchPath: "public", User: pgtest.User})
	for _, text := range []string{
		"<statement>", "<write>; <select>", "with d as (<write>) select 1", "delete from contacts", "update contacts set id = id + 9", "delete from pets",
		`select from U&"\0075sers", other . /* a /* b */ */ "users" -- c`, "select $a$;$a$, E'\\''; table people", "explain (analyze 1) <write>",
		"set local search_path = other; update users set id = 1", "select set_config('search_path', 'other', true); table users",
		"select query_to_xml('table users', true, true, '')", "insert into users values (1, '') on conflict (id) do update set name = ''",
		"merge into toys using pets on true when matched then delete", "declare c cursor for <select>; fetch c", "select (select count(*) from only low).abs",
	} {
		f.Add(text, uint64(1))
	}
	symbol := regexp.MustCompile(`<[a-z]+>`)
	unknown := func(name string) bool { return sqlgen.Columns[strings.Trim(name, "<>")] == nil }
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		if !slices.ContainsFunc(symbol.FindAllString(text, -1), unknown) {
			text = sqlgen.Columns.Generate(rand.New(rand.NewPCG(seed, 0)), text) //nolint:gosec // it must repeat
		}
		script, err := sql.NewParser().Parse(text)
		if err != nil {
			sql.RedactUnparsed(text) // as for the audit log
			return
		}
		script.Redact(text)
		plan := script.Resolve(sql.Context{Catalog: catalog, Scope: scope, InBlock: true})
		if plan.Problem != nil || !staysInTransaction(text, plan) {
			return
		}
		run := func(text string) ([][][]byte, error) {
			results, err := conn.Exec(t.Context(), text).ReadAll()
			if err != nil || len(results) == 0 {
				return nil, err
			}
			return results[len(results)-1].Rows, nil
		}
		before, err := run("begin;" + activity)
		must(t, err)
		_, _ = run(text) // if it fails, so does the next
		after, _ := run(activity)
		_, err = run("rollback")
		must(t, err)
		for i, row := range after {
			schema, table := string(row[0]), string(row[1])
			for column, verb := range []policy.Verb{"", "insert", "update", "delete"} {
				if string(row[2+column]) != string(before[i][2+column]) && !has(plan.Effects, verb, schema, table) {
					t.Errorf("%s\nhas no effect %q on %s.%s among %v", text, verb, schema, table, plan.Effects)
				}
			}
		}
	})
}

// staysInTransaction reports whether a rollback will undo the text.
func staysInTransaction(text string, plan *sql.Plan) bool {
	text = strings.ToLower(text)
	return plan.Steps == nil && !plan.ChangesCatalog &&
		!slices.ContainsFunc([]string{"commit", "end", "rollback", "abort", "prepare", "stdin"}, func(word string) bool { return strings.Contains(text, word) }) &&
		!slices.ContainsFunc(plan.Effects, func(e policy.Effect) bool { return e.Verb == "call" || e.Verb == "admin" })
}
