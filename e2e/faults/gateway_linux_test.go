package faults_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/processtest"
	"github.com/wirelatch/wirelatch/internal/testnet"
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
	*processtest.Host
	db  pgtest.Database
	api *api

	monitor, settings, endpoints string
}

// start serves the usual rules, with more attributes in the gateway block.
func start(t *testing.T, settings string) *gateway {
	g := prepare(t, pgtest.New(t, schema), settings)
	g.Serve()
	return g
}

func prepare(t *testing.T, db pgtest.Database, settings string) *gateway {
	host := processtest.NewHost(t, gatewaytest.Listeners{Postgres: newAddress(), Proxy: newAddress(), Console: newAddress()})
	host.Attributes = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	g := &gateway{Host: host, db: db, api: newAPI(t), settings: settings}
	g.endpoints = gatewaytest.PostgresEndpoint(t, db, db.Address(), "") + g.api.endpoint()
	g.configure("")
	return g
}

// configure puts more first, which moves every other block.
func (g *gateway) configure(more string) {
	g.Write("wirelatch.hcl", more+"\n"+g.Block(g.settings)+g.endpoints+rules)
}

func (g *gateway) reload(more string) {
	g.Helper()
	reloads := func() int { return strings.Count(g.Logs(), "configuration reloaded") }
	before := reloads()
	g.configure(more)
	gatewaytest.Eventually(g, "a reload", func() bool { return reloads() > before })
}

// later starts work, and returns a function that waits for its result.
func (g *gateway) later(work func() string) (result func() string) {
	done := make(chan string, 1)
	go func() { done <- work() }()
	return func() string {
		g.Helper()
		gatewaytest.Eventually(g, "an answer", func() bool { return len(done) > 0 })
		return <-done
	}
}

// terminate returns once the gateway has begun to drain.
func (g *gateway) terminate() {
	g.Helper()
	g.Must(g.Gateway.Signal(syscall.SIGTERM))
	g.Soon("shutting down", g.Logs)
}

// exitsCleanly also checks that the audit log is whole, and tells how every action ended.
func (g *gateway) exitsCleanly() {
	g.Helper()
	g.Gateway.AwaitSuccess()
	g.Has(g.Operate("audit", "verify"), "is intact")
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
	for record, err := range audit.Read(g.Path("state/audit")) {
		if g.Must(err); !yield(record) {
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

func (g *gateway) awaitHolds(count int) (holds []approvals.Hold) {
	g.Helper()
	gatewaytest.Eventually(g, fmt.Sprint(count, " holds"), func() bool {
		holds = g.Pending()
		return len(holds) == count
	})
	return holds
}

func (g *gateway) approveAll(count int) {
	g.Helper()
	for _, hold := range g.awaitHolds(count) {
		g.Operate("holds", "approve", hold.ID)
	}
}
