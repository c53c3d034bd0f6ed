package pgcatalog_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

func TestAMirrorFollowsDefinitions(t *testing.T) {
	mirror := new(pgcatalog.Mirror)
	db := pgtest.New(t, "create table t (id int primary key, n int); create table u (id int not null, n int)")
	conn, superuser := pgtest.Connect(t, db.OwnerURL()), pgtest.Connect(t, db.SuperuserURL())
	before := current(t, mirror, conn)
	changes := func(statement string) bool {
		if err := superuser.Exec(t.Context(), statement).Close(); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
		last := before
		before = current(t, mirror, conn)
		return before != last
	}
	for _, statement := range []string{"select 1", "insert into t select generate_series(1, 500)", "analyze", "delete from t", "vacuum freeze"} {
		if changes(statement) {
			t.Errorf("%s changed the catalog", statement)
		}
	}
	role := db.Name + "_readers"
	for _, statement := range []string{
		"alter table t rename n to m", "alter table t rename m to n", "alter table u inherit t", "alter table u no inherit t",
		"alter table u add constraint k foreign key (id) references t", "alter table u drop constraint k", "alter table u alter n set default 1",
		// Each of these changes only the parts of a relation.
		"alter table u alter n set default 2", "alter table u rename n to k", "alter table u rename k to n", "alter table u alter n set not null",
		"alter table u add constraint k foreign key (id) references t", "alter table u rename constraint k to l", "alter table u alter constraint l deferrable",
		"create trigger g before update on u for each row execute function suppress_redundant_updates_trigger()", "alter trigger g on u rename to h",
		"drop trigger h on u", "alter table u drop constraint l", "alter table u alter n drop default",
		"create type pair as (a int)", "alter type pair rename attribute a to b",
		"create view v as select 1", "create or replace view v as select 2", `alter view v rename "?column?" to c`,
		"create rule r as on insert to t do nothing", "drop rule r on t",
		"create function f(int, int) returns int return 1", "alter function f stable", "alter extension plpgsql add function f",
		"create operator ### (leftarg = int, rightarg = int, function = f)", "create domain d as int", "alter domain d add check (value > 0)",
		"create cast (t as int) with inout", "create policy p on t using (true)", "alter policy p on t using (f(1, 1) = 1)",
		"create schema s; create role " + role, "grant usage on schema s to " + role, "grant " + role + " to app", "alter table t set schema s",
	} {
		if !changes(statement) {
			t.Errorf("%s left the catalog as it was", statement)
		}
	}
	if current(t, mirror, pgtest.Connect(t, db.OwnerURL())) != before {
		t.Error("another connection finds a change")
	}
}

func TestAMirrorFollowsAChangeThatWasUnderWay(t *testing.T) {
	mirror := new(pgcatalog.Mirror)
	db := pgtest.New(t, "create table t (n int)")
	conn, other := pgtest.Connect(t, db.OwnerURL()), pgtest.Connect(t, db.OwnerURL())
	pgtest.Value(t, other, "begin; alter table t rename n to m; select 1")
	before := current(t, mirror, conn)
	pgtest.Value(t, other, "commit; select 1")
	if current(t, mirror, conn) == before {
		t.Error("the catalog is as it was")
	}
}

func TestWritesCostNoScanOfTheColumns(t *testing.T) {
	mirror := new(pgcatalog.Mirror)
	db := pgtest.New(t, "create table t (n int)")
	conn := pgtest.Connect(t, db.OwnerURL())
	// Autovacuum, or a flood of changes in another database, can cost one now and then.
	const rounds = 20
	for range rounds {
		pgtest.Value(t, conn, "insert into t values (1) returning n")
		current(t, mirror, conn)
	}
	const scans = "select generic_plans + custom_plans from pg_prepared_statements where name = 'wirelatch_parts'"
	if got, _ := strconv.Atoi(pgtest.Value(t, conn, scans)); got == 0 || got == rounds {
		t.Errorf("%d scans in %d rounds", got, rounds)
	}
}

func TestLoadNeedsNoLockAndNoSearchPath(t *testing.T) {
	db := pgtest.New(t, `create table t (id serial check (id > 0)); create view v as table t; create table pg_class (); create table pg_rewrite ();
		create function hashtext(text) returns int return 1 / 0`)
	pgtest.Value(t, pgtest.Connect(t, db.OwnerURL()), "begin; lock v; select 1")
	conn := pgtest.Connect(t, db.OwnerURL()+"&search_path=public,pg_catalog&lock_timeout=1s")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	catalog, err := pgcatalog.Load(ctx, conn)
	if err != nil || conn.TxStatus() != 'I' {
		t.Fatal(err, conn.TxStatus())
	}
	script, err := sql.NewParser().Parse("table v")
	if err != nil {
		t.Fatal(err)
	}
	plan := script.Resolve(sql.Context{Catalog: catalog, Scope: sql.NewScope(sql.Settings{SearchPath: "public"})})
	if got := fmt.Sprint(plan.Effects); got != "[select public.v select public.t]" {
		t.Error(got)
	}
}

func TestAFailedLoadLeavesTheConnectionUsable(t *testing.T) {
	db := pgtest.New(t)
	pgtest.Value(t, pgtest.Connect(t, db.SuperuserURL()), "revoke select on pg_rewrite from public; select 1")
	conn := pgtest.Connect(t, db.OwnerURL())
	if _, err := pgcatalog.Load(t.Context(), conn); err == nil || conn.TxStatus() != 'I' {
		t.Errorf("%v, status %c", err, conn.TxStatus())
	}
}

func BenchmarkCatalog(b *testing.B) {
	for _, tables := range []int{10, 10_000} {
		db := pgtest.New(b, fmt.Sprintf(`do $$ begin for i in 1..%d loop
			execute format('create table t%%s (id int primary key, a int, b int, c int, d date default now(), parent int references t%%1$s)', i);
			if i %% 10 = 0 then execute format('create view v%%s as table t%%1$s', i); commit; end if;
		end loop; end $$`, tables), "analyze")
		conn, side, mirror := pgtest.Connect(b, db.OwnerURL()), pgtest.Connect(b, db.OwnerURL()), new(pgcatalog.Mirror)
		current(b, mirror, conn)
		b.Run(fmt.Sprint(tables, " tables/load"), func(b *testing.B) {
			for b.Loop() {
				if _, err := pgcatalog.Load(b.Context(), side); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint(tables, " tables/check idle"), func(b *testing.B) {
			for b.Loop() {
				current(b, mirror, conn)
			}
		})
		b.Run(fmt.Sprint(tables, " tables/check after a commit"), func(b *testing.B) {
			for b.Loop() {
				pgtest.Value(b, conn, "select txid_current()")
				current(b, mirror, conn)
			}
		})
		b.Run(fmt.Sprint(tables, " tables/update after a grant"), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				pgtest.Value(b, conn, fmt.Sprintf("grant select on t%d to public; select 1", i*997%tables+1))
				current(b, mirror, conn)
			}
		})
	}
}
