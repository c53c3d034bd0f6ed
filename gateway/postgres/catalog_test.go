package postgres_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/audit"
)

const hideVault = `
agent "coder" {}
allow "most" {
  endpoints = [endpoint.db]
  verbs     = ["@read", "@write", "create", "alter", "drop"]
  targets   = ["public.*", "pg_temp.*"]
}
deny "vault" {
  endpoints = [endpoint.db]
  targets   = ["vault.*"]
}
`

func TestSchemaChangesBehindTheGatewaysBack(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", hideVault)
	s.db.Run(t, "create view latest as select * from notes")
	conn := s.connect("coder")
	if _, err := conn.Prepare(t.Context(), "latest", "select * from latest", nil); err != nil {
		t.Fatal(err)
	}

	s.db.Run(t, "create view brand_new as select * from vault.notes")
	wantCode(t, run(t.Context(), conn, "select * from brand_new"), "42501")

	s.db.Run(t, "create or replace view latest as select * from vault.notes")
	time.Sleep(time.Second) // the stated bound
	wantCode(t, conn.ExecPrepared(t.Context(), "latest", nil, nil, nil).Read().Err, "42501")
	wantCode(t, run(t.Context(), conn, "select * from latest"), "42501")
	wantCode(t, run(t.Context(), conn, "select * from missing"), "42P01")
}

func TestSchemaChangesThroughTheGatewayAreSeenAtOnce(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", hideVault)
	first, second := s.connect("coder"), s.connect("coder")
	mustRun(t, first, "create view latest as select id from notes")
	mustRun(t, second, "select * from latest")
	mustRun(t, first, "create or replace view latest as select id from orders")
	mustRun(t, second, "select id as again from latest")
	records, err := audit.Tail(s.Settings.AuditDir(), 3)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(records, func(r audit.Record) bool {
		return strings.Contains(r.Text, "again") && slices.Contains(r.Effects, audit.Effect{Verb: "select", Target: "public.orders", Implied: true})
	}) {
		t.Errorf("the view was not judged as it now is: %v", records)
	}
}

func TestTableIsUsableInTheTransactionThatCreatesIt(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", hideVault)
	conn := s.connect("coder")
	for _, text := range []string{"begin", "create table drafts (id serial, body text)", "insert into drafts (body) values ('a')", "create temp table scratch as select * from drafts"} {
		mustRun(t, conn, text)
	}
	wantValue(t, conn, "select count(*) from drafts, scratch", "1")
	mustRun(t, conn, "commit")
	wantValue(t, conn, "select count(*) from drafts, scratch", "1")

	w := s.wire("coder")
	w.expect("ParseComplete BindComplete CREATE_TABLE ParseComplete BindComplete INSERT_0_1 ready:I",
		slices.Concat(extended("create table more (id int)"), extended("insert into more values (1)"), []message{syncMessage})...)
}

func TestTemporaryTableShadowsOnlyInItsOwnSession(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", hideVault)
	owner, other := s.connect("coder"), s.connect("coder")
	mustRun(t, owner, "create temp table notes as select 'mine' as body")
	wantValue(t, owner, "set search_path = vault; select body from notes", "mine")
	wantCode(t, run(t.Context(), other, "set search_path = vault; select body from notes"), "42501")
	wantCode(t, run(t.Context(), owner, "discard temp; select body from notes"), "42501")
	mustRun(t, owner, "drop table notes")
	wantCode(t, run(t.Context(), owner, "select body from notes"), "42501")
}
