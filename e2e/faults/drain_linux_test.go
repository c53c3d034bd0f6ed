package faults_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestDrainLetsWorkFinish(t *testing.T) {
	t.Parallel()
	g := start(t, `drain_timeout = "1h"`)
	coder, paused := g.agent("coder"), g.agent("other")
	idle, transaction, pausedSession := coder.connect(), coder.connect(), paused.connect()
	g.Has(g.send(transaction, "BEGIN; INSERT INTO scratch VALUES ('before')"), "INSERT")
	g.Operate("pause", "other")
	waiting := []func() string{
		g.later(func() string { return g.send(pausedSession, "SELECT 1") }),
		g.later(func() string { return coder.ask("UPDATE marks SET mark = '' WHERE false") }),
		g.later(func() string { return coder.http(1).call("POST", "/held", "") }),
	}
	g.awaitHolds(2)
	unlock := g.lockOrders()
	query := g.later(func() string { return coder.ask("SELECT * FROM orders") })
	g.awaitSessions(1, blocked)
	requests := []func() string{
		g.later(func() string { return coder.http(1).call("GET", "/wait", "") }),
		g.later(func() string { return coder.http(2).call("GET", "/wait", "") }),
	}
	gatewaytest.Eventually(g, "both requests", func() bool { return g.api.count("/wait") == 2 })
	download := coder.http(2).stream(fmt.Sprint("/flood?bytes=", 16<<20))
	load := coder.load()

	g.terminate()
	const leaving = "the gateway is shutting down"
	g.Has(g.lastWord(idle), leaving, "57P01")
	for _, told := range waiting {
		g.Has(told(), leaving)
	}
	g.Has(coder.ask("SELECT 1"), leaving, "57P03")
	g.Has(coder.http(1).call("GET", "/", ""), "503", leaving)
	g.Has(coder.http(2).call("GET", "/", ""), "503", leaving)

	g.Has(g.send(transaction, "INSERT INTO scratch VALUES ('after')"), "INSERT")
	g.Has(g.send(transaction, "COMMIT"), "COMMIT")
	g.Has(g.send(transaction, "SELECT 1"), leaving)
	unlock()
	g.Has(query(), "SELECT 1")
	close(g.api.release)
	for _, request := range requests {
		g.Has(request(), "200 OK: took 0 bytes")
	}
	g.Has(g.end(download), fmt.Sprint("whole at ", 16<<20))
	g.exitsCleanly()
	if untold := load.account(); untold != 0 {
		t.Errorf("%d writes went through, and their agent was not told:\n%s", untold, load.complaints())
	}
	g.Has(g.db.Value(t, "select string_agg(line, ' ') from scratch"), "before after")

	g.Serve()
	g.approveAll(2)
	g.Has(coder.http(1).call("POST", "/held", ""), "200")
}

func TestDrainHasAnEnd(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"300ms", "1h"} {
		g := start(t, fmt.Sprintf("drain_timeout = %q", limit))
		coder := g.agent("coder")
		transaction, events := coder.connect(), coder.http(1).stream("/events?every=1h")
		g.Has(g.send(transaction, "BEGIN; INSERT INTO scratch VALUES ('')"), "INSERT")
		coder.http(2).stream(fmt.Sprint("/flood?bytes=", 1<<30))
		g.lockOrders()
		query := g.later(func() string { return coder.ask("SELECT * FROM orders") })
		g.awaitSessions(1, blocked)

		if g.terminate(); limit == "1h" {
			g.Must(g.Gateway.Signal(syscall.SIGTERM))
		}
		g.exitsCleanly()
		g.Has(query(), "57P01")
		g.Has(g.lastWord(transaction), "57P01")
		g.Has(g.end(events), "broken off")
		g.awaitSessions(0, blocked)
		g.Has(g.db.Value(t, "select count(*) from scratch"), "0")
		if failures := g.failures(); !strings.Contains(failures, "shutting down") {
			t.Errorf("the outcomes say:\n%s", failures)
		}
	}
}

func TestDrainDoesNotWaitForASilentCatalog(t *testing.T) {
	t.Parallel()
	g := start(t, `drain_timeout = "1ms"`)
	coder := g.agent("coder")
	session := coder.connect()
	var catalog int
	_, err := fmt.Sscan(g.db.Value(t, "select pid from pg_stat_activity where datname = current_database() and application_name = 'wirelatch catalog'"), &catalog)
	g.Must(err)
	g.Must(syscall.Kill(catalog, syscall.SIGSTOP))
	defer syscall.Kill(catalog, syscall.SIGCONT) //nolint:errcheck // it was there a moment ago
	port := g.db.Value(t, fmt.Sprint("select client_port from pg_stat_activity where pid = ", catalog))
	query := g.later(func() string { return g.send(session, "SELECT * FROM not_in_the_catalog") })
	gatewaytest.Eventually(g, "the gateway to ask for the catalog", func() bool {
		return strings.Fields(g.output("ss", "--tcp", "--numeric", "--no-header", "dport", "=", port))[1] != "0"
	})
	g.terminate()
	g.exitsCleanly()
	g.Has(query(), "wirelatch")
}
