package tool_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/resources/tool"
)

// The gateway in these tests is the test's own program, which a sandbox runs for its bridge.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == tool.BridgeCommand {
		fmt.Fprintln(os.Stderr, tool.Bridge(os.Args[2:]))
		os.Exit(1)
	}
	m.Run()
}

const (
	hidden = "HIDDEN-CONTENT"
	secret = "the-upstreams-own-token"
)

// Each tool but one is a shell, which does whatever any program could.
const declarations = `
agent "coder" {}
agent "narrow" {}
endpoint "tool" "read" {
  command    = ["sh", "-c"]
  reads      = [endpoint.work]
  env        = ["GREETING=hello"]
  max_output = 4000
}
endpoint "tool" "write" {
  command   = ["sh", "-c"]
  writes    = [endpoint.work]
  directory = "work/app"
}
endpoint "tool" "touch" {
  command               = ["touch"]
  writes                = [endpoint.work]
  directory             = "work/app"
  read_only             = ["look"]
  denied_flags          = ["--reference"]
  denied_subcommands    = ["never"]
  refuse_metacharacters = true
}
endpoint "tool" "slow" {
  command = ["sh", "-c"]
  timeout = "500ms"
}
endpoint "tool" "bare" {
  command     = ["sh", "-c"]
  timeout     = "500ms"
  unsandboxed = true
}
endpoint "tool" "online" {
  command = ["sh", "-c"]
  network = true
}
endpoint "files" "work" { root = "ROOT" }
credential "token" "api" {
  secret   = file("ROOT/app/upstream.txt")
  variable = "API_TOKEN"
}
endpoint "http" "api" {
  hosts      = ["UPSTREAM"]
  credential = credential.api
}
allow "all" {
  endpoints = [endpoint.read, endpoint.write, endpoint.touch, endpoint.slow, endpoint.bare, endpoint.online, endpoint.work]
  agents    = [agent.coder]
  verbs     = ["@read", "@write"]
}
allow "gets" {
  endpoints = [endpoint.api]
  verbs     = ["get"]
}
allow "some-tools" {
  endpoints = [endpoint.read, endpoint.write]
  agents    = [agent.narrow]
  verbs     = ["run"]
}
allow "looks" {
  endpoints = [endpoint.touch, endpoint.slow]
  agents    = [agent.narrow]
  verbs     = ["inspect"]
}
allow "some-files" {
  endpoints = [endpoint.work]
  agents    = [agent.narrow]
  verbs     = ["read"]
  targets   = ["app/src/**"]
}
deny "secrets" {
  endpoints = [endpoint.work]
  targets   = ["app/conf/secrets/**", "**/*.private"]
}
hold "ci" {
  endpoints = [endpoint.work]
  verbs     = ["write"]
  targets   = ["app/ci/**", "app/Makefile"]
}
`

type rig struct {
	*gatewaytest.Gateway
	t        *testing.T
	root     string
	upstream *httptest.Server
	agent    *client.Client
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, root: t.TempDir()}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("OWNERS_VARIABLE", hidden)
	r.owner(`mkdir -p app/src app/conf/secrets app/ci app/hooks app/.ssh other; cd app; git init -q; git config core.hooksPath hooks
		echo code >src/main.go; echo steps >ci/build; echo example >.env.example; printf ` + secret + ` | tee upstream.txt >copy.txt
		echo ` + hidden + ` | tee .env .ssh/config conf/secrets/token src/x.private .git/description >"$HOME/outside"
		printf -- '-----BEGIN PRIVATE KEY-----\n` + hidden + `' >notes; ln "$HOME/outside" linked; ln -s "$HOME/outside" out; ln -s .env in; mkfifo pipe`)
	r.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, "logged in: ", request.Header.Get("Authorization") == "Bearer "+secret)
	}))
	t.Cleanup(r.upstream.Close)
	r.Gateway = gatewaytest.Start(t, strings.NewReplacer("ROOT", r.root, "UPSTREAM", r.upstream.URL).Replace(declarations))
	return r.as(t, "coder")
}

func (r rig) as(t *testing.T, agent string) *rig {
	r.t, r.agent = t, client.New("http://"+r.Settings.Proxy, r.Token(agent), nil)
	return &r
}

func (r *rig) owner(script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = r.root
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// run fails the test if the tool is refused, or shows what is hidden.
func (r *rig) run(name string, args ...string) agentapi.Output {
	r.t.Helper()
	output, err := r.agent.RunTool(r.t.Context(), agentapi.ToolCall{Tool: name, Args: args, Stdin: []byte("input")})
	if text := string(output.Stdout) + string(output.Stderr); err != nil || strings.Contains(text, hidden) || strings.Contains(text, secret) {
		r.t.Fatalf("%s %q: %v\n%s", name, args, err, text)
	}
	return output
}

func (r *rig) prints(name, script, want string) {
	r.t.Helper()
	if output := r.run(name, script); strings.TrimSpace(string(output.Stdout)) != want {
		r.t.Errorf("%s: printed %q, want %q\n%s", script, output.Stdout, want, output.Stderr)
	}
}

func (r *rig) fails(name string, scripts ...string) {
	r.t.Helper()
	for _, script := range scripts {
		if r.run(name, script).ExitCode == 0 {
			r.t.Errorf("%s: succeeded", script)
		}
	}
}

func (r *rig) refused(want, name string, args ...string) {
	r.t.Helper()
	if _, err := r.agent.RunTool(r.t.Context(), agentapi.ToolCall{Tool: name, Args: args}); err == nil || !strings.Contains(err.Error(), want) {
		r.t.Errorf("%s %q: got %v, want a refusal with %q", name, args, err, want)
	}
}

func TestRunning(t *testing.T) {
	r := newRig(t)
	r.prints("read", `cat; echo " $GREETING $OWNERS_VARIABLE"; env >&2`, "input hello")
	r.prints("bare", `cat; echo "$OWNERS_VARIABLE"; env >&2`, "input")
	r.prints("read", "cat work/app/copy.txt", "[redacted]")
	if output := r.run("read", "seq 100000; exit 3"); output.ExitCode != 3 || !output.Truncated || len(output.Stdout) != 4000 {
		t.Errorf("exit %d, truncated %v, %d bytes", output.ExitCode, output.Truncated, len(output.Stdout))
	}
	r.refused("--reference", "touch", "--ref=x", "y")
	r.refused("never", "touch", "never")
	r.refused("no argument may hold", "touch", "a;b")
	r.refused("did you mean read", "raed")
	r.as(t, "narrow").refused("no rule allows it", "touch", "x")

	tools, err := r.as(t, "narrow").agent.Tools(t.Context())
	if err != nil || len(tools) != 3 || tools[1].Name != "touch" || tools[1].MayRun || !tools[2].MayRun {
		t.Errorf("an agent was told of %+v, %v", tools, err)
	}

	t.Run("a timeout kills the whole tree", func(t *testing.T) {
		for _, name := range []string{"slow", "bare"} {
			mark := fmt.Sprint("600.", os.Getpid())
			if output := r.as(t, "coder").run(name, "(setsid sleep "+mark+" >/dev/null 2>&1 &); sleep "+mark); !output.TimedOut || output.ExitCode != 124 {
				t.Errorf("%s: %+v", name, output)
			}
			gatewaytest.Eventually(t, "the processes to end", func() bool {
				paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
				for _, path := range paths {
					if line, _ := os.ReadFile(path); strings.Contains(string(line), "sleep\x00"+mark) {
						return false
					}
				}
				return true
			})
		}
	})
	t.Run("no sandbox", func(t *testing.T) {
		r, folder := r.as(t, "coder"), t.TempDir()
		if err := os.Symlink("/bin/sh", filepath.Join(folder, "sh")); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", folder)
		r.refused("bubblewrap is not installed", "slow", "echo ran")
		r.prints("bare", "echo ran", "ran")
	})
}

func TestWhatAToolSees(t *testing.T) {
	r := newRig(t)
	const everything = "grep -RlsD skip . work | sort | xargs"
	r.prints("read", everything, "work/app/.env.example work/app/ci/build work/app/copy.txt work/app/src/main.go")
	r.fails("read", "test -s work/app/.env", "cat work/app/out", "test -p work/app/pipe", "ls "+r.root, "ls "+r.ConfigPath, "ls /etc/shadow", "touch work/x", "touch /usr/x",
		"umount work/app/.env")
	r.prints("slow", "ls /files", "")
	narrow := r.as(t, "narrow")
	narrow.prints("read", "ls work work/app | xargs; "+everything, "work: app work/app: src\nwork/app/src/main.go")
	narrow.fails("write", "touch src/new", "touch new")

	// Each change is seen by the very next run.
	r.owner("cd app; mkdir -p new/deep; echo " + hidden + " | tee new/deep/.env >new/y.private; mv .ssh/config src/id_rsa; cat notes >src/main.go")
	r.prints("read", everything, "work/app/.env.example work/app/ci/build work/app/copy.txt")
	r.owner("mv app/new other/moved; rm app/.env")
	r.run("read", "true")
	r.owner("echo " + hidden + " >other/moved/deep/.npmrc; echo fine >other/moved/deep/fine")
	r.prints("read", "grep -rhs . work/other", "fine")
}

func TestWhatAToolChanges(t *testing.T) {
	r := newRig(t)
	r.prints("write", "echo more >>src/main.go; mkdir out.d; echo built >out.d/bin; cat ci/build", "steps")
	r.fails("write", "echo x >.env", "rm .env", "mv .git x", "echo x >.git/config", "mv conf public", "mv ../app ../moved", "echo x >ci/build", "echo x >hooks/pre-commit",
		"echo x >upstream.txt", "ln .env x")
	if r.run("touch", "look").ExitCode == 0 || r.run("touch", "made").ExitCode != 0 {
		t.Error("only a run that is not read-only may write")
	}
	output := r.run("write", `mkdir -p sub/.git planted/objects; touch sub/.git/config sub/.env planted/HEAD Makefile z.private .gitmodules`)
	if len(output.Notes) != 6 {
		t.Errorf("notes: %q", output.Notes)
	}
	got := r.owner(`cd app; for name in sub/.git sub/.env planted/HEAD Makefile z.private .gitmodules made .env .git ci/build; do test ! -e $name || echo $name; done
		cat src/main.go out.d/bin; chmod -R u+rwx sub`)
	if want := "made\n.env\n.git\nci/build\ncode\nmore\nbuilt"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}
}

func TestTheOnlyNetworkIsTheGateway(t *testing.T) {
	r := newRig(t)
	direct := "curl -sf --noproxy '*' " + r.upstream.URL
	r.fails("read", direct, "curl -s --noproxy '*' http://"+r.Settings.Proxy)
	r.fails("online", direct, "curl -sf -d x "+r.upstream.URL)
	r.prints("online", `curl -s -H "Authorization: Bearer $API_TOKEN" `+r.upstream.URL+`; echo " $WIRELATCH_TOKEN"`, "logged in: true [redacted]")

	encoded := r.run("online", `printf %s "$WIRELATCH_TOKEN" | base64 -w0`).Stdout
	token, _ := io.ReadAll(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	gatewaytest.Eventually(t, "the tool's token to be revoked", func() bool {
		_, err := client.New("http://"+r.Settings.Proxy, string(token), nil).Tools(t.Context())
		return err != nil && strings.Contains(err.Error(), "revoked")
	})
}
