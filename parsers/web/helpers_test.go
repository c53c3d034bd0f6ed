package web_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	asJSON = "Content-Type: application/json"
	asForm = "Content-Type: application/x-www-form-urlencoded"
)

var everything = &web.Protocols{GraphQL: web.Mount{"graphql"}, MCP: web.Mount{"mcp"}, Git: true}

// stingyBody gives no more than is asked for.
type stingyBody string

func (b stingyBody) Peek(n int) ([]byte, error) { return []byte(b[:min(n, len(b))]), nil }

func (stingyBody) Reserve(int) error { return nil }

// A message is "METHOD target", then any headers.
type message struct {
	lines []string
	body  string
}

func line(lines ...string) message { return message{lines: lines} }

func (m message) with(body string) message { return message{m.lines, body} }

func (m message) String() string { return fmt.Sprintf("%q %.200q", m.lines, m.body) }

// parse goes through net/http, as live traffic does.
func (m message) parse() (*http.Request, error) {
	head := append([]string{m.lines[0] + " HTTP/1.1", fmt.Sprint("Content-Length: ", len(m.body))}, m.lines[1:]...)
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(strings.Join(head, "\r\n") + "\r\n\r\n")))
	if err == nil {
		r.URL.Scheme, r.URL.Host = "https", "api.example.com"
		web.Normalize(r)
	}
	return r, err
}

func (m message) read(t *testing.T) web.Reading {
	t.Helper()
	r, err := m.parse()
	if err != nil {
		t.Fatal(err)
	}
	return everything.Read(r, stingyBody(m.body))
}

// An effectCase wants effects joined by commas, implied ones in brackets, or
// "!" and part of the problem.
type effectCase struct {
	message message
	want    string
}

func checkEffects(t *testing.T, cases []effectCase) {
	t.Helper()
	for _, tt := range cases {
		action := tt.message.read(t).Action
		got := describe(action)
		if problem, refused := strings.CutPrefix(tt.want, "!"); got != tt.want && (!refused || action.Problem == nil || !strings.Contains(got, problem)) {
			t.Errorf("%v\n got %s\nwant %s", tt.message, got, tt.want)
		}
	}
}

func describe(action policy.Action) string {
	if action.Problem != nil {
		return "!" + action.Problem.Error()
	}
	var effects []string
	for _, effect := range action.Effects {
		if effect.Implied {
			effects = append(effects, "("+effect.String()+")")
		} else {
			effects = append(effects, effect.String())
		}
	}
	return strings.Join(effects, ", ")
}

func load(rules string) (*config.Config, error) {
	return config.Parse([]config.File{{Path: "test.hcl", Text: `
		agent "coder" {}
		endpoint "http" "api" {
			hosts   = ["api.example.com"]
			graphql = "/graphql"
			mcp     = "/mcp"
			git     = true
		}
		` + rules}})
}

func rule(verdict, name string, attributes ...string) string {
	return fmt.Sprintf("%s %q {\nendpoints = [endpoint.api]\n%s\n}\n", verdict, name, strings.Join(attributes, "\n"))
}

var allowAll = rule("allow", "all", `verbs = ["@read", "@write", "connect"]`)

func mustLoad(t *testing.T, rules string) *policy.Set {
	t.Helper()
	cfg, err := load(rules)
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Policy
}

func decide(t *testing.T, rules *policy.Set, m message) policy.Decision {
	t.Helper()
	action := m.read(t).Action
	action.Agent, action.Endpoint = "coder", "api"
	return rules.Decide(&action)
}

// A factCase wants "true", "false", or part of the reason why it cannot be told.
type factCase struct {
	when    string
	message message
	want    string
}

func checkFacts(t *testing.T, cases []factCase) {
	t.Helper()
	for _, tt := range cases {
		decision := decide(t, mustLoad(t, allowAll+rule("deny", "probe", "when = "+tt.when, `reason = "matched"`)), tt.message)
		got := decision.Reason
		if decision.Verdict == policy.Allow {
			got = "false"
		} else if got == "matched" {
			got = "true"
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("%s of %v\n got %s\nwant %s", tt.when, tt.message, got, tt.want)
		}
	}
}
