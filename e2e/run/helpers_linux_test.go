package run_test

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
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

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	pgtest.Main(m)
}

// A machine is a stand-in for a user's: a home, and a project in it, beside
// which the configuration has a folder that the command can see.
type machine struct {
	t                *testing.T
	base, home, work string
	program          string
	listeners        gatewaytest.Listeners
	settings         string
	env              []string
	kernel           []string // see becomeUser
}

const policy = "../ops/wirelatch.hcl"

func newMachine(t *testing.T) *machine {
	t.Helper()
	base, err := os.MkdirTemp("", "wirelatch-run-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(base)) })
	m := &machine{
		t: t, base: base, home: base + "/home", work: base + "/home/code/project", program: testprograms.Wirelatch(t),
		listeners: gatewaytest.FreeListeners(t),
	}
	m.env = []string{"HOME=" + m.home, "PATH=" + m.home + "/bin:/usr/local/bin:/usr/bin:/bin", "GORACE=atexit_sleep_ms=0", "BASE=" + base, "TERM=dumb", "WIRELATCH_CONFIG=" + m.path(policy)}
	check(t, os.MkdirAll(m.work, 0o700))
	m.write(m.home+"/.gitconfig", "[user]\n\tname = Test\n\temail = test@example.com\n")
	m.configure("")
	return m
}

// withoutConfiguration leaves the machine as it is before `wirelatch init`.
func (m *machine) withoutConfiguration() {
	check(m.t, os.Remove(m.path(policy)))
	m.env = append(m.env, "WIRELATCH_CONFIG=")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *machine) configText(hcl string) string {
	return m.listeners.Block(m.settings) + "agent \"coder\" {}\n" + hcl
}

func (m *machine) configure(hcl string) { m.write(policy, m.configText(hcl)) }

func (m *machine) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.work, name)
}

func (m *machine) write(name, content string) {
	m.t.Helper()
	check(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	check(m.t, os.WriteFile(m.path(name), []byte(content), 0o600))
	m.handOver()
}

func (m *machine) read(name string) string {
	text, _ := os.ReadFile(m.path(name)) // a missing file reads as empty
	return string(text)
}

// handOver gives the user whatever root has made.
func (m *machine) handOver() {
	if os.Geteuid() == 0 {
		_ = filepath.WalkDir(m.base, func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, ordinaryUser, ordinaryUser) //nolint:gosec // the test's own; the gateway's files come and go
			return nil
		})
	}
}

// installProbe puts this test's binary on the user's PATH, as "probe".
func (m *machine) installProbe() {
	self, err := os.ReadFile("/proc/self/exe")
	check(m.t, err)
	m.write(m.home+"/bin/probe", string(self))
	check(m.t, os.Chmod(m.home+"/bin/probe", 0o700)) //nolint:gosec // a program
}

// command runs a program as the user, in the project.
func (m *machine) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*gatewaytest.Patience)
	m.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "/proc/self/exe", append([]string{"become-user", strings.Join(m.kernel, ",")}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = m.work, m.env, &syscall.SysProcAttr{}, gatewaytest.Patience
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	}
	return cmd
}

// confined is a script under `wirelatch run`.
func (m *machine) confined(script string, flags ...string) *exec.Cmd {
	return m.command(append(append([]string{m.program, "run", "coder"}, flags...), "--", "sh", "-c", script)...)
}

func (m *machine) outside(script string) string {
	m.t.Helper()
	return m.expect(m.command("/bin/sh", "-ec", script), 0)
}

// expect returns the command's output, which must have each of the parts.
func (m *machine) expect(cmd *exec.Cmd, code int, parts ...string) string {
	m.t.Helper()
	output, err := cmd.CombinedOutput()
	m.judge(cmd, err, string(output), code, parts...)
	return string(output)
}

func (m *machine) judge(cmd *exec.Cmd, err error, output string, code int, parts ...string) {
	m.t.Helper()
	if cmd.ProcessState.ExitCode() != code {
		m.t.Fatalf("%.120q ended with %v, want exit code %d:\n%s", cmd.Args[3:], err, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			m.t.Errorf("%.120q did not print %q:\n%s", cmd.Args[3:], part, output)
		}
	}
}

// background starts a script that has made the file "ready" when this returns.
func (m *machine) background(script string, flags ...string) (cmd *exec.Cmd, wait func(code int, parts ...string)) {
	m.t.Helper()
	cmd = m.confined(script, flags...)
	output := new(strings.Builder)
	cmd.Stdout, cmd.Stderr = output, output
	check(m.t, cmd.Start())
	gatewaytest.Eventually(m.t, "the script to start", func() bool { return os.Remove(m.path("ready")) == nil })
	return cmd, func(code int, parts ...string) {
		m.t.Helper()
		err := cmd.Wait()
		m.judge(cmd, err, output.String(), code, parts...)
	}
}

// serve starts the gateway as the same user, which is the hardest case.
func (m *machine) serve() *processtest.Process {
	m.t.Helper()
	gateway := processtest.Start(m.t, m.command(m.program, "serve"))
	gateway.AwaitListening()
	return gateway
}

// listen accepts nothing: a connection succeeds all the same.
func (m *machine) listen(network, address string) string {
	m.t.Helper()
	listener, err := net.Listen(network, cmp.Or(address, "127.0.0.1:0"))
	check(m.t, err)
	m.t.Cleanup(func() { listener.Close() })
	m.handOver()
	return listener.Addr().String()
}
