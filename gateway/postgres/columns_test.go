package postgres_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/sqlgen"
)

const openRules = `
agent "coder" {}
allow "all" {
  endpoints = [endpoint.db]
  verbs     = ["@read", "@write"]
}
agent "builder" {}
allow "define" {
  endpoints = [endpoint.db]
  agents    = [agent.builder]
  verbs     = ["create", "alter", "drop"]
}
`

func mask(targets string) string {
	return "mask \"private\" {\n endpoints = [endpoint.db]\n targets = [" + targets + "]\n}\n"
}

func openWith(t *testing.T, schema, rules string) shop {
	t.Helper()
	t.Parallel()
	db := pgtest.New(t, schema)
	endpoint := gatewaytest.PostgresEndpoint(t, db, db.Address(), "")
	return shop{gatewaytest.Start(t, endpoint+rules), t, db, endpoint}
}

const usersSchema = `
	create table users (id int primary key, name text not null unique, email text unique);
	insert into users values (1, 'ann', 'CANARY-1'), (2, 'bob', 'CANARY-2');
	create table orders (id int, user_id int references users deferrable initially deferred);
	insert into orders values (7, 1);`

func TestMaskedSelections(t *testing.T) {
	s := openWith(t, usersSchema, openRules+mask(`"public.users.email"`))
	for text, want := range map[string]string{
		`select*from users where id = 1`: "id|name|email\n1|ann|***",
		`select "public"."users"."email" from "public"."users" where id = 2 /* email */ limit 1`: "email\n***",
		`select u.email mail, o.* from users u join orders o on user_id = u.id`:                  "mail|id|user_id\n***|7|1",
		`select * from orders join users u (user_id) using (user_id)`:                            "user_id|id|name|email\n1|7|ann|***",
		`select * from (select u.* from users u group by id order by 1 limit 1) t`:               "id|name|email\n1|ann|***",
		`table users order by id desc limit 1`:                                                   "id|name|email\n2|bob|***",
		`update users set name = name where id = 1 returning *`:                                  "id|name|email\n1|ann|***\nUPDATE 1",
		`copy (select * from users where id = 1) to stdout`:                                      "1\tann\t***",
	} {
		output, err := psql(t, s.DatabaseURL("coder", "db"), "-Pt=off", "-Pfooter=off", "-c", text).CombinedOutput()
		if got := strings.TrimSpace(string(output)); err != nil || got != want {
			t.Errorf("%s: %v\n%s\nwant\n%s", text, err, got, want)
		}
	}
	conn := s.connect("coder")
	for _, id := range []string{"1", "00002", "1"} { // of one shape, but not one length
		wantValue(t, conn, "select email from (select "+id+" as n, email from users) t limit 1", "***")
	}
	mustRun(t, conn, "select id, email from users order by 1")
	refusal := wantCode(t, run(t.Context(), conn, "select id, email from users order by 2"), "42501")
	if !strings.Contains(refusal.Message, `public.users.email (rule "private"): the column is masked`) || !strings.Contains(refusal.Hint, "other columns") {
		t.Errorf("the refusal is %q, with the hint %q", refusal.Message, refusal.Hint)
	}
	if !strings.Contains(s.AuditText(), "public.users.email.masked") {
		t.Error("the log does not say that a value was replaced")
	}
}

func TestRefusalNamesATableThatHasNoMaskedColumn(t *testing.T) {
	s := openWith(t, usersSchema, openRules+mask(`"*.*.email"`))
	refusal := wantCode(t, run(t.Context(), s.connect("coder"), "drop table orders"), "42501")
	if !strings.Contains(refusal.Message, "denied drop public.orders: ") {
		t.Errorf("the refusal is %q", refusal.Message)
	}
	if !strings.Contains(s.AuditText(), `"public.orders.-"`) {
		t.Error("the log lacks the exact target, which a replay needs")
	}
}

func TestMasksHoldUnderRowLimits(t *testing.T) {
	limited := strings.Replace(openRules, `"@write"]`, `"@write"]`+"\n max_rows = 1\n max_result_rows = 1", 1)
	w := openWith(t, usersSchema, limited+mask(`"public.users.email"`)).wire("coder")
	w.expect("RowDescription row[***] SELECT_1 RowDescription row[1] SELECT_1 ready:I", query("select email from users limit 1; select 1"))
	w.send(append(extended("update users set name = 'x' where id = 1 returning *"), syncMessage)...)
	if got := w.until("ready", 1); !strings.Contains(got, "row[1 x ***] UPDATE_1") {
		t.Errorf("got %s", got)
	}
}

func TestMasksKeepEveryType(t *testing.T) {
	values := map[string][2]string{ // the stored value, and the one that a client gets
		"text": {"a", `"***"`}, "varchar(1)": {"a", `"***"`}, "short": {"a", `"***"`}, "int": {"7", "0"}, "bigint": {"7", "0"}, "numeric(3,1)": {"7", "0"},
		"float8": {"7", "0"}, "bool": {"t", "false"}, "date": {"2020-02-02", `"1970-01-01T00:00:00Z"`}, "jsonb": {"[7]", "{}"}, "json": {"[7]", "{}"},
		"bytea": {"a", `""`}, "int[]": {"{7}", "[]"}, "mood": {"sad", "null"}, "point": {"(7,7)", "null"}, "pair": {"(7,7)", "null"},
		"int4range": {"[7,8)", "null"}, "inet": {"192.0.2.7", `"0.0.0.0/32"`}, "xml": {"<a/>", "null"}, "tsvector": {"a", "null"},
		"uuid": {strings.Repeat("7", 32), "[" + strings.Repeat("0,", 15) + "0]"}, "timestamp": {"2020-02-02", `"1970-01-01T00:00:00Z"`},
		"time": {"07:00", `{"Microseconds":0,"Valid":true}`}, "interval": {"7 days", `{"Microseconds":0,"Days":0,"Months":0,"Valid":true}`},
	}
	schema := `create domain short as text not null check (length(value) = 1); create type mood as enum ('sad'); create type pair as (a int, b int); create table every (`
	for name, value := range values {
		schema += fmt.Sprintf(`"%s" %[1]s not null default '%s',`, name, value[0])
	}
	s := openWith(t, strings.TrimSuffix(schema, ",")+"); insert into every default values", openRules+mask(`"public.every.*"`))
	conn, err := pgx.Connect(t.Context(), s.DatabaseURL("coder", "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} { // binary, then text
		rows, _ := conn.Query(t.Context(), "select * from every", mode)
		row, err := pgx.CollectOneRow(rows, pgx.RowToMap)
		if err != nil {
			t.Fatal(err)
		}
		for name, value := range values {
			if got, _ := json.Marshal(row[name]); string(got) != value[1] {
				t.Errorf("%v: %s is %s, want %s", mode, name, got, value[1])
			}
		}
	}
}

func TestMaskReachesWhatWasPreparedBefore(t *testing.T) {
	s := openWith(t, usersSchema, openRules)
	w, text := s.wire("coder"), "select email from users where id = 1"
	w.expect("ParseComplete BindComplete row[CANARY-1] SELECT_1 ready:I", parse("old", text), bind("", "old"), execute(""), syncMessage)
	w.expect("BEGIN ready:T BindComplete ready:T", query("begin"), bind("open", "old"), syncMessage)

	s.Reconfigure(s.endpoint + openRules + mask(`"public.users.email"`))
	w.expect("ERROR:42501 ready:E ROLLBACK ready:I", execute("open"), syncMessage, query("rollback"))
	w.expect("ERROR:0A000 ready:I", bind("", "old"), execute(""), syncMessage)
	w.expect("ERROR:42501 ready:I", query("execute old"))
	w.expect("ParseComplete BindComplete row[***] SELECT_1 ready:I", parse("new", text), bind("", "new"), execute(""), syncMessage)

	s.Reconfigure(s.endpoint + openRules)
	w.expect("ERROR:0A000 ready:I", bind("", "new"), execute(""), syncMessage)
}

func TestErrorsShowNoRowThatCannotBeRead(t *testing.T) {
	const blind = "agent \"coder\" {}\nallow \"w\" {\n endpoints = [endpoint.db]\n verbs = [\"update\"]\n}\n"
	s := openWith(t, usersSchema, `agent "coder" {}`)
	for rules, shown := range map[string]bool{openRules: true, blind: false, openRules + mask(`"public.users.email"`): false} {
		s.Reconfigure(s.endpoint + rules)
		conn := s.connect("coder")
		if got := wantCode(t, run(t.Context(), conn, "update users set name = null where id = 1"), "23502"); strings.Contains(got.Detail, "CANARY") != shown || got.ColumnName != "name" {
			t.Errorf("got %+v under\n%s", got, rules)
		}
		if got := wantCode(t, run(t.Context(), conn, "update users set name = 'ann'"), "23505"); !shown && got.Detail != "Key (name)=(***) already exists." {
			t.Errorf("got %+v under\n%s", got, rules)
		}
		if err := run(t.Context(), conn, "update users set name = '' where email::int = 1"); strings.Contains(err.Error(), "CANARY") != shown {
			t.Errorf("got %v under\n%s", err, rules)
		}
	}
}

func TestMaskedCanaryIsInNoReply(t *testing.T) {
	s := openWith(t, sqlgen.ColumnSchema, openRules+mask(`"public.users.email", "public.parted.email"`))
	var heard bytes.Buffer
	listen := func(agent string) wire {
		w := s.wire(agent)
		w.Frontend = pgproto3.NewFrontend(io.TeeReader(w.conn, &heard), w.conn)
		return w
	}
	coder, builder := listen("coder"), listen("builder")
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // seeded, to be repeatable
	masked, refused := 0, 0
	for round := range 1500 {
		w, texts := coder, []string{sqlgen.Columns.Generate(random, "<statement>")}
		if round%5 == 0 {
			w, texts = builder, slices.Insert(texts, 0, sqlgen.Columns.Generate(random, "<change>"))
		}
		w.send(query("begin"))
		for _, text := range texts {
			if round%3 == 0 {
				w.send(query(text))
			} else {
				w.send(parse("", text), &pgproto3.Bind{ResultFormatCodes: []int16{int16(round % 2)}}, execute(""), syncMessage)
			}
		}
		w.send(query("set constraints all immediate"), query("rollback"))
		replies := w.until("ready", len(texts)+3)
		if bytes.Contains(bytes.ToUpper(heard.Bytes()), []byte(sqlgen.Canary)) || strings.Contains(replies, "closed") {
			t.Fatalf("%q: %s\n%q", texts, replies, heard.Bytes())
		}
		if strings.Contains(replies, "row[") && bytes.Contains(heard.Bytes(), []byte("***")) {
			masked++
		}
		refused += strings.Count(replies, "42501")
		heard.Reset()
	}
	if t.Logf("%d had a masked value, %d were refused", masked, refused); masked < 100 || refused < 100 {
		t.Error("too few statements came near the column to show anything")
	}
}
