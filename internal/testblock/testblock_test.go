package testblock_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/testblock"
)

const declarations = `
agent "coder" {}
endpoint "http" "e" { hosts = ["api.test"] }
`

func TestABlockLoadsAsItsQuestion(t *testing.T) {
	const hostile = "select '\"\n}\nallow \"x\" {\r\n# ${a} $${b} %{c} %%{d} \\ \x1b[0m \u2028 $'"
	one := func(verb, target string) []audit.Effect { return []audit.Effect{{Verb: verb, Target: target}} }
	for _, tt := range []struct {
		record audit.Record
		want   config.Question
	}{
		{audit.Record{Protocol: "postgres", Text: hostile}, config.Question{SQL: hostile}},
		{audit.Record{Protocol: "postgres", Text: strings.Repeat("$%", 450)}, config.Question{SQL: strings.Repeat("$%", 450)}},
		{audit.Record{Protocol: "postgres", Text: "sel", TextCut: &audit.Cut{}, Effects: one("select", "public.t")}, config.Question{Verb: "select", Target: "public.t"}},
		{audit.Record{Protocol: "postgres", Text: "connect e", Effects: one("set", "role")}, config.Question{Verb: "set", Target: "role"}},
		{audit.Record{Protocol: "postgres", Text: "EXECUTE p", Effects: one("delete", "public.t")}, config.Question{Verb: "delete", Target: "public.t"}},
		{audit.Record{Protocol: "http", Text: "GET https://api.test/a?b", Effects: one("get", "/a")}, config.Question{Request: "GET https://api.test/a?b"}},
		{audit.Record{Protocol: "http", Text: "GET https://api.test/a", Effects: one("connect", "/a")}, config.Question{Verb: "connect", Target: "/a"}},
		{audit.Record{Protocol: "graphql", Text: "POST https://api.test/graphql", Effects: one("query", "viewer")}, config.Question{Verb: "query", Target: "viewer"}},
		{
			audit.Record{Protocol: "kubernetes", Text: "POST /api/v1/namespaces/dev/pods", Effect: &audit.Effect{Verb: "get", Target: "dev/secrets/s", Implied: true}},
			config.Question{Verb: "get", Target: "dev/secrets/s", Implied: true},
		},
	} {
		tt.record.Kind, tt.record.Agent, tt.record.Endpoint, tt.record.Verdict, tt.record.HoldID = audit.KindDecision, "coder", "e", "allow", "h"
		tt.want.Agent, tt.want.Endpoint = "coder", "e"
		tt.record.ID = hostile
		text, err := testblock.For(tt.record)
		if err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Parse([]config.File{{Path: "t.hcl", Text: declarations + text}})
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		if got := cfg.Tests[0]; len(cfg.Rules) > 0 || got.Name != "as recorded in "+hostile || got.Verdict != "hold" || !reflect.DeepEqual(got.Question, tt.want) {
			t.Errorf("got %+v, want %+v, from\n%s", got, tt.want, text)
		}
	}
}

func TestNothingToTest(t *testing.T) {
	for _, record := range []audit.Record{{Kind: audit.KindOutcome}, {Kind: audit.KindDecision, Protocol: "postgres", Text: "connect e"}} {
		if text, err := testblock.For(record); err == nil {
			t.Errorf("%+v gave %s", record, text)
		}
	}
}
