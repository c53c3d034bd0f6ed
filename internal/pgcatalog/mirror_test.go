package pgcatalog_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/sqlgen"
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

var mirrorChanges = flag.Int("mirror-changes", 40, "how many random changes TestAMirrorEqualsAFreshCatalog makes after its fixed ones")

// Each step of the loop makes objects that refer to those of earlier ones, and so across shards.
const mirroredSchema = `
create schema s1; create schema s2; create domain d1 as int; create domain d2 as int; create type pair as (a int, b int);
create function f1(int) returns int immutable return 1; create function f2(int) returns int immutable return 2;
create function caller() returns int language plpgsql as 'begin return f1(1); end';
create function fires() returns trigger language plpgsql as 'begin return new; end';
create sequence q1; create sequence q2;
create table parted (id int not null, a int, b int) partition by list (id);
create table t1 (id int primary key, a int unique, b int, g int generated always as (id) stored unique);
do $$ begin for i in 2..6 loop
	for j in 1..8 loop execute format('create table filler_%s_%s ()', i, j); end loop;
	execute format('create table t%s (id int primary key, a int unique, b int)', i);
	execute format('create view v%s as select id, a from t%s', i, i - 1);
end loop; end $$;
create table far (a int references t1 (a), g int references t1 (g), d d1, p pair, n serial);
create function f1(text) returns int return 3;`

// acrossShards each change what another shard's entries say, or only a part of a relation.
var acrossShards = []string{
	"alter table t1 rename a to z", "alter table t1 rename z to a", "alter table t1 alter g drop expression", "reindex table concurrently t1",
	"alter sequence q1 owned by t5.b", "alter table t5 rename b to z", "alter table t5 rename z to b", "alter sequence q1 owned by none",
	"alter domain d1 set default f1(1)", "alter domain d1 drop default", "alter domain d1 add check (f2(value) > 0)",
	"create index on t2 (f1(b))", "drop index t2_f1_idx", "alter table t2 alter id add generated always as identity",
	"create or replace function f1(int) returns int language plpgsql immutable as 'begin set search_path = s1; end'",
	"drop function f1(text)", "alter extension plpgsql add function f2", "alter extension plpgsql drop function f2",
	"alter table t3 set schema s1", "alter schema s1 rename to s3", "alter table s3.t3 set schema public", "alter schema s3 rename to s1",
	"create cast (pair as int) with inout", "create operator ### (rightarg = int, function = f2)", "grant usage on schema s2 to public",
	"create publication filtered for table t5 where (a > 0)", "drop publication filtered",
	"create function ddl() returns event_trigger language plpgsql as 'begin end'", "create event trigger e on sql_drop execute function ddl()", "drop event trigger e",
	"create statistics st on (f2(a)), b from t4", "alter table t6 inherit t2", "alter table t6 no inherit t2",
	"alter table t4 rename to tmp; alter table t6 rename to t4; alter table tmp rename to t6",
}

var changes = sqlgen.Grammar{
	"n": {"1", "2", "3", "4", "5", "6", "7", "8"}, "few": {"1", "2"}, "column": {"a", "b", "z"},
	"cascade": {"drop view v<n>", "drop table t<n>", "alter table t<n> drop <column>", "drop function f<few>(int)", "drop domain d<few>", "drop sequence q<few>"},
	"alter": {
		"add <column> int", "add <column> d<few>", "add <column> serial", "rename <column> to <column>", "rename to t<n>", "alter <column> set default f<few>(1)",
		"alter <column> set default nextval('q<few>')", "alter <column> drop default", "add foreign key (<column>) references t<n> on delete cascade",
		"add foreign key (id) references t<n> (<column>)", "add check (f<few>(<column>) > 0)", "add unique (<column>)", "inherit t<n>", "no inherit t<n>",
		"alter <column> type bigint", "set schema s<few>", "add z int generated always as (id + 1) stored",
	},
	"change": {
		"alter table t<n> <alter>", "alter table t<n> <alter>", "alter table t<n> <alter>", "alter table t<n> <alter>; alter table t<n> <alter>", "<cascade> cascade",
		"create table t<n> (id int primary key, a int unique, b int)", "create or replace view v<n> as select id, <column> as a from t<n>",
		"alter table s<few>.t<n> set schema public", "grant select on t<n> to public", "truncate t<n> cascade", "create temp table t<n> (id serial)", "discard temp",
		"create or replace function f<few>(int) returns int immutable return (select max(<column>) from t<n>)", "create domain d<few> as int",
		"create or replace function f<few>(text) returns text return set_config($1, '', false)", "create sequence q<few>", "alter sequence q<few> owned by t<n>.<column>",
		"create or replace rule r as on delete to t<n> do also update t<n> set <column> = 1", "create policy p on t<n> using (exists (select <column> from t<n>))",
		"create or replace trigger g before update of <column> on t<n> for each row execute function fires()", "create index on t<n> (f<few>(<column>))",
		"alter table parted attach partition t<n> for values in (<n>)", "alter table parted detach partition t<n>", "alter type pair rename attribute <column> to <column>",
	},
}

func TestAMirrorEqualsAFreshCatalog(t *testing.T) {
	db := pgtest.New(t, mirroredSchema)
	conn, side, superuser := pgtest.Connect(t, db.OwnerURL()), pgtest.Connect(t, db.OwnerURL()), pgtest.Connect(t, db.SuperuserURL())
	mirror, ever := pgcatalog.NewMirror(4), history{}
	last := current(t, mirror, conn)
	untouched := catalog.View{Catalog: last}.Namings(catalog.Relations, catalog.Name{Schema: "public", Name: "filler_3_4"})[0].ID
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // seeded, to be repeatable
	made, revised := 0, 0
	for made < len(acrossShards)+*mirrorChanges {
		change := changes.Generate(random, "<change>")
		if made < len(acrossShards) {
			change = acrossShards[made]
		}
		if err := superuser.Exec(t.Context(), change).Close(); err != nil && made < len(acrossShards) {
			t.Fatalf("%s: %v", change, err)
		} else if err != nil {
			continue
		}
		if made++; made%30 == 0 {
			_ = conn.Close(t.Context())
			conn = pgtest.Connect(t, db.OwnerURL())
		}
		now := current(t, mirror, conn)
		if difference := ever.compare(now, current(t, new(pgcatalog.Mirror), side)); difference != "" {
			t.Fatalf("after change %d, %s:\n%s", made, change, difference)
		}
		if (catalog.View{Catalog: now}).Relation(untouched) == (catalog.View{Catalog: last}).Relation(untouched) {
			revised++
		}
		last = now
	}
	if revised < made*2/3 {
		t.Errorf("only %d of %d changes left an unrelated table unread", revised, made)
	}
}

func TestATableThatComesAndGoesDuringAReadingIsForgotten(t *testing.T) {
	db := pgtest.New(t, "create schema mine")
	conn, mirror := pgtest.Connect(t, db.OwnerURL()), new(pgcatalog.Mirror)
	current(t, mirror, conn)
	for _, whole := range []bool{true, false} {
		db.Run(t, fmt.Sprintf("create table other_%v ()", whole))
		if err := mirror.ReadAgain(t.Context(), conn, whole, func() { db.Run(t, "create table mine.users ()") }); err != nil {
			t.Fatal(err)
		}
		db.Run(t, "drop table mine.users")
		if left := (catalog.View{Catalog: current(t, mirror, conn)}).Namings(catalog.Relations, catalog.Name{Schema: "mine", Name: "users"}); len(left) > 0 {
			t.Errorf("read whole: %v; the catalog still has %v", whole, left)
		}
	}
}

func TestAMirrorNoticesTriggersInC(t *testing.T) {
	db := pgtest.New(t, "create function fires() returns trigger language plpgsql as 'begin return new; end'; create table a (); create table b ()")
	conn, superuser, mirror := pgtest.Connect(t, db.OwnerURL()), pgtest.Connect(t, db.SuperuserURL()), pgcatalog.NewMirror(1)
	const create = "create function in_c() returns trigger language c as 'moddatetime', 'moddatetime'"
	for _, change := range []string{"select", create, "drop function in_c"} {
		if err := superuser.Exec(t.Context(), change).Close(); err != nil {
			t.Fatal(err)
		}
		if has := current(t, mirror, conn).HasCompiledTriggers(); has != (change == create) {
			t.Errorf("after %s: %v", change, has)
		}
	}
}

func current(t testing.TB, mirror *pgcatalog.Mirror, conn *pgconn.PgConn) *catalog.Catalog {
	t.Helper()
	known, err := mirror.Update(t.Context(), conn, true)
	if err != nil {
		t.Fatal(err)
	}
	return known
}

// A history has every name that users' objects have had, so that one left behind shows.
type history map[catalog.Naming]bool

// compare returns the lookups on which two catalogs differ.
func (h history) compare(mirrored, fresh *catalog.Catalog) string {
	for _, v := range []catalog.View{{Catalog: mirrored}, {Catalog: fresh}} {
		for _, schema := range v.Members("") {
			for _, member := range append(slices.Clip(v.Members(schema.Name.Name)), schema) {
				if !member.Builtin() || member.Class() == catalog.Schemas {
					h[member] = true
				}
			}
		}
	}
	var differences []string
	got, want := h.lookUp(catalog.View{Catalog: mirrored}), h.lookUp(catalog.View{Catalog: fresh})
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if got[key] != want[key] {
			differences = append(differences, fmt.Sprintf("%s\n got %.2000s\nwant %.2000s", key, got[key], want[key]))
		}
	}
	return strings.Join(differences, "\n")
}

func (h history) lookUp(v catalog.View) map[string]string {
	const int4 = 23
	all := map[string]string{"all": fmt.Sprint(set(v.UserCasts()), set(v.CastsTo(catalog.Types.ID(int4))), set(v.CheckedDomains()), set(v.Dependencies(0)), v.Subscribed())}
	for n := range h {
		id := n.ID
		columns, exact := v.Columns(id)
		text := fmt.Sprintln(set(v.Namings(id.Class(), n.Name)), set(v.Homes(id.Class(), n.Name.Name)), v.Names(id), v.Relation(id), set(columns), exact, v.Layout(id),
			v.Routine(id), v.Moves(id), v.Type(id), set(v.CastsTo(id)), v.Parents(id), v.Children(id), set(v.KeysOf(id)), set(v.KeysTo(id)),
			set(v.Definitions(id)), set(v.Dependents(id)), set(v.Dependencies(id)))
		if id.Class() == catalog.Schemas && n.Name.Name != "pg_catalog" {
			text += fmt.Sprint(set(v.Members(n.Name.Name)), v.Usable(n.Name.Name, ""), v.Usable(n.Name.Name, pgtest.User))
		}
		all[fmt.Sprint(n)] = text
	}
	return all
}

func set[T any](list []T) []string {
	texts := make([]string, len(list))
	for i, value := range list {
		texts[i] = fmt.Sprint(value)
		if d, ok := any(value).(*catalog.Definition); ok {
			texts[i] = fmt.Sprint(d.Owner, d.Event, d.Tree, d.Uses())
		}
	}
	slices.Sort(texts)
	return texts
}
