// Package resources_test runs an agent, a gateway and a backend as processes of
// their own, on real files, repositories and databases.
package resources_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/processtest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A machine is a home folder and an environment, in which programs run.
type machine struct {
	t    *testing.T
	home string
	env  []string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &machine{t: t, home: home, env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}}
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

func (m *machine) write(name, content string) {
	m.t.Helper()
	if err := os.MkdirAll(filepath.Dir(m.path(name)), 0o700); err != nil {
		m.t.Fatal(err)
	}
	if err := os.WriteFile(m.path(name), []byte(content), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

// read returns "" for a file that is not there.
func (m *machine) read(name string) string {
	text, _ := os.ReadFile(m.path(name))
	return string(text)
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	if program == "wirelatch" {
		program = testprograms.Wirelatch(m.t)
	}
	command := exec.CommandContext(m.t.Context(), program, args...)
	command.Dir, command.Env = m.home, m.env
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, gatewaytest.Patience
	return command
}

// try returns what a program printed, and its exit status.
func (m *machine) try(stdin, program string, args ...string) (string, int) {
	command := m.command(program, args...)
	command.Stdin = strings.NewReader(stdin)
	output, _ := command.CombinedOutput()
	return string(output), command.ProcessState.ExitCode()
}

// run returns the standard output of a program that must succeed.
func (m *machine) run(program string, args ...string) string {
	m.t.Helper()
	return processtest.Succeeds(m.t, m.command(program, args...))
}

// start runs wirelatch until the test ends, and returns its output once that has the word ready in it.
func (m *machine) start(ready string, args ...string) string {
	m.t.Helper()
	process := processtest.Start(m.t, m.command("wirelatch", args...))
	m.t.Cleanup(process.AwaitSuccess) // the test's context has told it to stop
	processtest.T{T: m.t}.Soon(ready, process.Logs)
	return process.Logs()
}

// repository makes projects/NAME, with one commit, and its origin at NAME.git.
func (m *machine) repository(name string) {
	m.t.Helper()
	m.write(".gitconfig", "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n")
	m.write("projects/"+name+"/README.md", "The total is wrong.\n")
	m.run("sh", "-ec", `git init -q --bare "$0.git"; cd "projects/$0"; git init -q; git add .; git commit -qm Start
		git remote add origin "$HOME/$0.git"; git push -qu origin main`, name)
}

// A gatewayMachine runs the gateway, and is where a person answers.
type gatewayMachine struct{ *machine }

func (m *machine) serve(policy string, settings ...string) gatewayMachine {
	m.t.Helper()
	m.write("gateway/wirelatch.hcl", gatewaytest.FreeListeners(m.t).Block(strings.Join(settings, "\n"))+policy)
	m.env = append(m.env, "WIRELATCH_CONFIG="+m.path("gateway/wirelatch.hcl"))
	m.start("listening", "serve")
	return gatewayMachine{m}
}

func (g gatewayMachine) in(t *testing.T) gatewayMachine {
	return gatewayMachine{&machine{t: t, home: g.home, env: g.env}}
}

// agent returns a machine that has nothing but the agent's environment.
func (g gatewayMachine) agent(name string) *machine {
	g.t.Helper()
	m := newMachine(g.t)
	for name, value := range parse[map[string]string](g.t, g.run("wirelatch", "env", name, "--format", "json", "--dir", g.t.TempDir())) {
		m.env = append(m.env, name+"="+value)
	}
	return m
}

type listed struct{ ID, Agent string }

// awaitHold returns the id of the agent's pending hold, once there is one.
func (g gatewayMachine) awaitHold(agent string) (id string) {
	g.t.Helper()
	gatewaytest.Eventually(g.t, "a hold", func() bool {
		for _, hold := range parse[[]listed](g.t, g.run("wirelatch", "holds", "list", "--json")) {
			if hold.Agent == agent {
				id = hold.ID
			}
		}
		return id != ""
	})
	return id
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}
