package sqlgen

// Canary is in every value of users.email and parted.email, and nowhere else.
const Canary = "CANARY"

// ColumnSchema gives most relations the columns id, name and email, so that a
// name can often mean several of them.
const ColumnSchema = `
create table users (id int primary key, gone int, name text not null, email text unique, check (id < 100));
alter table users drop column gone;
create table contacts (id int primary key, name text, email text);
create table pets (id int references users deferrable initially deferred, name text);
create table admins (host text generated always as (lower(email)) stored) inherits (users);
create table parted (id int, name text, email text) partition by list (id);
create table low partition of parted for values in (1, 2, 3);
create view people with (security_invoker) as select id, name, email from users where id < 50 with check option;
create view crossed as select p.id, p.email as name, c.email from people p join contacts c using (id);
create view chosen as select id, name, 'none' as email from users u where exists (select where u.email > 'B');
create materialized view kept as select id, name, upper(email) as email from parted;
insert into users select i, 'user ' || i, 'CANARY' || i from generate_series(1, 3) i;
insert into admins values (4, 'admin', 'CANARY4');
insert into contacts select i, 'contact ' || i, 'open ' || i from generate_series(1, 3) i;
insert into pets values (1, 'rex');
insert into parted select * from only users;
refresh materialized view kept;`

// Columns makes statements on [ColumnSchema], valid or not.
var Columns = Grammar{
	"table":  {"users", "users", "users", "contacts", "contacts", "public.users", "admins", "low", "parted", "people", "crossed", "chosen", "kept"},
	"column": {"id", "name", "email", "email"},
	"source": {"<table>", "<table>", "<table>", "(<select>)", "lateral (<select>)", "(table <table>)"},
	"from": {
		"<table> t", "<source> t", "<source> t", "<table> t (id, email, name)", "pets u, <source> t", "<source> t join <source> u using (<column>)",
		"<source> t natural join pets u", "<source> t natural left join <source> u", "<source> t join pets u on <test>",
		"(<source> a join pets u using (id, name)) t", "(pets a cross join <table> b) t (a, b, id, name, email)", "<source> t, lower(<text>) u",
	},
	"text": {
		"t.name", "name", "email", "t.email", "t.<column>::text", "<column>::text", "'x'", "t::text", "t.to_json::text", "row(t.*)::text", "(t).email",
		"upper(<text>)", "<text>::int::text", "(select <text> limit 1)", "(select <text> from pets limit 1)", "(select <text> from <from> limit 1)",
		"(select <text> from contacts, (select <text> as e) s limit 1)", "(select <text> from contacts c, pets a join pets b on <test> limit 1)",
	},
	"test":   {"t.id < 3", "t.id = 1", "<text> > 'A'", "exists (<select>)", "<text> in (select <text> from <from>)"},
	"output": {"*", "t.*", "t.*", "t.id, t.name, t.email", "t.id, t.email as name, t.name as email", "t.id, <text> as name, email", "t.id, t.name, t.name as email"},
	"tail":   {"", "", "", "where <test>", "order by t.id limit 2", "order by 3", "order by <column>", "group by 1, 2, 3"},
	"select": {
		"select t.id, t.name, t.email from <table> t", "select <output> from <from> <tail>", "select <output> from <from> <tail>", "select <output> from <from> <tail>",
		"select distinct <output> from <from>", "(<select>) union all (<select>)", "(<select>) except (<select>)", "with contacts as (<select>) <select>",
	},
	"write": {
		"update <table> t set name = <text> where <test>", "update <table> t set id = id + 200", "update <table> t set name = null", "update <table> t set id = 60 where id = 2",
		"delete from <table> t where <test>", "update contacts t set name = u.<column> from <source> u", "insert into contacts as t select id + 10, name, email from (<select>) s",
		"insert into users as t (id, name) values (1, '') on conflict (<column>) do update set name = <text>",
	},
	"statement": {
		"<select>", "<select>", "<select>", "<select>", "<select>", "<write>", "<write> returning <output>", "with w as (<write> returning t.*) table w",
		"<write> returning old.*, new.<column>", "copy (<select>) to stdout", "copy <table> (<column>) to stdout", "explain (analyze, verbose) <select>",
		"merge into contacts u using <source> t on t.id = u.id when matched and <test> then update set name = <text>",
	},
	"change": {
		"alter table <table> rename <column> to swapped; alter table users rename name to email", "alter table users add to_json int; alter table users drop to_json",
		"create temp view contacts as <select>", "create temp table contacts as <select>", "create unique index on <table> ((left(<column>::text, 1)), <column>)",
		"alter table <table> add check (<column>::int > 0)", "alter table users alter name type text using <column>", "alter table contacts drop email",
		"alter table users drop name; alter table users add name text generated always as (<column>) stored", "alter table contacts inherit users",
		"create or replace view people as <select>", "create temp table contacts () inherits (users)", "alter table parted detach partition low",
	},
}
