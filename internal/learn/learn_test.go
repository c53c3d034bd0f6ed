package learn_test

import (
	"errors"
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

func TestItProposesWhatTheTrafficNeeds(t *testing.T) {
	files := []config.File{{Path: "p.hcl", Text: `agent "coder" {}
credential "password" "shop" {
  user   = "app"
  secret = env("PASSWORD")
}
endpoint "postgres" "shop" {
  address    = "db.test"
  credential = credential.shop
}
endpoint "kubernetes" "prod" { kubeconfig = "missing" }
endpoint "http" "git" {
  hosts = ["git.test"]
  git   = true
}
deny "cards" {
  endpoints = [endpoint.shop]
  targets   = ["public.cards"]
}
`}}
	dir := t.TempDir()
	cfg, err := config.Parse(files)
	log, errToo := audit.Open(dir, audit.Options{})
	if err := errors.Join(err, errToo); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"shop", "shop select public.orders public.cards", "prod list dev/pods/* */services/* dev/*/*", "git fetch acme/shop/** acme/*/**", "git get /a/1/b /a/2/b /a/3/b /c/1 /1 /2 /3"} {
		words := strings.Fields(line)
		action := &policy.Action{Agent: "coder", Endpoint: words[0]}
		for i := 2; i < len(words); i++ {
			effect, err := cfg.Endpoints[words[0]].Effect(words[1], words[i])
			if err != nil {
				t.Fatal(err)
			}
			action.Effects = append(action.Effects, effect)
		}
		if _, err := log.Decided(t.Context(), &audit.Entry{Action: action}); err != nil {
			t.Fatal(err)
		}
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	text, err := learn.Propose(files, "coder", dir)
	for _, want := range []string{`= ["*/services/*", "dev/pods/*"]`, `= ["acme/shop/**"]`, `= ["/1", "/2", "/3", "/a/*/b", "/c/1"]`,
		`deny "cards" refuses`, "refusals on shop that came before"} {
		if err != nil || !strings.Contains(text, want) || strings.Contains(text, "orders") {
			t.Errorf("want %s and no orders (%v) in\n%s", want, err, text)
		}
	}
}

func TestLearningAfreshReplacesNoRuleThatHasALimit(t *testing.T) {
	dir := t.TempDir()
	log, err := audit.Open(dir, audit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	action := &policy.Action{Agent: "coder", Endpoint: "api", Effects: []policy.Effect{{Verb: "get", Target: web.Paths.Target("issues")}}}
	if _, err := log.Decided(t.Context(), &audit.Entry{Action: action}); err != nil || log.Close() != nil {
		t.Fatal(err)
	}
	for terms, replaced := range map[string]bool{`reason = "reads"`: true, "budget_actions = 10": false} {
		text, err := learn.ProposeAfresh([]config.File{{Path: "p.hcl", Text: `agent "coder" {}
endpoint "http" "api" { hosts = ["a.example.com"] }
allow "reads" {
  endpoints = [endpoint.api]
  verbs     = ["get"]
  ` + terms + "\n}"}}, "coder", dir)
		if err != nil || strings.Contains(text, `allow "coder-api-get"`) != replaced {
			t.Errorf("with %s: %v\n%s", terms, err, text)
		}
	}
}
