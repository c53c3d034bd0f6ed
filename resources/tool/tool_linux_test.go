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
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/sandbox"
	"github.com/wirelatch/wirelatch/resources/tool"
)

func TestMain(m *testing.M) {
	if _, err := syscall.Dup(syscall.Stderr); err != nil { // as if inherited, and so not closed by an exec
		panic(err)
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
endpoint "tool" "both" {
  command = ["sh", "-c"]
  writes  = [endpoint.work]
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
  endpoints = [endpoint.read, endpoint.write, endpoint.touch, endpoint.slow, endpoint.bare, endpoint.online, endpoint.both, endpoint.work]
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
	r.prints("read", "id -un; ls /proc/self/fd | xargs; echo x >>/etc/passwd || echo fixed", r.owner("id -un")+"\n0 1 2 3\nfixed")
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
	if got := r.owner("cd app; cat made src/main.go out.d/bin"); got != "code\nmore\nbuilt" {
		t.Errorf("left %q", got)
	}
}

func TestAToolCannotMakeAForbiddenName(t *testing.T) {
	if !sandbox.CanGuardNames() {
		t.Skip("this kernel has no Landlock")
	}
	r := newRig(t)
	r.owner("ln -s src app/.envrc")
	r.prints("write", `umask 027; mkdir -p a/b/; echo 1 >a/b/one; (cd a/b; echo 2 >../two); ln -s two a/link; ln a/two a/hard; mkfifo a/pipe
		mv a/b a/c; sed -i s/1/3/ a/c/one; cp -r a/c /tmp; mv /tmp/c a/d; tar c a/d | tar xC /tmp; rm -r a/c a/hard a/pipe; echo fine >/dev/stderr
		stat -c %a a a/two; cat a/d/one a/link; ls a`, "750\n640\n3\n2\nd\nlink\ntwo")
	r.fails("write", "mkdir a/.git", "touch a/.ENV", "touch a/HEAD", "touch Makefile", "touch z.private", "touch .gitmodules", "mkdir hooks/x",
		"ln -s two a/.npmrc", "ln a/two a/id_rsa", "mv a/two a/.netrc", "mv a/two .env", "mv a/two notes", "mv notes shown", "rm notes", "rm .envrc",
		"ln -s .pgpass a/dangling; echo x >a/dangling", "ln -s ../a src/up; touch src/up/.env", "mkdir -p a/k/gh; mv a/k a/.config",
		"cd a; echo x >/proc/self/cwd/.env", "touch /tmp/x; mv /tmp/x a/.env")
	if notes := r.run("write", "touch a/.env").Notes; len(notes) != 1 || !strings.Contains(notes[0], `"work/app/a/.env" is forbidden`) {
		t.Errorf("notes: %q", notes)
	}
	if got, want := r.owner("cd app; ls -A a | xargs; ls -d .envrc notes; grep -l "+hidden+" .env notes"), "d dangling k link two\n.envrc\nnotes\n.env\nnotes"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}

	// What the owner makes meanwhile stays theirs.
	owner := exec.CommandContext(t.Context(), "sh", "-ec", "until test -e begun; do sleep 0.01; done; git init -q new; echo mine >new/.env; touch done")
	owner.Dir = filepath.Join(r.root, "app")
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	r.prints("write", "touch begun; until test -e done; do sleep 0.01; done; mv new moved || rm new/.env || echo kept", "kept")
	if err := owner.Wait(); err != nil || r.owner("cat app/new/.env; test -d app/new/.git") != "mine" {
		t.Errorf("the owner's files were disturbed: %v", err)
	}
}

func TestWithoutAGuardForbiddenNamesAreSetAside(t *testing.T) {
	tool.WithoutGuard(t)
	r := newRig(t)
	output := r.run("write", `echo more >>src/main.go; touch made; mkdir -p sub/.git planted/objects; touch sub/.git/config sub/.env planted/HEAD Makefile z.private .gitmodules`)
	if len(output.Notes) != 6 {
		t.Errorf("notes: %q", output.Notes)
	}
	got := r.owner(`cd app; for name in sub/.git sub/.env planted/HEAD Makefile z.private .gitmodules made .env .git ci/build; do test ! -e $name || echo $name; done
		cat src/main.go; chmod -R u+rwx sub`)
	if want := "made\n.env\n.git\nci/build\ncode\nmore"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}
}

func TestAToolThatWritesAndHasTheNetwork(t *testing.T) {
	r := newRig(t)
	if got := r.run("both", `echo $# "[$1]" $2; ls /proc/self/fd | xargs`, "sh", "", "last").Stdout; string(got) != "2 [] last\n0 1 2 3\n" {
		t.Errorf("its arguments and descriptors were %q", got)
	}
	r.prints("both", `touch work/app/made && curl -so /dev/null "$WIRELATCH_URL" && echo done`, "done")
}

func TestTheOnlyNetworkIsTheGateway(t *testing.T) {
	r := newRig(t)
	direct := "curl -sf --noproxy '*' " + r.upstream.URL
	r.fails("read", direct, "curl -s --noproxy '*' http://"+r.Settings.Proxy)
	r.fails("online", direct, "curl -sf -d x "+r.upstream.URL)
	r.prints("online", `curl -s -H "Authorization: Bearer $API_TOKEN" `+r.upstream.URL+`; echo " $WIRELATCH_TOKEN"`, "logged in: true [redacted]")

	r.prints("online", `curl -sf -H "Authorization: Bearer $WIRELATCH_TOKEN" $WIRELATCH_URL/v1/what-may-i-do | grep -c coder`, "1")

	encoded := r.run("online", `printf %s "$WIRELATCH_TOKEN" | base64 -w0`).Stdout
	token, _ := io.ReadAll(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	gatewaytest.Eventually(t, "the tool's token to be revoked", func() bool {
		_, err := client.New("http://"+r.Settings.Proxy, string(token), nil).Tools(t.Context())
		return err != nil && strings.Contains(err.Error(), "revoked")
	})
}
