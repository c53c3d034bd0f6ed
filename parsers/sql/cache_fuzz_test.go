package sql_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

var cacheSeeds = flag.Int("cache-seeds", 1, "how many seeds FuzzTheCacheChangesNothing has for each template")

// In a template ? is a constant, # an integer, ~ the items of a list, and ^ rows.
var cacheTemplates = []string{
	"select * from a where id = ? limit ?", "delete from a where ? = ?", "select lower(?), abs(?)", "select nextval(?)", "select (?).nextval",
	"select set_config(?, ?, false)", "select pg_notify(?, ?)", "update pg_settings set setting = ? where name = ?",
	"set statement_timeout = ?", "set search_path = ?; table a", "explain (analyze ?) delete from a", "select ?; begin read write",
	`select * from U&"!0061" uescape ?`, "prepare p as select nextval(?); execute p", "select ? from a --?\n, b", "select ?::float(?)",
	"select set_config(name, ?, false) from pg_settings where name = ?", "select ? into t", "select dblink_exec(?)",
	"select ?::regclass", "select setval(?::regclass, #)", "select table_to_xml(?, true, true, '')", "select pg_catalog.set_config(?::text, ?, ?)",
	"update pg_settings set setting = ? from b", // refused before its last name is looked up
	"select pgp_sym_encrypt(?, ?)", "fetch # from c", "execute p (?)", "select ?; ; select ';', ?; update a set id = ?", "commit prepared ?",

	"select ?, email from users", "select ?, * from users where id in (~)", "select id, email from users order by #", "select ?; table users",
	"select email, id from users where name = ? and ? in (~)", "select * from users where id = ? union all select ?, * from users",
	"select id from (select id, email from users order by #) t", "select name, email from users group by #, #", "select distinct on (#) id, email from users",
	"select id from (select id, name, email from users group by #) t", "select id from (select distinct on (#) * from people) t",
	"with t as (select id, email from users union all select 1, ? order by #) select id from t", "update users set name = ? where id in (~) returning *",

	"select id from users where id in (~)", "select from a where id not in (~) and ? in (~)", "select from a where (id, id) in (^)",
	"delete from users where name in (select note from orders where id in (~))", "select from checked where e in (~)", "select ? in (~), nextval(?)",
	"insert into orders (id, note) values ^", "insert into checked values ^ on conflict do nothing", "select ?; insert into a values ^; values ^ order by #",
	"with v as (values ^) update a set id = ? from v", "select from a where id in (values ^)", "insert into a select id from a where id in (~)",
	"select public.in(~)", "select public.values(1), ^", "select 1 in (public.in(~), 2)", "select position(? in (~))", "select 1 in (select ~)",
	"merge into a using b on true when not matched then insert values ^", "create table p partition of parted for values in (~)",
}

var (
	cacheConstants = [][]string{
		{"0", "1", "2", "3", "30", "2147483647"}, {"2147483648", "99999999999999999999"}, {"1.5", "0."}, {"$1", "$2"},
		{"'0'", "'s'", "'a'", "'!'", "'jit'", "'role'", "'search_path'", "'lock_timeout'", "'off'", "'users'", "'orders_id_seq'", "'' || ''", "'' from b --'", `'\'`, "'password=x'", "'), (;'"},
	}
	cacheExpressions = []string{"?", "?", "?", "?", "?", "?", "-?", "null", "true", "lower(?)", "?::email", "(select # from b)", "email", "(?)", "? /* , */", "E'\\''", "exists (table users)"}
)

// A family makes texts that are alike: form makes the same choices for each, and value others.
type family struct{ form, value *rand.Rand }

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (f family) fill(template string) string {
	var text strings.Builder
	for _, c := range []byte(template) {
		switch c {
		case '?':
			text.WriteString(pick(f.value, pick(f.form, cacheConstants)))
		case '#':
			text.WriteString(pick(f.value, cacheConstants[0]))
		case '~', '^':
			text.WriteString(f.list(c == '^'))
		default:
			text.WriteByte(c)
		}
	}
	return text.String()
}

// list has items of a few forms, in any number and order.
func (f family) list(rows bool) string {
	forms := make([]uint64, 1+f.form.IntN(3))
	for i := range forms {
		forms[i] = f.form.Uint64()
	}
	items := make([]string, 1+f.value.IntN(7))
	for i := range items {
		item := family{rand.New(rand.NewPCG(pick(f.value, forms), 0)), f.value} //nolint:gosec // seeded, to be repeatable
		if items[i] = item.fill(pick(item.form, cacheExpressions)); rows {
			items[i] = "(" + items[i] + ", " + item.fill(pick(item.form, cacheExpressions)) + ")"
		}
	}
	return strings.Join(items, ", ")
}

// cacheContexts have no rules on columns, a deny, and a mask.
func cacheContexts(f *testing.F) []sql.Context {
	db := pgtest.New(f, columnSchema, `create table a (id int); create table b (id int); create sequence s;
		create function lower(int) returns int return 1; create function abs(text) returns int return 1;
		create function "in"(int, int) returns int stable return 1; create function near(int, numeric) returns bool return true;
		create operator = (leftarg = int, rightarg = numeric, function = near);
		create domain email as text check (lower(1) = 1); create table checked (e email, n int)`)
	catalog, err := pgcatalog.LoadWithLayouts(f.Context(), pgtest.Connect(f, db.OwnerURL()))
	if err != nil {
		f.Fatal(err)
	}
	const targets = `targets = ["public.users.email"]`
	writing := sql.NewScope(defaults)
	return []sql.Context{
		{Catalog: catalog, Scope: sql.NewScope(strict)},
		{Catalog: catalog, Scope: writing, Columns: columnConfig(f, allowAll+block(`deny "d"`, targets, `verbs = ["select"]`)).Columns("reader", "db")},
		{Catalog: catalog, Scope: writing, Columns: columnConfig(f, allowAll+block(`mask "m"`, targets)).Columns("reader", "db")},
	}
}

// FuzzTheCacheChangesNothing sends texts of one template through one parser, and
// compares all that the gateway asks of each with a parse of that text alone.
func FuzzTheCacheChangesNothing(f *testing.F) {
	contexts := cacheContexts(f)
	for _, template := range cacheTemplates {
		for seed := range *cacheSeeds {
			f.Add(template, uint64(seed))
		}
	}
	f.Fuzz(func(t *testing.T, template string, seed uint64) {
		shared := sql.NewParser()
		var sessions sync.WaitGroup
		for session := range uint64(2) {
			sessions.Go(func() {
				value := rand.New(rand.NewPCG(seed, session)) //nolint:gosec // seeded, to be repeatable
				for i := range uint64(9) {
					text := family{rand.New(rand.NewPCG(seed, 2+i%3)), value}.fill(template) //nolint:gosec // likewise
					// Lists are cut only in a text of some length.
					compareWithFullParse(t, shared, text+strings.Repeat(" ", 200), contexts)
				}
			})
		}
		sessions.Wait()
	})
}

func compareWithFullParse(t *testing.T, shared *sql.Parser, text string, contexts []sql.Context) {
	cached, cachedErr := shared.Parse(text)
	fresh, err := sql.ParseUncached(text)
	if err != nil {
		return // if the cache has its shape, the server finds the malformed constant
	}
	if cachedErr != nil {
		t.Errorf("%s: %v", text, cachedErr)
		return
	}
	for i, c := range contexts {
		c.Text = text
		want := outcome(fresh, c)
		for name, got := range outcome(cached, c) {
			if !reflect.DeepEqual(got, want[name]) {
				t.Errorf("%s\n%s in context %d\n got %v\nwant %v", strings.TrimSpace(text), name, i, got, want[name])
				return
			}
		}
	}
}

func outcome(script *sql.Script, c sql.Context) map[string]any {
	plan := script.Resolve(c)
	prepared := (&sql.Prepared{Script: script, Text: c.Text}).Resolve(c)
	tables, lock := script.Redefines(plan, c.Catalog)
	all := map[string]any{
		"effects": plan.Effects, "prepared effects": prepared.Effects, "problem": plan.Problem, "rewrite": plan.Rewrite, "masks": plan.Masks,
		"scope": plan.After, "executes": plan.Executes, "redacted": script.Redact(c.Text), "locks": fmt.Sprint(tables, lock),
		"uncountable": script.Uncountable(plan, c.Catalog),
		"flags": []bool{
			plan.Missing, plan.ChangesCatalog, plan.Unpins, script.Deferred(), script.HidesParams(), script.UsesCursors(), script.OnlyChangesRows(plan, c.Catalog),
		},
	}
	for i, p := range script.Parts(c.Text, plan) {
		count, err := p.Count(c.Text, c, nil)
		all[fmt.Sprint("part ", i)] = []any{strings.TrimSpace(c.Text[p.Start:p.Stop]), p.Changes, p.Returns, p.Defines, p.CopyIn, p.Header, p.Whole, p.Cursor}
		all[fmt.Sprint("count ", i)] = []any{count, err}
	}
	return all
}
