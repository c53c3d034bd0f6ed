package sql_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

const declarations = `
agent "reader" {}
agent "clerk" {}
credential "password" "db" {
  user   = "app"
  secret = env("UNUSED")
}
endpoint "postgres" "db" {
  address    = "127.0.0.1:5432"
  database   = "shop"
  credential = credential.db
}
`

func compile(t *testing.T, rules string) *policy.Set {
	t.Helper()
	loaded, err := config.Parse([]config.File{{Path: "rules.hcl", Text: declarations + rules}})
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Policy
}

func decide(t *testing.T, rules *policy.Set, c sql.Context, agent, text string) policy.Decision {
	t.Helper()
	plan := parse(t, text).Resolve(c)
	return rules.Decide(&policy.Action{Agent: agent, Endpoint: "db", Effects: plan.Effects, Problem: plan.Problem})
}

func TestLabelledCases(t *testing.T) {
	c := load(t, pgtest.New(t, read(t, "testdata/cases/schema.sql")))
	rules := compile(t, read(t, "testdata/cases/rules.hcl"))
	_, cases, _ := strings.Cut(read(t, "testdata/cases/cases.tsv"), "\n")
	for line := range strings.Lines(cases) {
		fields := strings.SplitN(strings.TrimSpace(line), "\t", 3)
		agent, kind, text := fields[0], fields[1], fields[2]
		want := policy.Deny
		if kind == "runs" {
			want = policy.Allow
		}
		if got := decide(t, rules, c, agent, text); got.Verdict != want {
			t.Errorf("%s: %s\n%v (%s), want %v", agent, text, got.Verdict, got.Reason, want)
		}
	}
}

func TestTargets(t *testing.T) {
	for _, tt := range []struct {
		allow, deny, text string
		want              policy.Verdict
	}{
		{`public.order*`, ``, `table orders`, policy.Allow},
		{`public.*`, ``, `table vault.orders`, policy.Deny},
		{`public.*`, ``, `table "public.x".y`, policy.Deny},
		{`Public.Orders`, ``, `table orders`, policy.Allow},
		{`public.orders`, ``, `table "Orders"`, policy.Deny},
		{`public.\"a.b*\"`, ``, `table "a.b*"`, policy.Allow},
		{`public.\"a.b*\"`, ``, `table "a.bc"`, policy.Deny},
		{`public.orders.id`, ``, `table orders`, policy.Deny},
		{`public.**`, ``, `table orders`, policy.Allow},
		{`*.*`, `public.orders.id`, `table orders`, policy.Deny},
		{`*.*`, `public.orders`, `table "ORDERS"`, policy.Deny},
		{`*.*`, ``, `table pg_stats`, policy.Deny},
		{`pg_catalog.*`, ``, `table pg_stats`, policy.Allow},
	} {
		rules := `allow "a" {` + "\nendpoints = [endpoint.db]\nverbs = [\"select\"]\ntargets = [\"" + tt.allow + "\"]\n}\n"
		if tt.deny != "" {
			rules += `deny "d" {` + "\nendpoints = [endpoint.db]\ntargets = [\"" + tt.deny + "\"]\n}\n"
		}
		if got := decide(t, compile(t, rules), offline(defaults), "reader", tt.text); got.Verdict != tt.want {
			t.Errorf("%+v: %v (%s)", tt, got.Verdict, got.Reason)
		}
	}
}

func TestBadTargetsShowTheFix(t *testing.T) {
	for pattern, want := range map[string]string{
		`orders`: `"public.orders"`, `*`: `"public.*"`, `a.b.c.d`: "schema.name.column", `public.`: "write *",
		`public."a`: "not closed", `public.a"b"`: "whole name", `public.a, public.b`: "one schema.name",
	} {
		if _, err := sql.Vocabulary.Verbs[0].Syntax.Parse(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", pattern, err, want)
		}
	}
}

func TestFacts(t *testing.T) {
	for _, tt := range []struct {
		text, effect, kind string
		where, limit       bool
	}{
		{"delete from t", "delete public.t", "delete", false, false},
		{"delete from t where true", "delete public.t", "delete", false, false},
		{"update t set a = b where 1 = 1", "update public.t", "update", false, false},
		{"delete from t where id = 1", "delete public.t", "delete", true, false},
		{"delete from t where current of c", "delete public.t", "delete", true, false},
		{"insert into t values (1)", "insert public.t", "insert", true, false},
		{"copy t from stdin", "insert public.t", "copy", true, false},
		{"truncate t", "delete public.t", "truncate", false, false},
		{"drop table t", "delete public.t", "drop", false, false},
		{"explain analyze delete from t", "delete public.t", "delete", false, false},
		{"with d as (delete from t returning id) select * from d where id = 1 limit 1", "delete public.t", "delete", false, false},
		{"with s as (table u) delete from t where id in (table s)", "select public.u", "select", false, false},
		{"merge into t using u on a = b when matched then delete", "delete public.t", "merge", true, false},
		{"merge into t using u on a = b when not matched by source then delete", "delete public.t", "merge", false, false},
		{"select * from t where a limit 5", "select public.t", "select", true, true},
		{"select * from t limit all", "select public.t", "select", false, false},
		{"table t union table u fetch first row only", "select public.u", "select", false, true},
		{"select (select a from u) from t where a limit 1", "select public.u", "select", false, false},
	} {
		found := false
		for _, effect := range parse(t, tt.text).Resolve(offline(defaults)).Effects {
			if effect.String() != tt.effect {
				continue
			}
			found = true
			for name, want := range map[string]policy.Value{
				"sql.kind": policy.String(tt.kind), "sql.has_where": policy.Bool(tt.where), "sql.has_limit": policy.Bool(tt.limit),
			} {
				if got, err := effect.Facts.Fact(name); err != nil || !got.Equal(want) {
					t.Errorf("%s: %s is %v (%v), want %v", tt.text, name, got, err, want)
				}
			}
		}
		if !found {
			t.Errorf("%s lacks %s", tt.text, tt.effect)
		}
	}
}
