package agentenv

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

const shop = `
agent "a" {}
agent "b" {}
credential "password" "db" {
  user   = "app"
  secret = env("REAL_PASSWORD")
}
credential "token" "api" { secret = env("API_TOKEN") }
endpoint "postgres" "shop" {
  address    = "db.test"
  credential = credential.db
}
endpoint "postgres" "ware-house" {
  address    = "db.test"
  credential = credential.db
}
endpoint "http" "api" {
  hosts      = ["api.test"]
  credential = credential.api
}
allow "all" {
  endpoints = [endpoint.shop]
  verbs     = ["@read"]
}
allow "only-a" {
  agents    = [agent.a]
  endpoints = [endpoint.ware-house, endpoint.api]
  verbs     = ["@read"]
}
`

func load(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]config.File{{Path: filepath.Join(t.TempDir(), "w.hcl"), Text: text}})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func environmentOf(t *testing.T, cfg *config.Config, agent, dir string) *Environment {
	t.Helper()
	e, err := New(cfg, Options{Agent: agent, TTL: time.Hour, Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func expect(t *testing.T, e *Environment, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := strings.ReplaceAll(e.Get(name), e.Get(tokenVariable), "TOKEN"); got != value {
			t.Errorf("%s=%s, want %s", name, got, value)
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestAnAgentGetsOnlyWhatItCanReach(t *testing.T) {
	cfg := load(t, shop)
	expect(t, environmentOf(t, cfg, "a", t.TempDir()), map[string]string{ //nolint:gosec // no real token
		"DATABASE_URL":            "postgres://a:TOKEN@127.0.0.1:6432/shop?sslmode=disable",
		"SHOP_DATABASE_URL":       "postgres://a:TOKEN@127.0.0.1:6432/shop?sslmode=disable",
		"WARE_HOUSE_DATABASE_URL": "postgres://a:TOKEN@127.0.0.1:6432/ware-house?sslmode=disable",
		"https_proxy":             "http://a:TOKEN@127.0.0.1:6480",
		"NO_PROXY":                "localhost,127.0.0.1,::1,127.0.0.1:6480",
		"API_TOKEN":               "wirelatch-placeholder-api",
	})
	expect(t, environmentOf(t, cfg, "b", t.TempDir()), map[string]string{
		"PGDATABASE": "shop", "WARE_HOUSE_DATABASE_URL": "", "API_TOKEN": "",
	})
}

func TestAnEndpointOnLoopbackIsNotBypassed(t *testing.T) {
	cfg := load(t, strings.Replace(shop, "api.test", "localhost:8443", 1))
	expect(t, environmentOf(t, cfg, "a", t.TempDir()), map[string]string{"no_proxy": "127.0.0.1:6480"})
}

func TestOffLoopbackTheTokenTravelsInVerifiedTLS(t *testing.T) {
	e := environmentOf(t, load(t, shop+`gateway { advertise = "gateway.test" }`), "a", filepath.Join(t.TempDir(), "a b&c+d"))
	expect(t, e, map[string]string{ //nolint:gosec // no real token
		"PGSSLMODE": "verify-full", "HTTP_PROXY": "https://a:TOKEN@gateway.test:6480", "WIRELATCH_URL": "https://gateway.test:6480",
	})
	parsed, err := pgconn.ParseConfig(e.Get("DATABASE_URL"))
	if err != nil {
		t.Fatal(err)
	}
	if tls := parsed.TLSConfig; tls == nil || tls.InsecureSkipVerify || tls.RootCAs == nil || len(parsed.Fallbacks) > 0 {
		t.Errorf("%s does not insist on the gateway's certificate", e.Get("DATABASE_URL"))
	}
	if u, _ := url.Parse(e.Get("DATABASE_URL")); strings.Contains(u.RawQuery, "+") {
		t.Errorf("libpq would misread %s", u.RawQuery)
	}
}

func TestRealSecretsAndDetoursAreTakenAway(t *testing.T) {
	cfg := load(t, shop)
	shell := []string{"REAL_PASSWORD=real", "API_TOKEN=real", "PGPASSWORD=real", "PGSERVICE=real", "NO_PROXY=real", "EDITOR=vi"}
	for _, agent := range []string{"a", "b"} {
		environ := environmentOf(t, cfg, agent, t.TempDir()).Apply(shell)
		if slices.ContainsFunc(environ, func(entry string) bool { return strings.HasSuffix(entry, "=real") }) || !slices.Contains(environ, "EDITOR=vi") {
			t.Errorf("agent %s has %q", agent, environ)
		}
	}
}

func TestOneAgentsTokenIsNotLeftForTheNext(t *testing.T) {
	noneForB := load(t, strings.Replace(shop, `allow "all" {`, `allow "all" {`+"\nagents = [agent.a]", 1))
	for _, cfg := range []*config.Config{load(t, shop), noneForB} {
		first := environmentOf(t, cfg, "a", t.TempDir())
		for _, entry := range environmentOf(t, cfg, "b", t.TempDir()).Apply(first.Apply(nil)) {
			if strings.Contains(entry, first.Get(tokenVariable)) {
				t.Errorf("agent b has %s", entry)
			}
		}
	}
}

func TestClashingNamesAreReported(t *testing.T) {
	for want, text := range map[string]string{
		"PGPASSWORD":        strings.Replace(shop, `{ secret = env("API_TOKEN") }`, "{\nsecret = env(\"X\")\nvariable = \"PGPASSWORD\"\n}", 1),
		"SHOP_DATABASE_URL": strings.ReplaceAll(shop, "ware-house", "Shop"),
	} {
		_, err := New(load(t, text), Options{Agent: "a", TTL: time.Hour, Dir: t.TempDir()})
		if err == nil || !strings.Contains(err.Error(), "both need the variable "+want) || !strings.Contains(err.Error(), "w.hcl:") {
			t.Errorf("got %v, want a clash over %s", err, want)
		}
	}
}

func TestTheBundleAddsOneCAToTheSystemsRoots(t *testing.T) {
	system := t.TempDir()
	root, err := credentials.OpenAuthority(system)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", filepath.Join(system, "ca.key")) // a certificate and its key
	for range 2 {                                              // the second time in an agent's shell
		cfg := load(t, shop)
		e := environmentOf(t, cfg, "a", t.TempDir())
		ca, err := credentials.OpenAuthority(cfg.Gateway.StateDir)
		if err != nil {
			t.Fatal(err)
		}
		if got := read(t, e.Get("CURL_CA_BUNDLE")); !bytes.Equal(got, slices.Concat(root.CertificatePEM(), []byte(gatewayMark), ca.CertificatePEM())) {
			t.Errorf("the bundle is:\n%s", got)
		}
		t.Setenv("SSL_CERT_FILE", e.Get("SSL_CERT_FILE"))
	}
}

func TestAnotherUserCanReadTheFiles(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	bundle := environmentOf(t, load(t, shop), "a", "").Get("SSL_CERT_FILE")
	defer os.RemoveAll(filepath.Dir(bundle))
	for path, want := bundle, public; path != sharedRoot; path, want = filepath.Dir(path), publicDir {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Fatalf("%s: %v, %v; want mode %v", path, info, err, want)
		}
	}
}

func TestAFolderThatOthersCanChangeIsRefused(t *testing.T) {
	open, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Chmod(open, fs.ModePerm), os.Symlink(t.TempDir(), link)); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{open, link} {
		if claimDir(dir) == nil {
			t.Errorf("%s was accepted", dir)
		}
	}
}

func TestEveryValueSurvivesEval(t *testing.T) {
	e := &Environment{Unset: []string{"OLD", "$(echo not a name)"}}
	values := []string{"", "a b", "it's", `"\'`, "$(echo x)`echo y`$HOME", "a\nb\n", "~", "a:~", "*", "!x;&|<>#", "é\xff\x1b"}
	script, want := `eval "$1"; printf '%s|' "${OLD-gone}"`, "gone|"
	for i, value := range values {
		name := "V" + string(rune('A'+i))
		e.Set = append(e.Set, credentials.Variable{Name: name, Value: value})
		script, want = script+"; printenv "+name, want+value+"\n"
	}
	for _, shell := range []string{"sh", "bash"} {
		cmd := exec.Command(shell, "-euc", script, shell, e.Shell())
		cmd.Env = append(os.Environ(), "OLD=there")
		if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s printed %q (%v), want %q", shell, got, err, want)
		}
	}
}

func TestOtherFormats(t *testing.T) {
	e := &Environment{Set: []credentials.Variable{{Name: "URL", Value: "postgres://a:b@[::1]/c?d=e&f=%2F"}, {Name: "FILE", Value: "/a $b #c"}}}
	if got, err := e.dotenv(); err != nil || got != "URL=postgres://a:b@[::1]/c?d=e&f=%2F\nFILE='/a $b #c'\n" {
		t.Errorf("dotenv gave %q, %v", got, err)
	}
	e.Set[1].Value = "it's\nX=1"
	if got, err := e.dotenv(); err == nil {
		t.Errorf("dotenv gave %q", got)
	}
	var object map[string]string
	text, err := e.json()
	if err := errors.Join(err, json.Unmarshal([]byte(text), &object)); err != nil || object["FILE"] != "it's\nX=1" {
		t.Errorf("json gave %s, %v", text, err)
	}
}

func TestAGatewayForgetsAnAgentsShell(t *testing.T) {
	for _, variable := range environmentOf(t, load(t, shop), "a", t.TempDir()).Set {
		t.Setenv(variable.Name, variable.Value)
	}
	t.Setenv("HTTP_PROXY", "http://corporate.test")
	if err := Forget(); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"HTTPS_PROXY": "", "PGPASSWORD": "", "API_TOKEN": "", "HTTP_PROXY": "http://corporate.test"} {
		if got := os.Getenv(name); got != want {
			t.Errorf("%s=%s, want %q", name, got, want)
		}
	}
}
