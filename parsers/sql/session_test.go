package sql_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

func TestWhatAScriptChanges(t *testing.T) {
	for text, want := range map[string]string{
		"begin; select 1; update t set a = 1; savepoint s; release s; show all; fetch c": "",
		"commit":                               "deferred",
		"rollback to s":                        "deferred",
		"set timezone = 'UTC'":                 "deferred",
		"lock t; copy t to stdout":             "deferred",
		"vacuum":                               "deferred",
		"set search_path = a":                  "deferred scope",
		"reset all":                            "deferred scope",
		"reset client_encoding":                "deferred scope",
		"discard all":                          "deferred scope",
		"create table t ()":                    "deferred scope catalog",
		"select 1 into t":                      "deferred scope catalog",
		"do ''":                                "deferred scope catalog",
		"call p()":                             "deferred scope catalog",
		"select set_config('role', 'a', true)": "deferred scope bound",
	} {
		c, script := offline(defaults), parse(t, text)
		plan := script.Resolve(c)
		var got []string
		for i, is := range []bool{script.Deferred(), plan.After != c.Scope, plan.ChangesCatalog, plan.Bound != c.Scope} {
			if is {
				got = append(got, []string{"deferred", "scope", "catalog", "bound"}[i])
			}
		}
		if strings.Join(got, " ") != want || plan.After.Settled() != (plan.After == c.Scope) {
			t.Errorf("%s: %v, want %s", text, got, want)
		}
	}
}

func TestAnErrorMayUndoChanges(t *testing.T) {
	c := load(t, pgtest.New(t, "create table t (); create schema a; create table a.t ()"))
	c.Scope = parse(t, "set search_path = a; create temp table t ()").Resolve(c).After.AfterError()
	if got, want := describe(parse(t, "table t").Resolve(c)), "select a.t, select pg_temp.t, select t"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestCommittedTemporaryTables(t *testing.T) {
	db := pgtest.New(t, "create table t ()")
	own := defaults
	own.TempSchema = pgtest.Value(t, pgtest.Connect(t, db.OwnerURL()), "create temp table t (); select pg_my_temp_schema()::regnamespace")
	c := load(t, db)
	if got := describe(parse(t, "table t").Resolve(c)); got != "select t" {
		t.Errorf("in another session: %s", got)
	}
	c.Scope = sql.NewScope(own)
	if got := describe(parse(t, "table t; table pg_temp.t; table "+own.TempSchema+".t").Resolve(c)); got != "select pg_temp.t" {
		t.Errorf("in its own: %s", got)
	}
}

func TestMissing(t *testing.T) {
	c := load(t, pgtest.New(t, "create table t (id int)"))
	for text, want := range map[string]bool{
		"select t.id, t.ctid, lower('a'), 1::int8 from t, unnest('{}'::int[], '{}'::int[]) u": false, "create table u (id serial); table u": false,
		"table u": true, "select f()": true, "select t.f from t": true, "select 1::d": true, "select 1 ### 1": true,
	} {
		if got := parse(t, text).Resolve(c).Missing; got != want {
			t.Errorf("%s: Missing is %v", text, got)
		}
	}
}

func TestSteps(t *testing.T) {
	plan := parse(t, "select 1;; prepare p as select dblink_connect('password=x'); execute p; deallocate p; deallocate all").Resolve(offline(defaults))
	if len(plan.Steps) != 5 || plan.Steps[1].Prepare == nil {
		t.Fatalf("%+v", plan.Steps)
	}
	want := []sql.Step{{}, {Prepare: plan.Steps[1].Prepare, Name: "p"}, {}, {Name: "p"}, {DeallocateAll: true}}
	if !slices.Equal(plan.Steps, want) || !slices.Equal(plan.Executes, []string{"prepare p as select dblink_connect('password=[redacted]')"}) {
		t.Errorf("%+v, %q", plan.Steps, plan.Executes)
	}
}

func TestExecuteAsksTheSessionEachTime(t *testing.T) {
	c, execute := offline(defaults), parse(t, "execute p")
	for text, want := range map[string]string{"table a": "select a", "delete from a": "delete a", "execute p": "refused 42501"} {
		c.Prepared = func(string) *sql.Prepared { return &sql.Prepared{Script: parse(t, text), Text: text} }
		if got := describe(execute.Resolve(c)); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestAPreparedPlanOutlivesShadowing(t *testing.T) {
	db := pgtest.New(t, "create schema app; create table public.t as select 'old'")
	server := pgtest.Connect(t, db.OwnerURL())
	pgtest.Value(t, server, "prepare p as table t; execute p")
	prepared := &sql.Prepared{Script: parse(t, "table t"), Since: load(t, db).Catalog}
	db.Run(t, "create table app.t as select 'new'")
	if got := pgtest.Value(t, server, "execute p"); got != "old" {
		t.Fatalf("the server read the %s table", got)
	}
	c := load(t, db)
	if got := describe(prepared.Resolve(c)); got != "select app.t, select t" {
		t.Errorf("prepared before: %s", got)
	}
	prepared.Since = c.Catalog
	if got := describe(prepared.Resolve(c)); got != "select app.t" {
		t.Errorf("prepared after: %s", got)
	}
}

func TestCallsByOID(t *testing.T) {
	db := pgtest.New(t, "create function valid(int) returns bool return true; create domain d as int check (valid(value))")
	c := load(t, db)
	oid := func(expression string) uint32 {
		number, err := strconv.ParseUint(db.Value(t, "select "+expression+"::oid"), 10, 32)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(number)
	}
	script := parse(t, "select $1")
	for param, want := range map[string]string{"int": "", "d": "call valid", "d[]": "call valid"} {
		prepared := &sql.Prepared{Script: script, ParamOIDs: []uint32{oid("'" + param + "'::regtype")}}
		if got := describe(prepared.Resolve(c)); got != want {
			t.Errorf("a parameter of type %s: %q, want %q", param, got, want)
		}
	}
	for function, want := range map[string]string{
		"pg_catalog.now": "call pg_catalog.now", "public.valid": "call valid",
		"pg_catalog.nextval": "call pg_catalog.nextval, insert *.*", "pg_catalog.set_config": "refused 42501",
	} {
		if plan, name := sql.FunctionCall(oid("'"+function+"'::regproc"), c); describe(plan) != want || name != function {
			t.Errorf("%s: %s of %s, want %s", function, describe(plan), name, want)
		}
	}
	if plan, _ := sql.FunctionCall(4_000_000_000, c); !plan.Missing || plan.Problem == nil {
		t.Errorf("an unknown function: %+v", plan)
	}
}

func TestLongScriptsAreJudged(t *testing.T) {
	c := load(t, pgtest.New(t, "create extension citext; create table t (id int, name citext)"))
	var migration strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&migration, "create table t%d (id serial primary key, name text); insert into t%[1]d values (1, lower('A'));", i)
	}
	for text, effects := range map[string]int{
		migration.String(): 2000,
		"select * from t where id in (" + strings.Repeat("1,", 50_000) + "1)":               1,
		"insert into t values " + strings.Repeat("(1, lower('a')),", 10_000) + "(1, '')":    1,
		strings.Repeat("select t.id from t where name = 'a' union all ", 1000) + "select 1": 1,
	} {
		if plan := parse(t, text).Resolve(c); plan.Problem != nil || len(plan.Effects) != effects {
			t.Errorf("%.50s: %d effects, %v", text, len(plan.Effects), plan.Problem)
		}
	}
}

func TestNamesThatDependOnTheServersEncoding(t *testing.T) {
	db := pgtest.New(t)
	latin := pgtest.Database{Server: db.Server, Name: db.Name + "_latin"}
	if err := db.Exec(t.Context(), db.SuperuserURL(), "create database "+latin.Name+" owner app encoding 'LATIN1' template template0"); err != nil {
		t.Fatal(err)
	}
	latin.Run(t, `create table keys (); create view U&"cl\00e9s" as table keys`)
	c := load(t, latin)
	for text, want := range map[string]string{"table clés": `(select keys), select "clés"`, "table CLÉS": `select "clÉs", select *.*`} {
		if got := describe(parse(t, text).Resolve(c)); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestResetReturnsToTheLoginPath(t *testing.T) {
	c := load(t, pgtest.New(t, "create table t (); create schema a; create table a.t (); create schema b; create table b.t ()"))
	c.Scope = sql.NewScope(sql.Settings{SearchPath: "a", User: pgtest.User, ResetPath: defaults.SearchPath, LoginUser: pgtest.User})
	for text, want := range map[string]string{
		"reset all": "select t", "discard all": "select t", "set search_path to default; reset role": "select t",
		"set local search_path to default": "select a.t, select t", "begin; reset all; rollback": "select a.t, select t",
	} {
		if got := describe(parse(t, text+"; table t").Resolve(c)); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}
