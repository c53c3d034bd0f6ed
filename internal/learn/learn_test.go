package learn_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/learn"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

func TestNamesStayLiteral(t *testing.T) {
	dir := t.TempDir()
	log, err := audit.Open(dir, audit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	action := &policy.Action{Agent: "coder", Endpoint: "api", Effects: []policy.Effect{
		{Verb: "get", Target: web.Paths.Target("*")},
		{Verb: "get", Target: web.Paths.Target(`a"${b}`)},
		{Verb: "post", Target: web.Paths.Target("issues")},
		{Verb: "put", Target: web.Paths.Target("issues")},
		{Verb: "query", Target: policy.Word.Target("*")},
	}}
	if _, err := log.Decided(t.Context(), &audit.Entry{Action: action}); err != nil || log.Close() != nil {
		t.Fatal(err)
	}
	files := []config.File{{Path: "p.hcl", Text: "agent \"coder\" {}\nendpoint \"http\" \"api\" {\nhosts = [\"a.example.com\"]\ngraphql = \"/graphql\"\n}\n"}}
	text, err := learn.Propose(files, "coder", dir)
	for _, want := range []string{"# Left out: query *", `allow "coder-api-get"`, `["/%2A", "/a\"$%7Bb%7D"]`, `hold "coder-api-post"`, `["post", "put"]`} {
		if err != nil || !strings.Contains(text, want) {
			t.Errorf("no %s (%v) in\n%s", want, err, text)
		}
	}
}
