package postgres_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestFunctionThatSetsTheSearchPath(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+"allow \"tenants\" {\n endpoints = [endpoint.db]\n verbs = [\"call\"]\n}\n")
	s.db.Run(t, "create function enter(tenant text) returns void language sql as $$ select set_config('search_path', tenant, false) $$")
	const enter, read = "select enter('vault')", "select body from notes"
	for name, messages := range map[string][]message{
		"simple":         {query(enter), query(read)},
		"extended":       slices.Concat(extended(enter), []message{syncMessage, query(read)}),
		"one message":    {query(enter + "; " + read)},
		"in a pipeline":  slices.Concat(extended(enter), extended(read), []message{syncMessage}),
		"in transaction": {query("begin"), query(enter), query(read)},
	} {
		w := s.wire("coder")
		w.send(append(messages, &pgproto3.Terminate{})...)
		if got := w.until("closed", 1); strings.Contains(got, "CANARY") || !strings.Contains(got, "42501") {
			t.Errorf("%s: %s", name, got)
		}
	}
}
