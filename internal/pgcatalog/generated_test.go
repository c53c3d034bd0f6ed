package pgcatalog_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/regresssql"
	"github.com/wirelatch/wirelatch/internal/sqlgen"
)

// Every relation has the columns id and n, so that any fits any statement.
const generatedSchema = `
create table a (id int primary key, n int);
create table b (id int primary key references a on delete cascade on update cascade, n int);
create table c (id int references b on delete set null on update set null, n serial);
create table parted (id int, n int) partition by range (id);
create table low partition of parted for values from (0) to (3);
create table high partition of parted default;
create table parent (id int, n int);
create table child () inherits (parent);
create table ruled (id int, n int);
create rule copies as on insert to ruled do also insert into parent values (new.id, (select max(n) from parted));
create rule clears as on delete to ruled do instead delete from b where id = old.id;
create view v as select * from b where id not in (select n from child where n is not null);
create view w as select * from v;
create materialized view m as table w;
create schema other;
create table other.a (id int, n int);
create view other.v as table parted;
create sequence s;
insert into a select i, i from generate_series(1, 6) i;
insert into b table a; insert into c table a; insert into parted table a; insert into ruled values (1, 1);`

var grammar = sqlgen.Grammar{
	"table":  {"a", "b", "c", "parted", "low", "parent", "child", "ruled", "v", "w", "A", `"b"`, "public.a", "other.a", "other.v", "fresh"},
	"cte":    {"x", "a", "v", "parent"},
	"source": {"<table>", "<table>", "only <table>", "m", "<cte>", "(<select>)", "lateral (<select>)"},
	"value": {
		"1", "2", "7", "length('delete from a')", "(select max(id) from <source> t)", "coalesce(<value>, <value>)",
		"case when <test> then <value> end", "(array[<value>])[<value>]", "<value> + <value>", "(select count(*)::int from (<select>) t)",
		"<builtin>",
	},
	"builtin": {"(random() * 3)::int", "nextval('s')::int", "txid_current()::int", "pg_backend_pid()", "lo_create(0)::int", "('s'::regclass).nextval::int"},
	"test":    {"true", "<value> < 4", "exists (<select>)", "<value> in (select id from <source> t)", "not <test>"},
	"select": {
		"select id, n from <source> t", "select id, <value> as n from <source> t where <test>", "table <table>",
		"select t.id, u.n from <source> t join <source> u using (id)", "(<select>) union all (<select>)",
		"select id, n from <source> t order by <value> + id limit <value>", "select * from (with <cte> as (<select>) table <cte>) t",
		"select id, n from <table> t for update", "select id, max(n) filter (where <test>) as n from <source> t group by id having <test>",
	},
	"write": {
		"delete from <table>", "delete from <table> t using <source> u where t.id = u.id and <test>", "insert into <table> <select>",
		"insert into <table> (id) values (<value> + 10)", "update <table> set n = <value> where id < <value>", "update <table> set id = id + 20",
		"insert into <table> values (1, <value>) on conflict (id) do update set n = <value>", "update <table> set (id, n) = (<select> limit 1)",
	},
	"statement": {
		"<select>", "<select>", "<select>", "<write>", "<write> returning <value>", "with <cte> as (<select>) <write>",
		"with <cte> as (<write> returning 1 as id, 2 as n) select * from (<select>) t", "explain <write>", "explain analyze <write>",
		"with recursive <cte> as (<select>), y as (<select>) table y", "copy (<select>) to stdout", "select * into made from (<select>) t",
		"merge into <table> t using <source> u on t.id = u.id when matched and <test> then delete when not matched then insert values (u.id)",
	},
	"change": {
		"set search_path = other, public", "set local search_path = public, other", "select set_config('search_path', 'other, public', true)",
		"reset search_path", "create temp table <cte> (id int, n int)", "create temp view <cte> as <select>", "create view fresh as <select>",
		"create table fresh (id int references a on delete cascade, n int); insert into fresh values (1, 1)", "drop table <table> cascade",
		"alter table <table> rename to fresh", "create table fresh () inherits (<table>)", "rollback to start",
		"create rule extra as on update to <table> do also <write>", "create or replace view v as <select>",
	},
}

func TestGeneratedStatementsAgreeWithTheServer(t *testing.T) {
	var counts tally
	o := newOracle(t, pgtest.New(t, generatedSchema).OwnerURL(), &counts)
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded, to be repeatable
	for round := range 250 {
		run := func(text string) error { return o.run(fmt.Sprint("round ", round), regresssql.Statement{Text: text}) }
		must := func(text string) {
			if err := run(text); err != nil {
				t.Fatalf("%s: %v", text, err)
			}
		}
		must("begin; savepoint start")
		for range round % 4 {
			if run(grammar.Generate(random, "<change>")) != nil {
				must("rollback to start")
			}
		}
		for range 6 { // tried only, so that no lock from one hides the same lock from the next
			text := grammar.Generate(random, "<statement>")
			script, err := o.parser.Parse(text)
			if err == nil {
				o.statements++
				o.try(fmt.Sprint("round ", round), text, script.Resolve(o.context))
			}
		}
		must("rollback")
	}
	counts.report(t)
	if counts.readOnly < 200 || counts.tables < 1000 {
		t.Error("too few statements were valid to show anything")
	}
}
