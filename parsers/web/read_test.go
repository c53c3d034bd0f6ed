package web_test

import (
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

func TestMethodsAndPaths(t *testing.T) {
	checkEffects(t, []effectCase{
		{line("GET /"), "get /"},
		{line("DELETE /repos/acme/shop?x=1"), "delete /repos/acme/shop"},
		{line("GET /users/"), "get /users/"},
		{line("GET /%61dmin/caf%C3%A9"), "get /admin/café"},
		{line("GET /compare/main...topic"), "get /compare/main...topic"},
		{line("GET /@scope%2fname"), "get /@scope%2Fname, get /@scope/name"},
		{line("GET //admin"), "get //admin, get /admin"},
		{line("GET /admin;x=1/users"), "get /admin;x=1/users, get /admin/users"},
		{line(`GET /a\b`), `get /a\b, get /a/b`},
		{line("GET /%2561"), "get /%2561, get /a"},
		{line("GET /admin./x"), "get /admin./x, get /admin/x"},
		{line("GET /admin%3F/x"), "get /admin%3F/x, get /admin"},
		{line("GET /a/../b"), "!. or .. segment"},
		{line("GET /a/%2e%2E/b"), "!. or .. segment"},
		{line("GET /a/..;/b"), "!. or .. segment"},
		{line("GET /a/..%2fb"), "!. or .. segment"},
		{line("GET /a/%252e%252e/b"), "!. or .. segment"},
		{line("GET /a/..%20/b"), "!. or .. segment"},
		{line("GET " + strings.Repeat("/a", 300)), "!256 segments"},
		{line("GET /" + strings.Repeat("a", 17_000)), "!16 KiB"},
		{line("GET /a%00b"), "!NUL"},
		{line("GET //a;b/c%2Fd/e%5Cf/%2541/g."), "!too many ways"},
		{line("GET /?a=1#&b=2"), "!space or #"},
		{line("OPTIONS *"), "!must start with /"},
		{line("TRACE /"), `!method "TRACE"`},
		{line("get /"), `!method "get"`},

		{line("POST /x", "X-HTTP-Method-Override: delete"), "post /x, delete /x"},
		{line("GET /x", "x_http_method: PUT", "X-Method-Override: PATCH"), "get /x, patch /x, put /x"},
		{line("POST /x?a=1;%5fmethod=DELETE"), "post /x, delete /x"},
		{line("GET /x?method=list"), "get /x"},
		{line("POST /x", "X-HTTP-Method: PURGE"), `!method "PURGE"`},
		{line("GET /x", "X-Original-URL: /admin"), "!can change the path"},

		{line("GET /ws", "Connection: keep-alive, Upgrade", "Upgrade: websocket"), "connect /ws, (get /ws)"},
		{line("DELETE /x", "Connection: Upgrade", "Upgrade: websocket"), "connect /x, delete /x"},
		{line("GET /x", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c"), "get /x"},
		{line("GET /x", "Upgrade: websocket"), "get /x"},
	})
}

func TestTargets(t *testing.T) {
	rules := mustLoad(t, rule("allow", "some", `verbs = ["get"]`, `targets = ["/", "/users/*", "/files/**", "/a%20b"]`)+
		rule("deny", "private", `targets = ["/files/private"]`))
	for target, want := range map[string]policy.Verdict{
		"/": policy.Allow, "/users/ann": policy.Allow, "/files": policy.Allow, "/files/a%2Fb": policy.Allow, "/a%20b": policy.Allow,
		"/other": policy.Deny, "/users/": policy.Deny, "/Users/ann": policy.Deny, "/users/ann%2Fkeys": policy.Deny,
		"/files/private": policy.Deny, "/files/PRIVATE/": policy.Deny, "/files//private": policy.Deny, "/files/private;v=1": policy.Deny,
	} {
		if got := decide(t, rules, line("GET "+target)).Verdict; got != want {
			t.Errorf("GET %s: %v, want %v", target, got, want)
		}
	}
}

func TestTargetsThatCannotMatch(t *testing.T) {
	for _, tt := range []struct{ verb, target, want string }{
		{"get", "repos/*", `write "/repos/*"`},
		{"get", "https://api.example.com/user", `write "/user"`},
		{"get", "/search?q=x", "http.query"},
		{"get", "/repos/{owner}", "write *"},
		{"get", "/a/../b", ". or .."},
		{"push", "acme/shop", "owner/repo/**"},
		{"push", "refs/heads/main", "owner/repo/**"},
		{"push", "acme/shop.git/**", `write "acme/shop/**"`},
	} {
		_, err := load(rule("deny", "x", `verbs = ["`+tt.verb+`"]`, `targets = ["`+tt.target+`"]`))
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s %s: %v, want %s", tt.verb, tt.target, err, tt.want)
		}
	}
}

// However a path is spelled, what goes upstream is what was judged, and no
// server that decodes and cleans it arrives at a denied path.
func TestSpellingsOfAPath(t *testing.T) {
	rules := mustLoad(t, allowAll+rule("deny", "admin", `targets = ["/admin/**"]`))
	pieces := []string{"/", "/", "admin", "ADMIN", "%61dmin", "x", "..", ".", "%2e", "%2F", "%252F", `\`, ";", "|", "é", "%20"}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded on purpose
	allowed := 0
	for range 8_000 {
		target := "/"
		for range random.IntN(7) {
			target += pieces[random.IntN(len(pieces))]
		}
		if decide(t, rules, line("GET "+target)).Verdict != policy.Allow {
			continue
		}
		allowed++
		r, _ := line("GET " + target).parse()
		sent := r.URL.RequestURI()
		if before, after := describe(line("GET "+target).read(t).Action), describe(line("GET "+sent).read(t).Action); before != after || strings.Count(sent, "%2F") != strings.Count(target, "%2F") {
			t.Fatalf("%s was judged as %s, but sent as %s, which is %s", target, before, sent, after)
		}
		for range 2 {
			sent, _ = url.PathUnescape(sent)
			if served := strings.ToLower(path.Clean(strings.ReplaceAll(sent, `\`, "/"))); strings.HasPrefix(served+"/", "/admin/") {
				t.Fatalf("%s is allowed, and can be served as %s", target, served)
			}
		}
	}
	if allowed < 2_000 {
		t.Errorf("only %d paths were allowed", allowed)
	}
}

func TestFacts(t *testing.T) {
	post := line("POST /x", asJSON)
	checkFacts(t, []factCase{
		{`http.host == "api.example.com" && http.path == "/a b"`, line("GET /a%20b"), "true"},
		{`http.method == "DELETE"`, line("POST /x", "X-HTTP-Method-Override: DELETE"), "true"},
		{`graphql.field != "" || mcp.arguments.x != null || git.ref != ""`, line("GET /x"), "false"},

		{`http.query.env == "prod"`, line("GET /x?%65nv=pr%6Fd"), "true"},
		{`http.query.env == "prod"`, line("GET /x?tag=1&tag=2"), "false"},
		{`http.query.env == "prod"`, line("GET /x?env=dev&env=prod"), "more than once"},
		{`http.query.env == "prod"`, line("GET /x?ENV=prod"), `take "ENV" for "env"`},
		{`http.query.env == "prod"`, line("GET /x?env[]=prod"), `take "env[]"`},
		{`http.query.dry_run == "0"`, line("GET /x?dry.run=0"), `take "dry.run"`},
		{`http.query.env == "prod"`, line("GET /x?a=1;env=prod"), "semicolon"},
		{`anytrue([for v in http.query : v == "prod"])`, line("GET /x?env=dev&env=prod"), "compared with"},

		{`http.headers["X-Env"] == "prod"`, line("GET /x", "x-env: prod"), "true"},
		{`http.headers["x-env"] == "prod"`, line("GET /x", "X-Env: dev", "X-Env: prod"), "more than once"},
		{`http.headers["x-env"] == "prod"`, line("GET /x", "X_Env: prod"), "exchanged"},
		{`http.headers["x-dry-run"] == null`, line("GET /x", "X-Dry-Run: 1", "Connection: x-dry-run"), "true"},

		{`http.body == null`, line("POST /x"), "true"},
		{`http.body.a[1].b == 2.5`, post.with(`{"a": [null, {"b": 25e-1}]}`), "true"},
		{`http.body.force`, post.with("\ufeff{\"\\u0066orce\": true}\r\n"), "true"},
		{`http.body.id == 1`, post.with(`{"_id": 1, "id": 2, "A": 1, "a": 2}`), "false"},
		{`http.body.force`, line("POST /x", "Content-Type: application/vnd.api+json; charset=UTF-8").with(`{"force": true}`), "true"},
		{`http.body.force`, post.with(`{"force": false, "force": true}`), "duplicate"},
		{`http.body.force`, post.with(`{"force": false, "Force": true}`), `take "Force"`},
		{`http.body.max_tokens == 9`, post.with(`{"maxTokens": 9}`), `take "maxTokens"`},
		{`http.body.size == 9`, post.with(`{"ſize": 9}`), "could take"},
		{`http.body.force`, post.with(`{} {"force": true}`), "more follows"},
		{`http.body.force`, post.with("{\"a\": \"\xff\"}"), "UTF-8"},
		{`http.body.force`, post.with(`{"a": 1e999}`), "out of range"},
		{`http.body.force`, post.with(`{"a": [`), "cannot be read"},
		{`http.body.force`, post.with(strings.Repeat("[", 5000)), "levels"},
		{`http.body.force`, post.with("[" + strings.Repeat("0,", 200_000) + "0]"), "values"},
		{`http.body.force`, post.with(strings.Repeat(" ", web.MaxBody+1)), "larger than 32 MiB"},
		{`http.body.force`, line("POST /x", asJSON, "Content-Encoding: gzip").with("x"), "uncompressed"},
		{`http.body.force`, line("POST /x", asJSON+"; charset=utf-7").with("{}"), "charset"},
		{`http.body.force`, line("POST /x", asJSON, asForm).with("{}"), "exactly one"},
		{`http.body.force`, line("POST /x", "Content-Type: text/plain").with("{}"), "text/plain"},
		{`http.path == "/y"`, line("POST /x", asJSON, "Content-Encoding: gzip").with("unreadable, and not needed"), "false"},

		{`tonumber(http.body.amount) > 100`, line("POST /x", asForm).with("amount=250&note=a+b\n"), "true"},
		{`http.body["meta[a]"] == "1"`, line("POST /x", asForm).with("meta[a]=1&meta[b]=2"), "true"},
		{`http.body.amount == "1"`, line("POST /x", asForm).with("amount=2&amount=1"), "more than once"},
		{`http.body.force`, line("POST /x", asForm).with(` {"force": true}`), "send Content-Type: application/json"},
	})
}

func TestEachChangeOfABatchIsCounted(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wipe"}}`
	for want, m := range []message{
		line("POST //orders"),
		line("POST /mcp", asJSON).with(call),
		line("POST /mcp", asJSON).with("[" + call + "," + call + "]"),
		line("POST /graphql", asJSON).with(`{"query":"mutation { a: wipe b: wipe c: wipe __typename }"}`),
	} {
		if action := m.read(t).Action; action.Problem != nil || action.Bundled != want {
			t.Errorf("%v bundles %d, want %d: %v", m, action.Bundled, want, action.Problem)
		}
	}
}
