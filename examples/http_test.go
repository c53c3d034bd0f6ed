package examples_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/server"
	"github.com/wirelatch/wirelatch/policy"
)

type httpCase struct {
	request, body string
	want          policy.Verdict
}

// judgeRequests reads each request with the proxy's own code.
func judgeRequests(t *testing.T, file string, cases []httpCase) {
	files, err := config.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Parse(files)
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range cases {
		method, url, _ := strings.Cut(tt.request, " ")
		request, err := http.NewRequest(method, "https://"+url, strings.NewReader(tt.body))
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Content-Type", "application/json")
		if strings.HasSuffix(url, "/git-receive-pack") {
			request.Header.Set("Content-Type", "application/x-git-receive-pack-request")
		}
		_, action := server.Dialects().Explain(cfg, "coder", request)
		if got := cfg.Policy.Decide(&action); got.Verdict != tt.want || action.Problem != nil {
			t.Errorf("%s %q: %v (%s), want %v", tt.request, tt.body, got.Verdict, got.Reason, tt.want)
		}
	}
}

func TestGitHub(t *testing.T) {
	const graphql, push = "POST api.github.com/graphql", "POST github.com/acme/shop.git/git-receive-pack"
	move := func(old, new, branch string) string {
		command := strings.Repeat(old, 40) + " " + strings.Repeat(new, 40) + " refs/heads/" + branch
		return fmt.Sprintf("%04x%s0000", len(command)+4, command)
	}
	judgeRequests(t, "github.hcl", []httpCase{
		{"GET api.github.com/repos/acme/shop/pulls", "", policy.Allow},
		{"GET api.github.com/repos/acme/shop/branches/agent%2Ffix", "", policy.Allow},
		{"GET api.github.com/repos/other/shop", "", policy.Deny},
		{"GET api.github.com/repos/acme/shop/Hooks/", "", policy.Deny},
		{"POST api.github.com/repos/acme/shop/pulls", "{}", policy.Allow},
		{"PUT api.github.com/repos/acme/shop/pulls/7/merge", "", policy.Hold},
		{"PUT api.github.com/repos/acme/shop/contents/README.md", "{}", policy.Deny},
		{"POST api.github.com/gists", "{}", policy.Deny},
		{"DELETE api.github.com/repos/acme/shop", "", policy.Deny},

		{graphql, `{"query": "{ viewer { login } }"}`, policy.Allow},
		{graphql, `{"query": "mutation { createPullRequest { id } }"}`, policy.Allow},
		{graphql, `{"query": "mutation { addComment: mergePullRequest { id } }"}`, policy.Hold},
		{graphql, `{"query": "mutation { addComment { id } updateRef { id } }"}`, policy.Deny},

		{"GET github.com/acme/shop.git/info/refs?service=git-upload-pack", "", policy.Allow},
		{"GET github.com/other/shop.git/info/refs?service=git-upload-pack", "", policy.Deny},
		{push, move("1", "2", "agent/fix"), policy.Allow},
		{push, move("0", "1", "main"), policy.Hold},
		{push, move("1", "2", "main"), policy.Deny},
		{push, move("1", "0", "main"), policy.Deny},
		{push, move("0", "1", "release"), policy.Deny},
	})
}

func TestModelAPI(t *testing.T) {
	const messages = "POST api.anthropic.com/v1/messages"
	with := func(more string) string { return `{"model": "claude-haiku-4-5", "max_tokens": 1024` + more + `}` }
	judgeRequests(t, "model-api.hcl", []httpCase{
		{"GET api.anthropic.com/v1/models", "", policy.Allow},
		{messages + "?beta=true", with(`, "stream": true`), policy.Allow},
		{messages, with(`, "tools": [{"name": "read_file", "input_schema": {}}]`), policy.Allow},
		{messages, with(`, "tools": [{"name": "web_search", "type": "web_search_20250305"}]`), policy.Deny},
		{messages, with(`, "mcp_servers": [{"url": "https://example.com"}]`), policy.Deny},
		{messages, with(`, "model": "another"`), policy.Deny},
		{messages, `{"model": "another", "max_tokens": 1024}`, policy.Deny},
		{messages, `{"model": "claude-haiku-4-5", "max_tokens": 64000}`, policy.Deny},
		{messages + "/batches", `{"requests": []}`, policy.Hold},
		{"POST api.anthropic.com/v1/files", "", policy.Deny},
	})
}
