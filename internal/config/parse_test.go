package config_test

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// shopBlocks are in a file of their own, so that each case starts at line 1.
const shopBlocks = `agent "coder" {}
credential "password" "shop" {
  user   = "app"
  secret = file("never/read")
}
endpoint "postgres" "shop" {
  address    = "db.internal:5432"
  credential = credential.shop
}
`

func parseWithShop(text string) (*config.Config, error) {
	return config.Parse([]config.File{{Path: "a.hcl", Text: shopBlocks}, {Path: "b.hcl", Text: text}})
}

// shopRule has the attributes from line 3 on.
func shopRule(verdict string, attributes ...string) string {
	return verdict + " \"r\" {\nendpoints = [endpoint.shop]\n" + strings.Join(attributes, "\n") + "\n}\n"
}

func TestProblemsShowThePlaceAndTheFix(t *testing.T) {
	const verbs = `verbs = ["update"]`
	for _, tt := range []struct {
		text string
		line int
		want string
	}{
		{"\nalow \"r\" {}", 2, "did you mean allow?"},
		{`Deny "r" {}`, 1, "did you mean deny?"},
		{`verbs = ["select"]`, 1, "must be inside a block"},
		{`deny {}`, 1, `write deny "NAME" { ... }`},
		{`endpoint "shop2" {}`, 1, `write endpoint "KIND" "NAME" { ... }`},
		{`endpoint "postgress" "b" {}`, 1, "did you mean postgres?"},
		{`agent "coder" {}`, 1, "already declared at a.hcl:1"},
		{`agent "two words" {}`, 1, "letters, digits, _ and -"},
		{"gateway {}\ngateway {}", 2, "already declared at b.hcl:1"},
		{`gateway { proxy = "6480" }`, 1, `such as "127.0.0.1:6480"`},
		{`gateway { plaintext = "true" }`, 1, "without quotes"},
		{`gateway { audit_rate = 1.5 }`, 1, "a whole number above zero"},
		{`gateway { audit_rate = 0 }`, 1, "a whole number above zero"},
		{`gateway { advertise = "host:1" }`, 1, "a host name or address alone"},
		{`gateway { state_dir = "" }`, 1, "fill it in or remove it"},
		{`deny "r" {}`, 1, "add endpoints = [endpoint.NAME]"},
		{`deny "" { endpoints = [endpoint.shop] }`, 1, "a rule needs a name"},
		{`deny "a\nb" { endpoints = [endpoint.shop] }`, 1, "a rule needs a name"},
		{`deny "r" { endpoints = ["shop"] }`, 1, "write endpoint.NAME, without quotes"},
		{`deny "r" { endpoints = endpoint.shop }`, 1, "write endpoints = [...]"},
		{`deny "r" { endpoints = [endpoint.Shop] }`, 1, "did you mean shop?"},
		{shopRule("deny") + shopRule("deny"), 5, "already declared at b.hcl:1"},
		{shopRule("allow"), 1, `add verbs = ["@read"]`},
		{shopRule("deny", `target = ["public.a"]`), 3, "did you mean targets?"},
		{shopRule("deny", `when {}`), 3, "cannot contain a when block"},
		{shopRule("deny", `agents = []`), 3, "empty list"},
		{shopRule("deny", `agents = [agent.coders]`), 3, "did you mean coder?"},
		{shopRule("deny", `verbs = []`), 3, "empty list"},
		{shopRule("deny", `verbs = ["select",`, `"delte"]`), 4, "did you mean delete?"},
		{shopRule("deny", `verbs = ["get"]`), 3, "choose from @read, @write, "},
		{shopRule("deny", `verbs = [select]`), 3, "double quotes"},
		{shopRule("deny", `targets = ["orders"]`), 3, `write "public.orders"`},
		{shopRule("deny", `targets = ["public.a"]`, `except = ["public.*"]`), 4, "except takes away every target"},
		{shopRule("deny", `when = sql.has_wher`), 3, "did you mean sql.has_where?"},
		{shopRule("deny", `when = http.method == "GET"`), 3, "unknown fact http.method"},
		{shopRule("deny", `when = null`), 3, "remove"},
		{shopRule("deny", `timeout = "1m"`), 3, `has no attribute "timeout"`},
		{shopRule("hold", verbs, `timeout = 600`), 4, `such as "30s"`},
		{shopRule("hold", verbs, `timeout = "-1m"`), 4, `such as "30s"`},
		{shopRule("hold", verbs, `timeout = "0"`), 4, "use a deny"},
		{shopRule("hold", `verbs = ["select"]`, `max_rows = 10`), 1, "has no use for max_rows"},
		{shopRule("allow", `verbs = ["delete"]`, `max_result_rows = 10`), 1, "has no use for max_result_rows"},
		{shopRule("allow", `verbs = ["delete"]`, `above_rows = 10`), 4, `has no attribute "above_rows"`},
		{shopRule("allow", `verbs = ["select"]`, `budget_rows = 10`), 1, "has no use for budget_rows"},
		{shopRule("allow", `verbs = ["select"]`, `over_budget = "hold"`), 4, "without budget_actions or budget_rows"},
		{shopRule("allow", `verbs = ["select"]`, `quorum = 2`, `budget_actions = 1`), 4, `no attribute "quorum"`},
		{shopRule("hold", `verbs = ["delete"]`, `max_rows = 0`), 4, "a whole number above zero"},
		{shopRule("hold", `verbs = ["delete"]`, `max_rows = 5`, `above_rows = 5`), 1, "would never ask anyone"},
		{shopRule("hold", verbs, `quorum = 0`), 4, "above zero"},
		{shopRule("hold", verbs, `approves_alone = true`), 4, "approvers lists none"},
		{shopRule("hold", verbs, `quorum = 2`, `people = [person.a]`) + `person "a" { accounts = ["slack:U1"] }`, 5, "needs 2 different people"},
		{shopRule("allow", verbs, `signed = true`), 4, `has no attribute "signed"`},
		{shopRule("deny", `granted = true`), 3, `has no attribute "granted"`},
		{`person "a" { accounts = ["U1"] }`, 1, `as in "slack:U0123456"`},
		{`person "a" { keys = ["AAAA"] }`, 1, "expected one public key"},
		{"person \"a\" { accounts = [\"oidc:a@x.test\"] }\nperson \"b\" { accounts = [\"oidc:A@x.test\"] }", 2, "would then count twice"},
		{shopRule("hold", verbs, verbs), 4, "already set"},
		{`deny "r" {`, 1, "Unclosed"},

		// Nothing is evaluated.
		{shopRule("deny", `reason = null`), 3, "a string in double quotes"},
		{shopRule("deny", `reason = true ? null : "a"`), 3, "a string in double quotes"},
		{shopRule("deny", `reason = "${unknown}"`), 3, "without ${...}"},
		{shopRule("deny", `reason = "a${1e999999999}"`), 3, "without ${...}"},
		{shopRule("deny", `reason = "`+strings.Repeat("%{for a in [1,2,3,4]}", 30)+"x"+strings.Repeat("%{endfor}", 30)+`"`), 3, "without ${...}"},
		{`gateway { audit_rate = 1e999999999 }`, 1, "a whole number above zero"},
		{`gateway { audit_rate = ` + strings.Repeat("9", 101) + ` }`, 1, "more than 100 digits"},

		// Text that an editor shows differently from how HCL reads it.
		{"\n# note\rdeny \"r\" {}", 2, "save the file with LF or CRLF"},
		{"# note\u2028deny \"r\" {}", 1, "save the file with LF or CRLF"},
		{"\n\n# caf\xe9", 3, "save the file as UTF-8"},
		{"\xff\xfe#\x00", 1, "save the file as UTF-8"},
		{"agent\u00a0\"a\" {}", 1, "invisible character U+00A0"},
		{"agent “a” {}", 1, "straight"},
		{shopRule("deny", "targets = [\"public.a\u200b\"]"), 3, "cannot be seen"},
	} {
		cfg, err := parseWithShop(tt.text)
		first, _, _ := strings.Cut(fmt.Sprint(err), "\n")
		if cfg != nil || !strings.HasPrefix(first, fmt.Sprintf("b.hcl:%d: ", tt.line)) || !strings.Contains(first, tt.want) {
			t.Errorf("%.200q\n got: %v\nwant: b.hcl:%d: ... %s", tt.text, err, tt.line, tt.want)
		}
	}
}

func TestEveryProblemIsListedOnceAndInOrder(t *testing.T) {
	_, err := parseWithShop(shopRule("deny", `verbs = ["nope"]`) + shopRule("hold", "extra = 1") + `agent "1" {}`)
	problems, _ := errors.AsType[config.Problems](err)
	if places := regexp.MustCompile(`(?m)^b.hcl:\d+`).FindAllString(fmt.Sprint(err), -1); len(problems) != 3 || !slices.Equal(places, []string{"b.hcl:3", "b.hcl:7", "b.hcl:9"}) {
		t.Errorf("got %d problems:\n%v", len(problems), err)
	}
}

func TestAFloodOfProblemsIsCutShort(t *testing.T) {
	_, err := parseWithShop(strings.Repeat("unknown {}\n", 500))
	if lines := strings.Split(fmt.Sprint(err), "\n"); len(lines) != 101 || !strings.Contains(lines[100], "there are more") {
		t.Errorf("got %d lines", len(lines))
	}
}

func TestAPastedSecretIsNeverEchoed(t *testing.T) {
	credential := func(attribute string) string {
		return "credential \"password\" \"c\" {\nuser = \"u\"\n" + attribute + "\n}"
	}
	for _, text := range []string{
		credential(`secret = "hunter2"`), credential(`secret = hunter2`), credential(`secret = "hunter2`),
		credential(`secret = "${hunter2}"`), credential(`password = "hunter2"`), credential(`secret = hunter2("a")`),
		credential(`secret = env(hunter2)`), credential(`secret "hunter2" {}`),
		"endpoint \"postgres\" \"p\" {\ncredential = credential.shop\naddress = \"postgres://u:hunter2@db/x\"\n}",
		"endpoint \"postgres\" \"p\" {\ncredential = \"hunter2\"\naddress = \"db\"\n}",
		`endpoint "http" "h" { hosts = ["https://u:hunter2@example.com"] }`,
		"hunter2\n", "PASSWORD=hunter2\n", // a secret file, named or linked by mistake
	} {
		if _, err := parseWithShop(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot: %v", text, err)
		}
	}
}

func TestProblemsCannotDriveATerminal(t *testing.T) {
	_, err := config.Parse([]config.File{{Path: "\x1b[2J\n.hcl", Text: shopBlocks + shopRule("deny", `when = matches(sql.kind, "(\u001b")`)}})
	if err == nil || strings.ContainsAny(err.Error(), "\x1b\n") {
		t.Errorf("got %q", err)
	}
}

func TestDeepExpressionsAreRefused(t *testing.T) {
	for _, step := range []string{
		"(", "[", "{a=", "!", "-", "f(", "f(1,", `"${`, "true?true:", "true?{a=1}:", "true||\n", "a[0]", "a[*].", "a.*.", "[for a, b in ", "(]", "<<A\n${",
	} {
		if _, err := parseWithShop(shopRule("deny", "when = ("+strings.Repeat(step, 2000))); err == nil || !strings.Contains(err.Error(), "more than 1000 operators") {
			t.Errorf("%q: %.200v", step, err)
		}
	}
	for _, text := range []string{strings.Repeat("a {\n", 2000), shopRule("deny", `reason = "`+strings.Repeat("$${", 2000)), shopRule("deny", `reason = "`+strings.Repeat("%{if true}", 2000))} {
		if _, err := parseWithShop(text); err == nil || !strings.Contains(err.Error(), "more than 1000 operators") {
			t.Errorf("%.60q: %.200v", text, err)
		}
	}
	long := shopRule("deny", "when = "+strings.Repeat(`sql.kind == "a" || `, 300)+"contains(["+strings.Repeat(`"a",`, 5000)+"], sql.kind)")
	if _, err := parseWithShop(long); err != nil {
		t.Errorf("a long, flat condition: %v", err)
	}
}

func TestAnyValueLoadsOrIsReported(t *testing.T) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
	values := []string{
		`null`, `true`, `0`, `-1`, `1e400`, `""`, `"a"`, `"*"`, `"."`, `"\""`, `"~"`, `"[::1"`, `"%zz://"`, `unknown`, `sql.kind`, `endpoint.shop`, `endpoint["shop"]`,
		`credential.shop`, `agent`, `{}`, `[]`, `env()`, "<<A\nA\n", `[_]`, `[_, _]`, `(_)`, `{a = _}`, `"${_}"`, `"a${_}"`, `_ ? _ : _`, `_ == _`, `!_`, `_[_]`, `_[*].a`,
		`_.*`, `_.0`, `env(_)`, `file(_)`, `file(_...)`, `a::b(_)`, `length(_)`, `matches(_, _)`, `contains(_, _)`, `[for a in _ : _ if _]`,
	}
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		return regexp.MustCompile(`_`).ReplaceAllStringFunc(rapid.SampledFrom(values).Draw(t, "value"), func(string) string {
			if depth == 0 {
				return "null"
			}
			return value(t, depth-1)
		})
	}
	lines := strings.Split(readTestdata(t, "policy.hcl"), "\n")
	assignment := regexp.MustCompile(`^ *\w+ *= `)
	rapid.Check(t, func(t *rapid.T) {
		changed := slices.Clone(lines)
		i := rapid.IntRange(0, len(lines)-1).Filter(func(i int) bool { return strings.HasPrefix(lines[i], " ") }).Draw(t, "line")
		changed[i] = assignment.FindString(lines[i]) + value(t, 2)
		text := strings.Join(changed, "\n")
		if rapid.IntRange(0, 9).Draw(t, "cut") == 9 {
			text = text[:rapid.IntRange(0, len(text)).Draw(t, "at")]
		}
		cfg, err := config.Parse([]config.File{{Path: "a.hcl", Text: text}})
		if (err == nil && cfg.Policy == nil) || (err != nil && (cfg != nil || !strings.HasPrefix(err.Error(), "a.hcl:"))) {
			t.Fatalf("%s\ngot %v, %v", changed[i], cfg, err)
		}
	})
}

func TestDefaults(t *testing.T) {
	cfg, err := config.Parse([]config.File{
		{Path: "/policy/rules/a.hcl", Text: shopRule("hold", `verbs = ["update"]`)},
		{Path: "/policy/z.hcl", Text: shopBlocks},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := cfg.Gateway; got.StateDir != "/policy/state" || got.Postgres != "127.0.0.1:6432" || got.Proxy != "127.0.0.1:6480" || got.Plaintext {
		t.Errorf("got %+v", got)
	}
	if rule := cfg.Rules[0]; rule.Timeout != 10*time.Minute || rule.Agents != nil || rule.Verdict != policy.Hold {
		t.Errorf("got %+v", rule)
	}
	if shop := cfg.Endpoints["shop"].Postgres; shop.SSLMode != "verify-full" || shop.Database != "shop" {
		t.Errorf("got %+v", shop)
	}
}

func TestPathsStartAtTheirFile(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for path, want := range map[string]string{"s": "/policy/sub/s", "../s": "/policy/s", "/s": "/s", "~/s": filepath.Join(home, "s"), "~s": "/policy/sub/~s"} {
		cfg, err := config.Parse([]config.File{{Path: "/policy/a.hcl"}, {Path: "/policy/sub/b.hcl", Text: fmt.Sprintf("gateway { state_dir = %q }", path)}})
		if err != nil || cfg.Gateway.StateDir != want {
			t.Errorf("%s: %+v (%v), want %s", path, cfg, err, want)
		}
	}
}

func BenchmarkLoad1000Rules(b *testing.B) {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, "%s \"r%d\" {\n  endpoints = [endpoint.shop]\n  agents = [agent.coder]\n  verbs = [\"@read\", \"@write\"]\n", []string{"allow", "hold", "deny"}[i%3], i)
		fmt.Fprintf(&text, "  targets = [\"public.table_%d\"]\n  when = sql.has_where && sql.kind != \"merge\"\n}\n", i)
	}
	for b.Loop() {
		if _, err := parseWithShop(text.String()); err != nil {
			b.Fatal(err)
		}
	}
}
