package resources_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

const mcpPolicy = `
agent "stdio" {}
agent "http" {}
agent "reader" {}
endpoint "files" "work" { root = "~/projects" }
endpoint "tool" "upper" {
  command     = ["tr", "a-z", "A-Z"]
  description = "Makes text loud"
  unsandboxed = true
}
allow "on-request" {
  endpoints = [endpoint.work]
  agents    = [agent.stdio, agent.http]
  verbs     = ["@read", "@write", "git-remote"]
  granted   = true
}
allow "read" {
  endpoints = [endpoint.db, endpoint.api]
  verbs     = ["@read"]
}
allow "change" {
  endpoints = [endpoint.api, endpoint.upper]
  agents    = [agent.stdio, agent.http]
  verbs     = ["post", "run"]
}
hold "orders" {
  endpoints = [endpoint.db]
  agents    = [agent.stdio, agent.http]
  verbs     = ["insert"]
}
hold "changes" {
  endpoints = [endpoint.api]
  agents    = [agent.stdio, agent.http]
  verbs     = ["put"]
}
deny "private" {
  endpoints = [endpoint.work]
  verbs     = ["read", "write"]
  targets   = ["*/data/private.json"]
}
`

// A world has one endpoint of each kind behind a gateway.
type world struct {
	gatewayMachine
	db  pgtest.Database
	api string
}

func newWorld(t *testing.T, settings ...string) world {
	db := pgtest.New(t, "CREATE TABLE orders (agent text, total bigint)")
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "%s known=%t %s", r.Method, r.Header.Get("Authorization") == "Bearer the-real-secret", body)
	}))
	t.Cleanup(api.Close)
	policy := mcpPolicy + gatewaytest.PostgresEndpoint(t, db, db.Address(), "") + fmt.Sprintf(`
credential "token" "api" { secret = file(%q) }
endpoint "http" "api" {
  hosts      = [%q]
  ca_file    = %q
  credential = credential.api
}`, gatewaytest.File(t, "the-real-secret"), api.Listener.Addr(), gatewaytest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}))))
	m := newMachine(t)
	for _, name := range []string{"stdio", "http"} {
		m.repository(name)
		m.write("projects/"+name+"/data/a.json", `{"total": 1}`)
		m.write("projects/"+name+"/data/b.json", "\ufeff{\"total\": 2}\r\n")
		m.write("projects/"+name+"/data/private.json", `{"total": 40}`)
	}
	return world{m.serve(policy, settings...), db, api.URL}
}

// overStdio gives the server nothing of the agent's environment but the gateway and the token.
func overStdio(t *testing.T, agent *machine, args ...string) *client {
	env := map[string]string{}
	for _, entry := range agent.env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "WIRELATCH_") || name == "GORACE" {
			env[name] = value
		}
	}
	return connect(t, server{Command: testprograms.Wirelatch(t), Args: append([]string{"mcp"}, args...), Env: env})
}

const secretFile = ".local/state/wirelatch/agent/mcp-secret" //nolint:gosec // its name

func serveHTTP(agent *machine, args ...string) server {
	said := agent.start("mcp-secret\n", append([]string{"mcp", "--http", "127.0.0.1:0"}, args...)...)
	return server{URL: regexp.MustCompile(`http://\S+`).FindString(said), Headers: map[string]string{"Authorization": "Bearer " + strings.TrimSpace(agent.read(secretFile))}}
}

func TestTheOfficialClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run := func(name string, test func(*testing.T, world)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, world{w.in(t), w.db, w.api})
		})
	}
	run("stdio", func(t *testing.T, w world) {
		w.driveEveryTool("stdio", overStdio(t, w.agent("stdio"), "--wait", "300ms"))
	})
	run("http", func(t *testing.T, w world) {
		agent := w.agent("http")
		to := serveHTTP(agent, "--wait", "300ms")
		checkClosedToOthers(t, agent, to)
		w.driveEveryTool("http", connect(t, to))
	})
	run("reader", testReader)
}

func TestASavedLoginOverTLS(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `advertise = "0.0.0.0"`) // which leads to loopback, but does not count as it
	agent := w.agent("reader")
	agent.run("wirelatch", "setup", "cursor")
	login := agent.path(".local/state/wirelatch/agent/login.json")
	contains(t, agent.read(".local/state/wirelatch/agent/login.json"), "https://", "verify-full")
	output, _ := newMachine(t).try(`[{"tool": "sql_query", "arguments": {"sql": "SELECT 6 * 7"}}, {"tool": "fetch", "arguments": {"url": "`+w.api+`"}}]`,
		"wirelatch", "batch", "--login", login)
	contains(t, output, "42", "GET known=false")
}

func (w world) driveEveryTool(name string, c *client) {
	t := w.t
	own := strings.NewReplacer("NAME", name, "API", w.api).Replace
	if _, listed := c.tools()["file_read"]; listed {
		t.Error("file_read is listed before a grant")
	}
	c.fails("file_read", own(`{"path": "work/NAME/README.md"}`), "needs a grant")
	c.ok("what_may_i_do", `{}`, "You may ask for: `read`", "wirelatch-placeholder-api")
	id := c.held("request_access", own(`{"endpoint": "work", "verbs": ["@read", "@write", "git-remote"], "targets": ["NAME/**"], "reason": "To fix the total"}`))
	w.approveUnattended(c, id)
	grant := regexp.MustCompile(`\(grant (\w+)\)`).FindStringSubmatch(c.ok("retry", id, "Granted until"))[1]
	c.succeeded["request_access"] = true
	c.fails("retry", id, "already returned")
	c.ask(`{"kind": "changed"}`)

	w.useFiles(c, own)
	w.usePipeline(c, own)
	w.useSQL(c, own)
	c.ok("tool_list", `{}`, "Makes text loud")
	c.ok("tool_run", `{"tool": "upper", "stdin": "quiet"}`, ">>>\nQUIET\n<<<END")
	c.ok("fetch", own(`{"url": "API/items", "headers": {"Authorization": "Bearer wirelatch-placeholder-api"}}`), "HTTP 200", "GET known=true")
	c.ok("http_request", own(`{"method": "post", "url": "API/items", "body": "one"}`), "POST known=false one")
	c.fails("http_request", own(`{"method": "DELETE", "url": "API/items"}`), "wirelatch denied delete /items")

	put := own(`{"method": "PUT", "url": "API/items", "body": "two"}`)
	id = c.held("http_request", put)
	w.approveUnattended(c, id)
	c.ok("retry", id, "PUT known=false two")
	id = c.held("http_request", put)
	w.run("wirelatch", "holds", "deny", c.leftHold(id), "--note", "not today")
	c.fails("retry", id, "not today")

	tools := c.tools()
	for tool, hints := range tools {
		changes := slices.Contains(strings.Fields("file_write file_edit git tool_run http_request sql_execute pipeline batch"), tool)
		if hints.DestructiveHint != changes || hints.ReadOnlyHint != (!changes && tool != "request_access") {
			t.Errorf("%s has the hints %+v", tool, hints)
		}
	}
	w.useBatches(c, own)
	if got, want := slices.Sorted(maps.Keys(c.succeeded)), slices.Sorted(maps.Keys(tools)); !slices.Equal(got, want) {
		t.Errorf("these were used: %v\nthese are listed: %v", got, want)
	}
	w.run("wirelatch", "grant", "revoke", grant)
	c.fails("file_read", own(`{"path": "work/NAME/README.md"}`), "needs a grant")
}

// leftHold retries a call until it says which hold it needs.
func (c *client) leftHold(id string) (hold string) {
	c.t.Helper()
	gatewaytest.Eventually(c.t, "the call to leave its hold", func() bool {
		text, _ := c.once("retry", id)
		_, hold, _ = strings.Cut(text, "(hold ")
		hold, _, _ = strings.Cut(hold, ")")
		return hold != ""
	})
	return hold
}

// approveUnattended approves a call that has come back with its id, and sees that this alone does not run it.
func (w world) approveUnattended(c *client, id string) {
	w.t.Helper()
	hold := c.leftHold(id)
	gatewaytest.Eventually(w.t, "the gateway to see it go", func() bool {
		var held, left int
		for line := range strings.Lines(w.run("wirelatch", "audit", "tail", "-n", "1000", "--json")) {
			if strings.Contains(line, hold) {
				held, left = held+strings.Count(line, `"verdict":"hold"`), left+strings.Count(line, "the client left")
			}
		}
		return left > 0 && left == held
	})
	w.run("wirelatch", "holds", "approve", hold)
	if status := parse[struct{ Status string }](w.t, w.run("wirelatch", "holds", "show", hold, "--json")).Status; status != "approved" {
		w.t.Errorf("with nobody waiting, the hold is %s", status)
	}
}

func (w world) useFiles(c *client, own func(string) string) {
	c.ok("file_list", own(`{"path": "work/NAME"}`), own("work/NAME/README.md"))
	c.ok("file_glob", own(`{"pattern": "work/NAME/**/a.*"}`), own("work/NAME/data/a.json"))
	c.ok("file_stat", own(`{"path": "work/NAME/README.md"}`), "file of 20 bytes")
	c.ok("file_read", own(`{"path": "work/NAME/README.md", "offset": 4, "length": 5}`), ">>>\ntotal\n<<<", "offset 9")
	c.fails("file_write", own(`{"path": "work/NAME/README.md"}`), "content")
	c.fails("file_edit", own(`{"path": "work/NAME/README.md", "old": "t", "new": "x"}`), "more than once")
	c.ok("file_edit", own(`{"path": "work/NAME/README.md", "old": "wrong", "new": "right"}`))

	// A file that holds the markers of an earlier result cannot close its own.
	earlier := c.ok("file_read", own(`{"path": "work/NAME/README.md"}`))
	c.ok("file_write", own(fmt.Sprintf(`{"path": "work/NAME/echo.txt", "content": %q}`, earlier)))
	if got := unwrap(c.t, c.ok("file_read", own(`{"path": "work/NAME/echo.txt"}`))); got != own(earlier) {
		c.t.Errorf("got %q, want %q", got, earlier)
	}
	c.ok("file_write", own(`{"path": "work/NAME/bytes", "content": "/wD+", "base64": true}`))
	c.ok("file_read", own(`{"path": "work/NAME/bytes"}`), "base64", "\n/wD+\n")

	c.ok("git_read", own(`{"repository": "work/NAME", "args": ["diff"]}`), "+The total is right.")
	c.fails("git_read", own(`{"repository": "work/NAME", "args": ["add", "README.md"]}`), "use the tool git")
	for _, args := range []string{`"add", "README.md"`, `"commit", "-m", "Fix the total"`, `"push", "origin", "main"`} {
		c.ok("git", own(`{"repository": "work/NAME", "args": [`+args+`]}`))
	}
	contains(c.t, w.run("git", "-C", own("NAME.git"), "show", "main:README.md"), "right")
}

func (w world) usePipeline(c *client, own func(string) string) {
	const read = `{"op": "glob", "pattern": "work/NAME/data/*.json"}, {"op": "read"}, `
	if text := c.ok("pipeline", own(`{"steps": [`+read+`{"op": "jq", "program": ".total"}, {"op": "filter", "pattern": "^1$", "invert": true}]}`),
		"b.json <==\n2\n", own(`left out work/NAME/data/private.json: wirelatch denied`)); strings.Contains(text, "a.json") {
		c.t.Errorf("the filter kept too much: %s", text)
	}
	sum := own(`"steps": [` + read + `{"op": "jq", "program": "map(.total) | add", "slurp": true}, {"op": "write", "path": "work/NAME/sum"}]}`)
	c.fails("pipeline", "{"+sum, "Nothing was written", "skip_failed")
	c.ok("pipeline", `{"skip_failed": true, `+sum)
	if got := w.read(own("projects/NAME/sum")); got != "3\n" {
		c.t.Errorf("the sum is %q", got)
	}
	c.fails("pipeline", own(`{"steps": [{"op": "read", "path": "work/NAME/sum"}, {"op": "write", "path": "work/NAME/data/private.json"}]}`), `rule "private"`)
	c.fails("pipeline", `{"steps": [{"op": "jq", "program": "."}]}`, "step 1: put a read before it")
}

func (w world) useSQL(c *client, own func(string) string) {
	insert := own(`{"sql": "INSERT INTO orders VALUES ($1, $2)", "params": ["NAME", 7]}`)
	id := c.held("sql_execute", insert)
	if again := c.held("sql_execute", insert); again != id {
		c.t.Errorf("repeating a held call started another: %s, then %s", id, again)
	}
	w.approveUnattended(c, id)
	c.ok("retry", id, "INSERT 0 1")
	c.succeeded["sql_execute"] = true

	id = c.held("sql_execute", insert)
	c.leftHold(id)
	c.ok("retry", strings.Replace(id, "{", `{"cancel": true, `, 1), "given up")
	c.ok("sql_query", own(`{"sql": "SELECT count(*), sum(total), null AS nothing FROM orders WHERE agent = $1", "params": ["NAME"]}`),
		`["count","sum","nothing"]`+"\n"+`["1","7",null]`)
	c.ok("sql_query", `{"sql": "SHOW transaction_read_only"}`, `["on"]`)
	c.ok("sql_query", `{"sql": "SELECT generate_series(1, 5000)"}`, "Only the first 1000 rows")
	c.fails("sql_execute", `{"sql": "DROP TABLE orders"}`, "wirelatch denied", "what_may_i_do")
}

// On a slow machine an item may come back unfinished.
func (w world) useBatches(c *client, own func(string) string) {
	items := own(`{"calls": [
		{"label": "open", "tool": "file_read", "arguments": {"path": "work/NAME/README.md"}},
		{"label": "closed", "tool": "file_read", "arguments": {"path": "work/NAME/data/private.json"}},
		{"label": "note", "tool": "file_write", "arguments": {"path": "work/NAME/note", "content": "hello"}}]}`)
	for _, tt := range []struct{ tool, note, written string }{{"briefing", "[note] failed: A briefing only reads", ""}, {"batch", "[note] ok", "hello"}} {
		var text string
		gatewaytest.Eventually(c.t, "every item to finish", func() bool {
			text, _ = c.once(tt.tool, items)
			return !strings.Contains(text, "Not finished yet")
		})
		contains(c.t, text, "[open] ok", "The total is right", `[closed] failed: wirelatch denied`, tt.note)
		if got := w.read(own("projects/NAME/note")); got != tt.written {
			c.t.Errorf("after %s the note is %q", tt.tool, got)
		}
		c.succeeded[tt.tool] = true
	}
}

func testReader(t *testing.T, w world) {
	agent := w.agent("reader")
	if got := strings.Join(slices.Sorted(maps.Keys(overStdio(t, agent).tools())), " "); got != "batch briefing fetch retry sql_query what_may_i_do" {
		t.Errorf("a reader has the tools %s", got)
	}
	agent.write("calls.json", "\ufeff"+`[{"tool": "sql_query", "arguments": {"sql": "SELECT $1::numeric", "params": [12345678901234567890]}},
		{"label": "wrong", "tool": "batch"}, {"tool": "sql"}]`+"\r\n")
	output, status := agent.try("", "wirelatch", "batch", "--file", "calls.json")
	if contains(t, output, "12345678901234567890", "cannot hold another", "Use one of", "1 of 3"); status != 1 || strings.Contains(output, "UNTRUSTED") {
		t.Errorf("status %d: %s", status, output)
	}
	if output, status = agent.try("[{", "wirelatch", "batch"); status != 2 {
		t.Errorf("status %d for a broken file: %s", status, output)
	}
}

func checkClosedToOthers(t *testing.T, agent *machine, to server) {
	secret := to.Headers["Authorization"]
	for _, tt := range []struct {
		name, host string
		header     http.Header
		want       int
	}{
		{"no secret", "", http.Header{}, http.StatusUnauthorized},
		{"a wrong secret", "", http.Header{"Authorization": {secret + "x"}}, http.StatusUnauthorized},
		{"a page", "", http.Header{"Authorization": {secret}, "Origin": {strings.TrimSuffix(to.URL, "/mcp")}}, http.StatusForbidden},
		{"a browser", "", http.Header{"Authorization": {secret}, "Sec-Fetch-Site": {"none"}}, http.StatusForbidden},
		{"another host's name", "rebound.example", http.Header{"Authorization": {secret}}, http.StatusForbidden},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, to.URL, nil)
		request.Header, request.Host = tt.header, tt.host
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != tt.want {
			t.Errorf("%s: got %s, want %d", tt.name, response.Status, tt.want)
		}
	}
	if info, err := os.Stat(agent.path(secretFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the secret's file: %v, %v", info, err)
	}
	output, _ := agent.try("", "wirelatch", "mcp", "--http", ":0")
	contains(t, output, "give a loopback address")
}
