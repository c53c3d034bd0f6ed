package web_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const outlinePolicy = `
agent "coder" {}
agent "rival" {}
endpoint "http" "api" {
  hosts      = ["api.example.com"]
  credential = credential.key
}
endpoint "http" "vault" { hosts = ["hidden.example.com"] }
profile "issues" { targets = ["/issues/**"] }
allow "read" {
  endpoints = [endpoint.api]
  agents    = [agent.coder, agent.rival]
  verbs     = ["get", "head"]
  when      = agent.name != "rival"
  require   = agent.name != "rival"
}
allow "on-request" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  granted   = true
}
deny "no-head" {
  endpoints = [endpoint.api]
  verbs     = ["head"]
}
deny "admin" {
  endpoints = [endpoint.api]
  targets   = ["/admin/**"]
}
allow "theirs" {
  endpoints = [endpoint.api, endpoint.vault]
  agents    = [agent.rival]
  verbs     = ["delete"]
}
`

func TestOutlineTellsAnAgentOnlyOfItself(t *testing.T) {
	g := gatewaytest.Start(t, outlinePolicy+`credential "token" "key" { secret = file("`+gatewaytest.File(t, "the-real-secret")+`") }`)
	ask := func(profiles ...string) (agentapi.EndpointOutline, string) {
		t.Helper()
		token, err := g.Access.Mint(t.Context(), "coder", time.Hour, profiles...)
		if err != nil {
			t.Fatal(err)
		}
		outline, err := client.New("http://"+g.Settings.Proxy, token, nil).Outline(t.Context())
		if err != nil || len(outline.Endpoints) != 1 {
			t.Fatalf("got %+v, %v; want one endpoint", outline, err)
		}
		text, _ := json.Marshal(outline.Endpoints)
		return outline.Endpoints[0], string(text)
	}
	grant := func(agent, target string) {
		t.Helper()
		if _, err := g.Grant(t.Context(), access.Grant{Agent: agent, Endpoint: "api", Verbs: []string{"post"}, Targets: []string{target}, By: "owner"}, time.Hour); err != nil {
			t.Fatal(err)
		}
	}
	grant("rival", "/plans")
	api, text := ask()
	if !slices.Equal(api.Reads, []string{"get"}) || len(api.Changes) > 0 || !slices.Equal(api.Grantable, []string{"post"}) || !strings.Contains(text, "/admin/**") {
		t.Errorf("before a grant: %s", text)
	}
	for _, hidden := range []string{"rival", "theirs", "hidden.example", "/plans", "the-real-secret"} {
		if strings.Contains(text, hidden) {
			t.Errorf("%q is in %s", hidden, text)
		}
	}
	grant("coder", "/issues")
	if api, text = ask(); !slices.Equal(api.Changes, []string{"post"}) || len(api.Grants) != 1 {
		t.Errorf("after a grant: %s", text)
	}
	if api, text = ask("scheduled", "issues"); len(api.Changes)+len(api.Grantable) > 0 || len(api.Profiles) != 1 {
		t.Errorf("within profiles: %s", text)
	}
}
