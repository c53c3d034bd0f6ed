package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/testnet"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) {
	var err error
	if !testnet.Inside() {
		err = testnet.Rerun(context.Background(), os.Args[1:]...)
	} else if err = testnet.RaiseLoopback(); err == nil {
		pgtest.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "running the tests in namespaces of their own:", err)
		os.Exit(1)
	}
}

const (
	schema = `create table marks (mark text); create table orders (total int); insert into orders values (0); create table scratch (line text)`
	raise  = "UPDATE orders SET total = total + 1"

	rules = `
agent "coder" {}
agent "other" {}
agent "third" {}
allow "db" {
  endpoints = [endpoint.db]
  verbs     = ["@read", "insert"]
}
allow "on-request" {
  endpoints = [endpoint.db]
  verbs     = ["delete"]
  granted   = true
}
hold "changes" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
}
allow "api" {
  endpoints = [endpoint.api]
  verbs     = ["get", "post", "connect"]
}
hold "asks" {
  endpoints = [endpoint.api]
  verbs     = ["get", "post"]
  targets   = ["/**/held"]
}
`
)

var addresses atomic.Int32

// newAddress is below the ports that the kernel hands out, so a server can come back to it.
func newAddress() string { return fmt.Sprintf("127.0.0.1:%d", 10000+addresses.Add(1)) }

// A gateway is the real program, with a database and an API to guard.
type gateway struct {
	*testing.T
	db  pgtest.Database
	api *api

	dir, postgres, proxy, monitor string
	settings, endpoints           string

	process *exec.Cmd
	exited  chan struct{}
}

// start serves the usual rules, with more attributes in the gateway block.
func start(t *testing.T, settings string) *gateway {
	g := prepare(t, pgtest.New(t, schema), settings)
	g.serve()
	return g
}

func prepare(t *testing.T, db pgtest.Database, settings string) *gateway {
	g := &gateway{T: t, db: db, api: newAPI(t), dir: t.TempDir(), postgres: newAddress(), proxy: newAddress()}
	g.settings = fmt.Sprintf("gateway {\npostgres = %q\nproxy = %q\nconsole = %q\n%s\n}\n", g.postgres, g.proxy, newAddress(), settings)
	g.endpoints = gatewaytest.PostgresEndpoint(t, db, db.Address(), "") + g.api.endpoint()
	g.configure("")
	return g
}

// configure puts more first, which moves every other block.
func (g *gateway) configure(more string) {
	g.must(os.WriteFile(g.path("next"), []byte(more+"\n"+g.settings+g.endpoints+rules), 0o600))
	g.must(os.Rename(g.path("next"), g.path("wirelatch.hcl")))
}

func (g *gateway) reload(more string) {
	g.Helper()
	reloads := func() int { return strings.Count(g.log(), "configuration reloaded") }
	before := reloads()
	g.configure(more)
	g.until("a reload", func() bool { return reloads() > before })
}

func (g *gateway) path(name string) string { return filepath.Join(g.dir, name) }

func (g *gateway) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g *gateway) has(got string, parts ...string) {
	g.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			g.Fatalf("want %q in:\n%s", part, got)
		}
	}
}

func (g *gateway) until(what string, condition func() bool) {
	g.Helper()
	if !within(gatewaytest.Patience, condition) {
		g.Fatalf("gave up waiting for %s", what)
	}
}

// within does not count the time that a soak is suspended.
func within(patience time.Duration, condition func() bool) bool {
	for waited, last := time.Duration(0), time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if waited, last = waited+min(time.Since(last), time.Second), time.Now(); waited > patience {
			return false
		}
	}
	return true
}

// soon waits until what get returns has the part.
func (g *gateway) soon(part string, get func() string) {
	g.Helper()
	var got string
	seen := false
	defer func() {
		if !seen {
			g.Logf("last seen: %.500s", got)
		}
	}()
	g.until(part, func() bool {
		got = get()
		seen = strings.Contains(got, part)
		return seen
	})
}

// later starts work, and returns a function that waits for its result.
func (g *gateway) later(work func() string) (result func() string) {
	done := make(chan string, 1)
	go func() { done <- work() }()
	return func() string {
		g.Helper()
		g.until("an answer", func() bool { return len(done) > 0 })
		return <-done
	}
}

func (g *gateway) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testprograms.Wirelatch(g), args...)
	cmd.Dir, cmd.SysProcAttr = g.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (g *gateway) run(args ...string) string {
	g.Helper()
	cmd := g.command(args...)
	var problems strings.Builder
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		g.Fatalf("%v: %v\n%s%s", args, err, output, &problems)
	}
	return string(output)
}

func (g *gateway) refuses(args ...string) string {
	g.Helper()
	cmd := g.command(args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		g.Fatalf("%v should exit 1: %v\n%s", args, err, output)
	}
	return string(output)
}

func (g *gateway) log() string {
	text, _ := os.ReadFile(g.path("log"))
	return string(text)
}

func (g *gateway) serve() {
	g.Helper()
	log, err := os.Create(g.path("log"))
	g.must(err)
	defer log.Close()
	process, exited := g.command("serve"), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	g.must(process.Start())
	go func() {
		_ = process.Wait() // its state is read by whoever cares
		close(exited)
	}()
	g.process, g.exited = process, exited
	g.Cleanup(func() {
		if g.process != process {
			return
		}
		if g.kill(); g.Failed() {
			text := g.log()
			g.Log(text[max(0, len(text)-4000):])
		}
	})
	g.soon("is listening", g.log)
}

func (g *gateway) kill() {
	_ = g.process.Process.Kill() // it may have exited
	<-g.exited
}

// terminate returns once the gateway has begun to drain.
func (g *gateway) terminate() {
	g.Helper()
	g.must(g.process.Process.Signal(syscall.SIGTERM))
	g.soon("shutting down", g.log)
}

// exitsCleanly also checks that the audit log is whole, and tells how every action ended.
func (g *gateway) exitsCleanly() {
	g.Helper()
	g.has(g.later(func() string {
		<-g.exited
		return g.process.ProcessState.String()
	})(), "exit status 0")
	g.has(g.run("audit", "verify"), "is intact")
	var last audit.Record
	running := map[audit.ID]string{}
	for record := range g.records {
		switch last = record; {
		case record.Event == audit.EventStart:
			clear(running)
		case record.Verdict == "allow":
			running[record.ID] = record.Text
		default:
			delete(running, record.Of)
		}
	}
	if len(running) > 0 || last.Event != audit.EventStop {
		g.Errorf("the log ends with %s, and has no outcome for %.500s", last.JSON, fmt.Sprint(running))
	}
}

func (g *gateway) records(yield func(audit.Record) bool) {
	for record, err := range audit.Read(g.path("state/audit")) {
		if g.must(err); !yield(record) {
			return
		}
	}
}

// failures are the errors of all outcomes.
func (g *gateway) failures() string {
	var all []string
	for record := range g.records {
		if record.Error != "" {
			all = append(all, record.Error)
		}
	}
	return strings.Join(all, "\n")
}

func (g *gateway) pending() (holds []approvals.Hold) {
	g.Helper()
	g.must(json.Unmarshal([]byte(g.run("holds", "list", "--json")), &holds))
	return holds
}

func (g *gateway) awaitHolds(count int) (holds []approvals.Hold) {
	g.Helper()
	g.until(fmt.Sprint(count, " holds"), func() bool {
		holds = g.pending()
		return len(holds) == count
	})
	return holds
}

func (g *gateway) approveAll(count int) {
	g.Helper()
	for _, hold := range g.awaitHolds(count) {
		g.run("holds", "approve", hold.ID)
	}
}
