// Package deploy_test runs what this folder ships. With no container engine at
// hand, each container is a bubblewrap with the same mounts, user and command, on
// a network of the tests' own. `make shipcheck` has the slow checks.
package deploy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
	"github.com/wirelatch/wirelatch/internal/processtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testnet"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) {
	var err error
	if !testnet.Inside() {
		err = testnet.Rerun(context.Background(), os.Args[1:]...)
	} else if err = prepareNetwork(); err == nil {
		kubetest.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "running the tests in a network namespace:", err)
		os.Exit(1)
	}
}

func prepareNetwork() error {
	dir, err := os.MkdirTemp("", "deploy-test")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) // the mount keeps its file
	return testnet.Prepare(dir, nil, nil)
}

// As in the Dockerfile.
const (
	imageUser   = 65532
	imageConfig = "WIRELATCH_CONFIG=/etc/wirelatch"
)

const dbPassword = "the-real-db-password"

var succeeds, fails = processtest.Succeeds, processtest.Fails

func must(t *testing.T, err error) {
	t.Helper()
	processtest.T{T: t}.Must(err)
}

func has(t *testing.T, got string, parts ...string) {
	t.Helper()
	processtest.T{T: t}.Has(got, parts...)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
	must(t, os.Chmod(path, 0o644)) //nolint:gosec // containers run as other users
	return path
}

// folder is empty. Where the tests are root, it belongs to that user and group.
func folder(t *testing.T, user, group int, mode os.FileMode) string {
	t.Helper()
	dir := t.TempDir()
	if os.Geteuid() == 0 {
		must(t, os.Chown(dir, user, group))
	}
	must(t, os.Chmod(dir, mode))
	return dir
}

// bubblewrap refuses the capabilities that testnet gives an ordinary user.
func bubblewrap(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "setpriv", append([]string{"--ambient-caps=-all", "bwrap", "--die-with-parent", "--unshare-pid"}, args...)...)
}

// A container has this machine's /usr, the program, and nothing writable but its mounts.
type container struct {
	user   int
	env    []string
	mounts []string // as arguments of bwrap
}

// newContainer has names that lead to [testnet.Host4], and no resolver.
func newContainer(t *testing.T, user int, names ...string) *container {
	psql, err := scratchpg.Program("psql")
	must(t, err)
	c := &container{user: user, env: []string{"PATH=/opt:/usr/bin:/bin:" + filepath.Dir(psql)}}
	for _, path := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/passwd"} {
		c.mounts = append(c.mounts, "--ro-bind-try", path, path)
	}
	c.mount(testprograms.Wirelatch(t), "/opt/wirelatch", true)
	c.mount(write(t, filepath.Join(t.TempDir(), "hosts"), "127.0.0.1 localhost\n"+testnet.Host4+" "+strings.Join(names, " ")+"\n"), "/etc/hosts", true)
	return c
}

func (c *container) mount(from, at string, readOnly bool) {
	c.mounts = append(c.mounts, "--perms", "0755", "--dir", filepath.Dir(at), map[bool]string{false: "--bind", true: "--ro-bind"}[readOnly], from, at)
}

func (c *container) command(t *testing.T, argv ...string) *exec.Cmd {
	if os.Geteuid() == 0 {
		argv = append([]string{"setpriv", fmt.Sprint("--reuid=", c.user), fmt.Sprint("--regid=", c.user), "--clear-groups"}, argv...)
	}
	cmd := bubblewrap(t, slices.Concat([]string{"--dir", "/etc", "--proc", "/proc", "--dev", "/dev"}, c.mounts, []string{"--remount-ro", "/", "--chdir", "/"}, argv)...)
	cmd.Env = c.env
	return cmd
}

// start leaves a gateway running until the test ends.
func (c *container) start(t *testing.T, argv ...string) *processtest.Process {
	awaitFreePorts(t)
	return processtest.Start(t, c.command(t, argv...))
}

// startShop runs the examples' database at [testnet.Host4], on the usual port.
func startShop(t *testing.T, options scratchpg.Options) {
	db, err := scratchpg.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, db.Stop()) })
	must(t, db.Exec(t.Context(), db.URL("postgres", db.Password, "postgres"), "create role shop login password '"+dbPassword+"'", "create database shop owner shop"))
	must(t, db.Exec(t.Context(), db.URL("shop", dbPassword, "shop"), read(t, "compose/shop.sql")))
	listener, err := net.Listen("tcp", testnet.Host4+":5432")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", db.Address()); err == nil {
				go relay(near, far)
				go relay(far, near)
			}
		}
	}()
}

// awaitFreePorts waits for an earlier test's gateway to be gone.
func awaitFreePorts(t *testing.T) {
	gatewaytest.Eventually(t, "the gateway's ports to be free", func() bool {
		for _, port := range []string{":6432", ":6480", ":6488", ":6489"} {
			listener, err := net.Listen("tcp", port)
			if err != nil {
				return false
			}
			_ = listener.Close()
		}
		return true
	})
}
