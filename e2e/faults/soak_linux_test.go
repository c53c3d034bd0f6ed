package faults_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

var (
	soakTime        = flag.Duration("soak", 2*time.Second, "how long the soak lasts")
	soakConnections = flag.Int("connections", 40, "how many clients the soak has")
)

const (
	// actionsPerSecond is shared among all clients, and takes a small part of one core.
	actionsPerSecond = 200

	// heapSlack is for pooled buffers and caches. A leak of 40 bytes an action passes it in ten minutes.
	heapSlack = 4 << 20

	soakRules = `
hold "forgotten" {
  endpoints = [endpoint.api]
  verbs     = ["delete"]
  timeout   = "1s"
}
allow "sleeps" {
  endpoints = [endpoint.db]
  verbs     = ["call"]
  targets   = ["pg_catalog.pg_sleep"]
}
`
)

// A reading is what the gateway's metrics say that it holds.
type reading struct {
	goroutines, descriptors, heap, resident, collections int

	busy bool // with some agent's session or request
}

var busyPattern = regexp.MustCompile(`\nwirelatch_connections\{.*\} [1-9]`)

func (r reading) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %.1f MiB live, %d MiB resident", r.goroutines, r.descriptors, float64(r.heap)/(1<<20), r.resident>>20)
}

func (g *gateway) read() (r reading) {
	g.Helper()
	response, err := http.Get("http://" + g.monitor + "/metrics")
	g.Must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	g.Must(err)
	for name, field := range map[string]*int{
		"go_goroutines": &r.goroutines, "process_open_fds": &r.descriptors, "go_gc_heap_live_bytes": &r.heap,
		"process_resident_memory_bytes": &r.resident, "go_gc_cycles_total_gc_cycles_total": &r.collections,
	} {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		g.Must(err)
		*field = int(value)
	}
	r.busy = busyPattern.Match(page)
	return r
}

// lowest leaves out what comes and goes.
func lowest(readings []reading) reading {
	r := readings[0]
	for _, next := range readings {
		r = reading{goroutines: min(r.goroutines, next.goroutines), descriptors: min(r.descriptors, next.descriptors), heap: min(r.heap, next.heap), resident: min(r.resident, next.resident)}
	}
	return r
}

// comesTo waits for a reading, and otherwise shows the gateway's goroutines.
func (g *gateway) comesTo(what string, patience time.Duration, wanted func(reading) bool) (now reading) {
	g.Helper()
	if !gatewaytest.Within(patience, func() bool {
		now = g.read()
		return wanted(now)
	}) {
		g.Must(g.Gateway.Signal(syscall.SIGQUIT))
		g.Gateway.Wait()
		_, goroutines, _ := strings.Cut(g.Logs(), "SIGQUIT")
		g.Fatalf("with no client left, the gateway has %v; want %s%s", now, what, goroutines)
	}
	return now
}

// rest waits until the gateway holds no more goroutines and descriptors than when
// it was new, and has collected what it had pooled.
func (g *gateway) rest(fresh reading) reading {
	g.Helper()
	// It keeps upstream connections for 50 s. Changing the endpoint closes those
	// that are idle, so it must first have seen every client leave.
	g.comesTo("nothing under way", gatewaytest.Patience, func(now reading) bool { return !now.busy })
	g.endpoints = strings.Replace(g.endpoints, `hosts      = [`, fmt.Sprintf(`hosts      = ["%s", `, newAddress()), 1)
	g.reload(soakRules)
	// One that was still being dialled is kept all the same.
	now := g.comesTo(fresh.String(), time.Minute+gatewaytest.Patience, func(now reading) bool {
		return now.goroutines <= fresh.goroutines && now.descriptors <= fresh.descriptors
	})
	for emptied := now.collections + 3; now.collections < emptied; {
		now = g.read() // which itself makes garbage
	}
	return now
}

// soak runs the clients for that long, and until each kind of work has been done.
func (g *gateway) soak(agents []*agent, length time.Duration) (readings []reading) {
	g.Helper()
	ctx, stop := context.WithCancel(g.Context())
	var running sync.WaitGroup
	answering, stopAnswering := context.WithCancel(g.Context())
	defer stopAnswering() // last, since a client may be waiting for an answer
	defer running.Wait()
	defer stop()
	counts := newTally()
	pause := time.Duration(*soakConnections) * time.Second / actionsPerSecond
	for i := range *soakConnections {
		c := &soaker{agent: agents[i%len(agents)], ctx: ctx, random: rand.New(rand.NewPCG(1, uint64(i)))} //nolint:gosec // seeded, to be repeatable
		running.Go(func() { c.work(soakerKinds[i%len(soakerKinds)], pause, counts) })
	}
	go g.answerHolds(answering)
	for began, reloads := time.Now(), 0; time.Since(began) < length || len(readings) < 8; {
		time.Sleep(min(length/10, time.Second))
		if readings = append(readings, g.read()); len(readings)%5 == 0 {
			reloads++
			g.reload(soakRules + fmt.Sprintf("agent \"new%d\" {}", reloads))
		}
	}
	g.Soon("every kind", counts.missing)
	g.Logf("%v of work: %v", length, counts)
	return readings
}

// answerHolds approves some, refuses some, and leaves one rule's to expire.
func (g *gateway) answerHolds(ctx context.Context) {
	operator := console.Client{StateDir: g.Path("state")}
	for approve := true; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		holds, _ := operator.Holds(ctx, false) // a client that goes unanswered says so
		for _, hold := range holds {
			if !slices.Contains(hold.Rules, "forgotten") {
				_, _ = operator.Answer(ctx, hold.ID, approvals.Answer{Approve: approve, By: "soak"})
				approve = !approve
			}
		}
	}
}

// soakDatabase is on a server with room for every client.
func soakDatabase(t *testing.T) pgtest.Database {
	server, err := scratchpg.Start(t.Context(), scratchpg.Options{Settings: []string{fmt.Sprint("max_connections=", *soakConnections+50)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	db := pgtest.Database{Server: server, Name: "soak"}
	err = server.Exec(t.Context(), server.URL("postgres", server.Password, "postgres"),
		fmt.Sprintf("create role %s login password '%s'", pgtest.User, pgtest.Password), "create database soak owner "+pgtest.User)
	if err != nil {
		t.Fatal(err)
	}
	db.Run(t, schema)
	return db
}

func TestSoak(t *testing.T) {
	t.Parallel()
	monitor := newAddress()
	g := prepare(t, soakDatabase(t), fmt.Sprintf("monitor = %q", monitor))
	g.monitor = monitor
	g.configure(soakRules)
	g.Serve()
	agents := []*agent{g.agent("coder"), g.agent("other"), g.agent("third")}
	g.Has(agents[0].ask("SELECT 1"), "SELECT 1") // the catalog has a connection of its own
	g.awaitSessions(0, "application_name = '' and pid <> pg_backend_pid()")
	fresh := g.read()
	t.Log("at the start:", fresh)

	g.soak(agents, *soakTime/10) // for the tables that stay as large as they have been
	baseline := g.rest(fresh)
	t.Log("after warming up:", baseline)

	readings := g.soak(agents, *soakTime)
	quarter := len(readings) / 4
	for i := range 4 {
		t.Logf("lowest of quarter %d: %v", i+1, lowest(readings[i*quarter:][:quarter]))
	}
	// A short run is all ramp, and a tenth is for the mix of work at any moment.
	if early, late := lowest(readings[quarter:2*quarter]), lowest(readings[3*quarter:]); *soakTime >= time.Minute &&
		(late.goroutines > early.goroutines*11/10 || late.descriptors > early.descriptors*11/10 || late.heap > early.heap*11/10+heapSlack) {
		t.Errorf("under a steady load the gateway grew from %v to %v", early, late)
	}
	end := g.rest(fresh)
	if t.Log("at the end:", end); end.heap > baseline.heap+heapSlack {
		t.Errorf("the gateway kept %d KiB", (end.heap-baseline.heap)>>10)
	}
	g.terminate()
	g.exitsCleanly()
	state := g.Gateway.Wait()
	t.Log("its processor time:", state.UserTime()+state.SystemTime())
}
