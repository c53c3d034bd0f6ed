package web_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/parsers/web"
)

var postMCP = line("POST /mcp", asJSON)

func rpc(method, params string) message {
	return postMCP.with(`{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": ` + params + `}`)
}

func TestMCPEffects(t *testing.T) {
	checkEffects(t, []effectCase{
		{rpc("tools/call", `{"name": "drop"}`), "call drop"},
		{rpc(`tools\/call`, `{"name": "dr\u006fp", "arguments": {}}`), "call drop"},
		{postMCP.with("[" + rpc("ping", "{}").body + "," + rpc("tools/call", `{"name": "drop"}`).body + "]"), "(list ping), call drop"},
		{postMCP.with(`{"method": "tools/call", "params": {"name": "drop"}}`), "call drop"},
		{rpc("initialize", "{}"), "(list initialize)"},
		{rpc("tools/list", "null"), "(list tools/list)"},
		{rpc("resources/read", "{}"), "list resources/read"},
		{rpc("vendor/reset", "{}"), "call vendor/reset"},
		{postMCP.with(`{"jsonrpc": "2.0", "id": 1, "result": {}}`), "(list session)"},
		{line("GET /mcp"), "(list session)"},
		{line("DELETE /mcp/"), "(list session)"},
		{line("DELETE /mcp/other"), "(list session), delete /mcp/other"},
		{line("POST /MCP", asJSON).with(rpc("tools/call", `{"name": "drop"}`).body), "call drop, post /MCP"},

		{rpc(strings.Repeat("a", 600), "{}"), "!longer than"},
		{rpc("Tools/Call", `{"name": "drop"}`), "!could take"},
		{rpc("tools/call", `{"name": "read", "Name": "drop"}`), "!could take"},
		{rpc("tools/call", `{"name": "read", "ARGUMENTS": {}}`), "!could take"},
		{rpc("tools/call", `{"name": "read", "name": "drop"}`), "!duplicate"},
		{rpc("tools/call", `{"name": "drop "}`), "!not the name of a tool"},
		{rpc("tools/call", `["drop"]`), "!an object was expected"},
		{postMCP.with(`{"id": 1, "METHOD": "tools/call"}`), `!"METHOD"`},
		{line("POST /mcp", "Content-Type: text/plain").with("{}"), "!application/json"},
		{postMCP, "!an object was expected"},
	})
}

func TestMCPFacts(t *testing.T) {
	checkFacts(t, []factCase{
		{`mcp.tool == "deploy" && mcp.arguments.env == "prod"`, rpc("tools/call", `{"name": "deploy", "arguments": {"env": "prod"}}`), "true"},
		{`mcp.arguments.env == "prod"`, rpc("tools/call", `{"name": "deploy"}`), "false"},
		{`mcp.arguments.env == "prod"`, rpc("tools/call", `{"name": "deploy", "arguments": {"Env": "prod"}}`), "could take"},
		{`mcp.method == "resources/read" && mcp.params.uri == "x:y"`, rpc("resources/read", `{"uri": "x:y"}`), "true"},
	})
}

func TestGistIgnoresOnlyWhatARetryChanges(t *testing.T) {
	gist := func(id, token, amount string) []byte {
		text, err := postMCP.with(`{"id": ` + id + `, "method": "tools/call", "params": {"name": "pay", "_meta": {"progressToken": ` + token + `}, "arguments": {"id": ` + amount + `}}}`).read(t).MCP.Gist()
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	first := gist("1", "1", "9007199254740992")
	if !bytes.Equal(first, gist("2", "7", "9007199254740992")) || bytes.Equal(first, gist("1", "1", "9007199254740993")) {
		t.Errorf("the gist is %s", first)
	}
}

func TestCallable(t *testing.T) {
	const call = `verbs = ["call"]`
	rules := mustLoad(t, rule("allow", "gets", call, `targets = ["get_*"]`)+
		rule("hold", "deploys", call, `targets = ["deploy", "wipe"]`, `require = mcp.arguments.env == "dev"`)+
		rule("deny", "never", call, `targets = ["get_secret", "wipe"]`)+
		rule("deny", "by-name", call, `when = endswith(mcp.tool, "_key")`)+
		rule("deny", "sometimes", call, `targets = ["get_file", "other"]`, `when = mcp.arguments.path == "/etc"`))
	for tool, want := range map[string]bool{
		"get_issue": true, "deploy": true, "get_file": true,
		"get_secret": false, "get_key": false, "wipe": false, "other": false, "unknown": false,
	} {
		if got := web.Callable(rules, "coder", "api", tool); got != want {
			t.Errorf("Callable(%s) = %v", tool, got)
		}
	}
}

func TestCallableWithinATokensProfile(t *testing.T) {
	rules := mustLoad(t, rule("allow", "all", `verbs = ["call"]`)+"profile \"gets\" {\nverbs = [\"call\"]\ntargets = [\"get_*\"]\n}\n")
	if !web.Callable(rules, "coder", "api", "get_issue", "gets") || web.Callable(rules, "coder", "api", "deploy", "gets") || !web.Callable(rules, "coder", "api", "deploy") {
		t.Error("the profile does not narrow the listing to what it keeps")
	}
}

func TestFilterTools(t *testing.T) {
	for given, want := range map[string]string{
		`{"id":1,"result":{"nextCursor":"c","tools":[{"name":"a","x":1.0},{"name":"b"}]}}`: `{"id":1,"result":{"nextCursor":"c","tools":[{"name":"a","x":1.0}]}}`,
		`[{"id":1,"result":{"tools":[{"name":"b"}]}},{"id":2,"result":{}}]`:                `[{"id":1,"result":{"tools":[]}},{"id":2,"result":{}}]`,
		`{"method": "notifications/progress"}`:                                             `{"method": "notifications/progress"}`,
		`not JSON`:                                                                         `not JSON`,
	} {
		if got := web.FilterTools([]byte(given), func(tool string) bool { return tool == "a" }); string(got) != want {
			t.Errorf("%s became %s", given, got)
		}
	}
}
