package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// storeSchema changes rows in every way that a command tag misses.
const storeSchema = `
	create table parents (id int primary key, n int default 0);
	create table children (id int primary key, parent int references parents on delete cascade, n int default 0);
	create table friends (id int primary key, parent int references parents on delete set null deferrable initially deferred);
	create table parts (id int, n int default 0) partition by range (id);
	create table parts_low partition of parts for values from (minvalue) to (4);
	create table parts_high partition of parts default;
	create table watched (id int primary key, n int default 0);
	create table late (id int primary key, n int default 0);
	create table log (id serial, n int default 0);
	create function note() returns trigger language plpgsql as 'begin insert into log default values; return null; end';
	create trigger note after update or delete on watched for each row execute function note();
	create constraint trigger note after update or delete on late initially deferred for each row execute function note();
	create function bump(most int) returns int language sql as 'update parts set n = n + 1 where id <= most; select 1';
	create procedure refill(rows int) language sql as $$
		delete from parents; delete from children; delete from friends; delete from parts; delete from watched; delete from late;
		insert into parents select generate_series(1, 12);
		insert into children select i, i / 2 from generate_series(2, 7) i;
		insert into friends select i, i from generate_series(1, 2) i;
		insert into parts select generate_series(1, rows);
		insert into watched select generate_series(1, 12);
		insert into late select generate_series(1, 12);
		set constraints all immediate; delete from log$$;
	call refill(12);`

// manyRelations make the gateway read the counters of only some tables.
const manyRelations = `do $$ begin for i in 1..500 loop execute format('create type filler%s as ()', i); end loop; end $$`

const storeLimit = 6

var storeRules = fmt.Sprintf(`
agent "coder" {}
allow "read" {
  endpoints = [endpoint.db]
  verbs     = ["select", "set", "lock", "create", "alter", "drop"]
}
allow "small" {
  endpoints = [endpoint.db]
  verbs     = ["insert", "update", "delete", "truncate", "call", "admin"]
  max_rows  = %d
}
`, storeLimit)

// versions reads every row's version, by table and id: an oracle that knows nothing of counters.
func versions(t *testing.T, conn *pgconn.PgConn) map[string]string {
	t.Helper()
	var queries []string
	for _, table := range []string{"parents", "children", "friends", "parts", "watched", "late", "log"} {
		queries = append(queries, fmt.Sprintf("select '%[1]s' || id, ctid::text from %[1]s", table))
	}
	results, err := conn.Exec(t.Context(), strings.Join(queries, " union all ")).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string]string{}
	for _, row := range results[0].Rows {
		rows[string(row[0])] = string(row[1])
	}
	return rows
}

func changedRows(before, after map[string]string) (changed int) {
	for id, version := range before {
		if after[id] != version {
			changed++
		}
	}
	for id := range after {
		if before[id] == "" {
			changed++
		}
	}
	return changed
}

// A write is a statement, with the lines that it sends if it is a COPY.
type write struct{ text, data string }

func randomWrite(random *rand.Rand) write {
	n := random.IntN(10)
	table := []string{"parents", "children", "parts", "watched", "late"}[random.IntN(5)]
	texts := []string{
		"update %[1]s set n = n + 1 where id <= %[2]d",
		"delete from %[1]s where id <= %[2]d returning id",
		"insert into %[1]s (id) select 100 + i from generate_series(1, %[2]d) i",
		"insert into parents select generate_series(10, 9 + %[2]d) on conflict (id) do update set n = 1 -- %[1]s",
		"with gone as (delete from %[1]s where id <= %[2]d returning id) select count(*) from gone",
		"with a as (update %[1]s set n = 1 where id <= %[2]d / 2), b as (insert into log (n) values (1), (2)) select 1 from generate_series(1, 3)",
		"merge into %[1]s t using generate_series(1, %[2]d) i on t.id = i when matched and i > 2 then delete when matched then update set n = 7",
		"select bump(%[2]d) /* ; %[1]s */",
		"explain (analyze) delete from %[1]s where id <= %[2]d",
		"copy (delete from %[1]s where id <= %[2]d returning id) to stdout",
		"truncate parts -- %[1]s %[2]d",
		"copy %[1]s (id) from stdin -- %[2]d",
	}
	w := write{text: fmt.Sprintf(texts[random.IntN(len(texts))], table, n) + "\n"}
	if w.copiesIn() {
		for i := range n {
			w.data += fmt.Sprintln(100 + i)
		}
	}
	return w
}

func (w write) copiesIn() bool { return strings.Contains(w.text, "stdin") }

// after returns the messages that run the write, and then its data.
func (w write) after(messages ...message) []message {
	if w.copiesIn() {
		return append(messages, &pgproto3.CopyData{Data: []byte(w.data)}, &pgproto3.CopyDone{})
	}
	return messages
}

// protocolModes all try to commit the write, and send everything without waiting.
var protocolModes = []struct {
	name string
	send func(w write) []message
}{
	{"autocommit", func(w write) []message { return w.after(query(w.text)) }},
	{"in a string", func(w write) []message { return w.after(query("select ';';; " + w.text + "; select 2")) }},
	{"in a string that commits", func(w write) []message { return w.after(query("begin; " + w.text + "; commit; select 2")) }},
	{"in a string that commits without begin", func(w write) []message { return w.after(query(w.text + "; commit")) }},
	{"in a transaction", func(w write) []message { return w.after(query("begin"), query(w.text)) }},
	{"after a savepoint", func(w write) []message {
		return append(w.after(query("begin; savepoint s"), query(w.text)), query("release s; savepoint s"), query("rollback to s"))
	}},
	{"extended", func(w write) []message { return append(w.after(extended(w.text)...), syncMessage) }},
	{"in a pipeline that commits", func(w write) []message {
		return slices.Concat(extended("begin"), w.after(extended(w.text)...), extended("commit"), []message{syncMessage})
	}},
	{"ended by a simple query", func(w write) []message {
		return append(w.after(slices.Concat(extended("begin"), extended(w.text))...), syncMessage, query("commit"))
	}},
	{"suspended", func(w write) []message {
		return append(w.after(parse("", w.text), bind("p", ""), &pgproto3.Execute{Portal: "p", MaxRows: 1}), syncMessage)
	}},
	{"prepared in SQL", func(w write) []message {
		if verb, _, _ := strings.Cut(w.text, " "); verb == "copy" || verb == "truncate" || verb == "explain" {
			return w.after(query(w.text))
		}
		return []message{query("deallocate all; prepare w as " + w.text), query("execute w")}
	}},
}

func TestNoCommittedStatementExceedsItsLimit(t *testing.T) {
	t.Parallel()
	for seed, route := range []string{"direct", "PgBouncer", "large catalog"} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			db := pgtest.New(t, storeSchema)
			address := db.Address()
			switch route {
			case "PgBouncer":
				address = startPooler(t, db.Server, "")
			case "large catalog":
				db.Run(t, manyRelations)
			}
			g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, db, address, "")+storeRules)
			owner, agent := pgtest.Connect(t, db.OwnerURL()), hijack(t, g.DatabaseURL("coder", "db"))
			random, within := rand.New(rand.NewPCG(9, uint64(seed))), map[bool]int{} //nolint:gosec // it must repeat
			for i := range 20 * len(protocolModes) {
				w, mode := randomWrite(random), protocolModes[i%len(protocolModes)]
				mustRun(t, owner, fmt.Sprintf("call refill(%d)", 3+random.IntN(8)))
				before := versions(t, owner)
				would := wouldChange(t, owner, w, before)

				agent.send(append(mode.send(w), query("commit"), query("select 'end'"))...)
				replies := agent.until("row[end]", 1) + agent.until("ready", 1)
				changed, refused := changedRows(before, versions(t, owner)), strings.Contains(replies, "ERROR:42501")
				succeeded := slices.ContainsFunc([]string{"UPDATE_", "DELETE_", "INSERT_", "MERGE_", "COPY_", "TRUNCATE", "EXPLAIN", "Suspended"},
					func(tag string) bool { return strings.Contains(replies, tag) })
				if within[would <= storeLimit]++; would <= storeLimit && (changed != would || strings.Contains(replies, "ERROR")) ||
					would > storeLimit && (changed != 0 || !refused || succeeded) {
					t.Fatalf("%s: %swould change %d rows, and changed %d, with the replies %s", mode.name, w.text, would, changed, replies)
				}
			}
			if within[true] < 50 || within[false] < 50 {
				t.Errorf("%d writes were within the limit and %d over it, which proves little", within[true], within[false])
			}
		})
	}
}

func wouldChange(t *testing.T, owner *pgconn.PgConn, w write, before map[string]string) int {
	t.Helper()
	mustRun(t, owner, "begin")
	defer mustRun(t, owner, "rollback")
	if !w.copiesIn() {
		mustRun(t, owner, w.text)
	} else if _, err := owner.CopyFrom(t.Context(), strings.NewReader(w.data), w.text); err != nil {
		t.Fatal(err)
	}
	mustRun(t, owner, "set constraints all immediate")
	return changedRows(before, versions(t, owner))
}
