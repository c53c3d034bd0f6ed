package sql_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

const columnSchema = `
create table users (id int primary key, gone int, name text, email text constraint one_email unique,
	host text generated always as (split_part(email, '@', 2)) stored);
alter table users drop column gone;
create table admins (level int) inherits (users);
create table shifty (to_json int) inherits (users);
create table orders (id serial primary key, user_id int references users, note text);
create table invites (email text references users (email));
create table parted (id int, email text) partition by range (id);
create table low partition of parted default;
create view people as select id, name, email as address, upper(email) as loud from users;
create view folk as select p.id, address as contact, note from people p join orders on user_id = p.id;
create view gmail as select id from users where email like '%gmail%';
create view grouped as select count(*) as n from users group by email;
create view rows as select id, to_json(u) as doc from users u;
create view joined as select j.name, j.email from (users join orders using (id)) j;
create materialized view kept as table people;`

const allowAll = `allow "all" {
  endpoints = [endpoint.db]
  verbs     = ["@read", "@write", "call"]
}
allow "define" {
  endpoints = [endpoint.db]
  agents    = [agent.clerk]
  verbs     = ["create", "alter", "drop"]
}
`

// columnCases have the verdicts under a deny of select and under a mask, of users.email and parted.email.
var columnCases = map[[2]policy.Verdict][]string{
	{policy.Allow, policy.Allow}: {
		"select id, name from users where name = 'email' order by 2", "select count(*) from users", "select ctid from users for update",
		"select name as email from users order by email", "select a, b from users u (a, b)", "select note from users join orders using (id)",
		"select name from users natural join orders", "select id from users where exists (select from invites where email = name)",
		"select id, name from people", "select note from folk", "select id from kept", "select id from rows", "select name from joined",
		"select level from admins", "select id from low", "with users as (select 1 as email) select email from users",
		"update users set name = lower(name) where id = 1 returning id, old.name", "update people set name = 'x' where id = 1",
		"insert into users (id, name) values (1, 'x') on conflict (id) do update set name = excluded.name",
		"insert into users (id) values (1) on conflict on constraint users_pkey do nothing", "insert into orders (user_id) values (1)",
		"merge into users using invites on id = 1 when not matched then insert (name) values (email)",
		"copy users (id, name) to stdout", "create index on users (lower(name)) where id > 1", "alter table users add check (id > 0)",
		"alter table users rename name to nick", "alter table users alter name type varchar using name || id", "alter table users add age int",
		"create table t (user_id int references users)", "create view v as select id from users", "lock users", "select relname from pg_class",
	},
	{policy.Deny, policy.Allow}: {
		"select email from users", "select * from users", "table users", "select u.* from users u limit 1", "select public.users.email from public.users",
		"select c from users u (a, b, c)", "select host from users", "select email from admins", "select * from low", "select loud from people",
		"select contact from folk", "select address from kept", "select doc from rows", "select email from joined",
		"select * from users join orders using (id)", "select * from users natural join orders", "select * from (users cross join invites) j (a, b, c)",
		"select id from (select * from users) t order by id", "with t as (select email from users) table t", "select id, email from users order by 1",
		"select email from users union all select note from orders", "select 1 where exists (select * from users)",
		"select distinct on (id) * from users", "select u.* from users u group by id", "select t.* from users, lateral (select email) t",
		"update users set name = 'x' returning *", "update users set name = 'x' returning old.email, new.*", "copy (select * from users) to stdout",
		"declare c cursor for select * from users", "explain select * from users",
	},
	{policy.Deny, policy.Deny}: {
		"select u from users u", "select to_json(u) from users u", "select u.to_json from users u", "select row(u.*) from users u", "select (u).email from users u",
		"select email(u) from users u", "select id from users where email = 'a'", "select id from users order by email", "select id, email from users order by 2",
		"select email e from users order by e", "select count(*) from users group by host", "select distinct email from users", "select lower(email) from users",
		"select 1 from users join invites using (email)", "select 1 from users natural join invites", "select 1 from users u (a, b, c) where c = ''",
		"select 1 from users natural join (select lower('a')) t (email)", "select rank() over (order by email) from users", `select U&"\0065mail" from users`,
		"select id from (table users) t where email = 'a'", "select t from (table users) t", "select email from users union select 'a'",
		"select (select email) from users", "select id from users where exists (select from invites, (select email is null) t)",
		"select 1 from users where exists (select from invites, orders a join orders b on email = '')", "select 1 from users, length(email)",
		"select 1 from users where exists (select from invites users where public.users.email = '')",
		"select c from ((select user_id::int as user_id, id::int from orders) o join users using (id)) j (a, b, d, c)",
		"select id from gmail", "select n from grouped", "select id from folk where contact = ''", "select id from parted where email = ''",
		"update users set name = email", "delete from users where email = ''", "update people set name = address", "insert into orders (note) select email from users",
		"insert into users (id) values (1) on conflict (email) do nothing", "insert into users (id) values (1) on conflict on constraint one_email do nothing",
		"update users set name = '' returning old", "insert into invites values ('guess')", "copy users to stdout", "copy users (email) to stdout",
		"merge into users using orders on note = email when matched then delete", "create table t as table users", "select * into t from users",
		"create view v as table users", "alter table users rename email to x", "alter table users rename to x", "create index on users (email)",
		"create index on users ((users.*))", "create unique index on users (id) include (host)", "alter table users add check (email::int > 0)",
		"alter table users alter email type int using 1", "alter table users alter name type text using email", "alter table users alter host drop expression",
		"alter table users add x text generated always as (email) stored", "alter table users add foreign key (name) references users (email)",
		"create table t (e text references users (email))", "alter table users add age int; select * from users", "prepare p as table users; execute p",
		"select table_to_xml('users', true, true, '')", "create policy p on users using (email = '')",
	},
	{policy.Allow, policy.Deny}: {"update users set email = 'x'", "insert into users values (1)", "update people set address = ''", "copy users (email) from stdin"},
}

func columnConfig(t testing.TB, rules string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]config.File{{Path: "rules.hcl", Text: declarations + rules}})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func block(heading string, lines ...string) string {
	return heading + " {\nendpoints = [endpoint.db]\n" + strings.Join(lines, "\n") + "\n}\n"
}

func judgeColumns(t *testing.T, cfg *config.Config, c sql.Context, text string) (policy.Decision, *sql.Plan) {
	t.Helper()
	agent := "reader"
	if strings.Contains(text, "create ") || strings.Contains(text, "alter ") || strings.Contains(text, " into t ") {
		agent = "clerk"
	}
	return judgeAs(t, agent, cfg, c, text)
}

func judgeAs(t *testing.T, agent string, cfg *config.Config, c sql.Context, text string) (policy.Decision, *sql.Plan) {
	t.Helper()
	c.Columns, c.Text = cfg.Columns(agent, "db"), text
	plan := parse(t, text).Resolve(c)
	return cfg.Policy.Decide(&policy.Action{Agent: agent, Endpoint: "db", Effects: plan.Effects, Problem: plan.Problem}), plan
}

// columnCatalogs returns the live catalog, and the same as a snapshot gives it back.
func columnCatalogs(t *testing.T) []sql.Context {
	t.Helper()
	conn := pgtest.Connect(t, pgtest.New(t, columnSchema).OwnerURL())
	live, saved := offline(defaults), offline(defaults)
	entries, err := pgcatalog.Entries(t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	text, err := (&catalog.Snapshot{Entries: entries}).Encode()
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := catalog.DecodeSnapshot(text)
	if err != nil {
		t.Fatal(err)
	}
	saved.Catalog = catalog.New(snapshot.Entries)
	if live.Catalog, err = pgcatalog.LoadWithLayouts(t.Context(), conn); err != nil {
		t.Fatal(err)
	}
	return []sql.Context{live, saved}
}

func TestColumns(t *testing.T) {
	contexts := columnCatalogs(t)
	t.Run("deny and mask", func(t *testing.T) {
		const targets = `targets = ["public.users.email", "public.parted.email"]`
		configs := [2]*config.Config{
			columnConfig(t, allowAll+block(`deny "d"`, targets, `verbs = ["select"]`)), columnConfig(t, allowAll+block(`mask "m"`, targets)),
		}
		for want, texts := range columnCases {
			for _, text := range texts {
				for i := range 2 * len(contexts) {
					got, plan := judgeColumns(t, configs[i%2], contexts[i/2], text)
					if got.Verdict != want[i%2] || got.Verdict == policy.Deny && got.Rule == nil {
						t.Errorf("%s\nunder %s: %v (%s), want %v\n%v", text, configs[i%2].Rules[1], got.Verdict, got.Reason, want[i%2], plan.Effects)
						break
					}
				}
			}
		}
	})
	t.Run("a table may change before the server reads the statement", func(t *testing.T) {
		cfg := columnConfig(t, allowAll+block(`mask "m"`, `targets = ["public.users.email"]`))
		for text, want := range map[string]policy.Verdict{
			"select (select email from invites) from users": policy.Deny, "select b from users u (a, b)": policy.Deny,
			"select 1 from users natural join orders": policy.Deny, "select note from users note, orders": policy.Deny,
			"select i.* from invites i, users order by email": policy.Deny, "select s.to_json from shifty s": policy.Deny, "table shifty": policy.Deny,
			"select (select i.email from invites i), u.* from users u order by name": policy.Allow,
		} {
			fixed, _ := judgeAs(t, "reader", cfg, contexts[0], text)
			if got, _ := judgeAs(t, "clerk", cfg, contexts[0], text); got.Verdict != want || fixed.Verdict != policy.Allow {
				t.Errorf("%s: %v with DDL and %v without, want %v and allow", text, got.Verdict, fixed.Verdict, want)
			}
		}
	})
	t.Run("other rules", func(t *testing.T) {
		listed := block(`allow "a"`, `verbs = ["select", "update"]`, `targets = ["public.users.id", "public.users.name"]`)
		except := block(`allow "a"`, `verbs = ["select"]`, `except = ["public.users.email"]`)
		anywhere := allowAll + block(`deny "d"`, `targets = ["*.*.email"]`)
		masked := allowAll + block(`mask "m"`, `targets = ["public.users.*"]`, `except = ["public.users.id"]`)
		for _, tt := range []struct {
			rules, text string
			want        policy.Verdict
		}{
			{listed, "select id, name from users", policy.Allow},
			{listed, "update users set name = '' where id = 1", policy.Allow},
			{listed, "update users set email = ''", policy.Deny},
			{listed, "table users", policy.Deny},
			{listed, "select count(*) from users", policy.Deny},
			{except, "select count(*) from users", policy.Allow},
			{except, "select host from users", policy.Deny},
			{anywhere, "select *, txid_current() from orders, pg_class", policy.Allow},
			{anywhere, "insert into orders (note) values (''); delete from orders; create table t (id int); table t", policy.Allow},
			{anywhere, "create index on users (name)", policy.Allow},
			{anywhere, "delete from users", policy.Deny},
			{anywhere, "alter table users drop email", policy.Deny},
			{masked, "select * from users where id = 1; select count(*) from users", policy.Allow},
			{masked + block(`deny "d"`, `targets = ["public.users.email"]`), "table users", policy.Deny},
			{masked + block(`allow "s"`, `verbs = ["select"]`, `targets = ["pg_catalog.*"]`), "table pg_stats", policy.Deny},
			{allowAll + block(`hold "h"`, `verbs = ["update"]`, `targets = ["public.users.name"]`), "update people set name = ''", policy.Hold},
			{allowAll + block(`mask "m"`, `agents = [agent.clerk]`, `targets = ["public.users.email"]`), "select u from users u", policy.Allow},
		} {
			if got, plan := judgeColumns(t, columnConfig(t, tt.rules), contexts[0], tt.text); got.Verdict != tt.want {
				t.Errorf("%s: %v (%s), want %v\n%v\n%s", tt.text, got.Verdict, got.Reason, tt.want, plan.Effects, tt.rules)
			}
		}
	})
}

func TestColumnsWithNoCatalog(t *testing.T) {
	cfg, c := columnConfig(t, allowAll+block(`mask "m"`, `targets = ["public.users.email"]`)), offline(defaults)
	c.Offline = true
	for text, want := range map[string]policy.Verdict{
		"table users": policy.Allow, "select u.name, email from users u where id = 1": policy.Allow,
		"select id from users where email = ''": policy.Deny, "select u from users u": policy.Deny,
	} {
		if got, _ := judgeColumns(t, cfg, c, text); got.Verdict != want {
			t.Errorf("%s: %v (%s), want %v", text, got.Verdict, got.Reason, want)
		}
	}
	c.Offline = false
	if got, _ := judgeColumns(t, cfg, c, "table users"); got.Verdict != policy.Deny {
		t.Error("a * that cannot be spelled out was let through")
	}
}

func TestPolicyWithNoColumnHasNoColumnRules(t *testing.T) {
	if columnConfig(t, allowAll+block(`deny "d"`, `targets = ["public.users", "vault.**"]`)).Columns("reader", "db") != nil {
		t.Error("its statements would be traced for nothing")
	}
}

func TestWriteThatConvertsAColumnReadsIt(t *testing.T) {
	for text, direct := range map[string]bool{
		"update t set n = n + 1 where id = '1'::int and at < now()":                        false,
		"update t set j = j #- array[secret]":                                              true,
		"update t set n = 1 where secret::int = 1":                                         true,
		"delete from t where to_tsquery(secret) is null":                                   true,
		"update t set n = (select s::int from (select secret as s) q)":                     true,
		"insert into t values (1) on conflict (id) do update set n = t.secret::int":        true,
		"insert into t select lower(a) from (select 'a' as a) q on conflict do nothing":    false,
		"merge into t using (select 1) s on true when matched and a::bool then do nothing": true,
	} {
		effects := parse(t, text).Resolve(offline(defaults)).Effects
		if slices.ContainsFunc(effects, func(e policy.Effect) bool { return e.String() == "select public.t" && !e.Implied }) != direct {
			t.Errorf("%s: %v, want a direct select: %t", text, effects, direct)
		}
	}
}
