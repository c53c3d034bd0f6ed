package faults_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A load writes in every protocol at once. Each write has a mark of its own, by
// which it is found upstream and in the audit log.
type load struct {
	*agent
	stop func()

	mu       sync.Mutex
	answered []string       // marks
	done     map[string]int // by the way of writing
	failed   map[string]int // by the message
}

var (
	marks       atomic.Int64
	markPattern = regexp.MustCompile(`mark\d+`)
)

// waysToWrite return "" for a write that went through.
var waysToWrite = map[string]func(*agent) func(mark string) string{
	"simple": func(a *agent) func(string) string {
		return a.writeSQL(func(conn *pgconn.PgConn, mark string) error {
			return conn.Exec(a.Context(), "INSERT INTO marks VALUES ('"+mark+"')").Close()
		})
	},
	"extended": func(a *agent) func(string) string {
		return a.writeSQL(func(conn *pgconn.PgConn, mark string) error {
			return conn.ExecParams(a.Context(), "INSERT INTO marks VALUES ($1)", [][]byte{[]byte(mark)}, nil, nil, nil).Read().Err
		})
	},
	"HTTP/1": func(a *agent) func(string) string { return a.http(1).write },
	"HTTP/2": func(a *agent) func(string) string { return a.http(2).write },
}

func (a *agent) writeSQL(insert func(*pgconn.PgConn, string) error) func(mark string) string {
	var conn *pgconn.PgConn
	return func(mark string) string {
		var err error
		if conn == nil || conn.IsClosed() {
			conn, err = pgconn.Connect(a.Context(), a.DatabaseURL(a.login))
		}
		if err == nil {
			err = insert(conn, mark)
		}
		if err != nil {
			return err.Error()
		}
		return ""
	}
}

func (c caller) write(mark string) string {
	if reply := c.call("POST", "/marks/"+mark, "{}"); !strings.HasPrefix(reply, "200") {
		return reply
	}
	return ""
}

// load returns once every way of writing is under way.
func (a *agent) load() *load {
	a.Helper()
	l := &load{agent: a, done: map[string]int{}, failed: map[string]int{}}
	var (
		writers sync.WaitGroup
		over    atomic.Bool
	)
	for way, begin := range waysToWrite {
		for range 2 {
			write := begin(a)
			writers.Go(func() {
				for ; !over.Load(); time.Sleep(2 * time.Millisecond) {
					mark := fmt.Sprint("mark", marks.Add(1))
					l.count(way, mark, write(mark))
				}
			})
		}
	}
	l.stop = func() {
		over.Store(true)
		a.later(func() string { writers.Wait(); return "" })()
	}
	a.Cleanup(l.stop)
	l.goesOn()
	return l
}

func (l *load) count(way, mark, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if failure != "" {
		l.failed[markPattern.ReplaceAllString(failure, "")]++
		return
	}
	l.done[way]++
	l.answered = append(l.answered, mark)
}

// goesOn waits until each way has written some more.
func (l *load) goesOn() {
	l.Helper()
	l.mu.Lock()
	clear(l.done)
	l.mu.Unlock()
	gatewaytest.Eventually(l, "writes in every protocol", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.done) == len(waysToWrite) && slices.Min(slices.Collect(maps.Values(l.done))) >= 25
	})
}

func (l *load) complaints() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(l.failed)), "\n")
}

// reached counts how often each mark has got to an upstream.
func (g *gateway) reached() map[string]int {
	counts := map[string]int{}
	for mark := range strings.FieldsSeq(g.db.Value(g, "select coalesce(string_agg(mark, ' '), '') from marks")) {
		counts[mark]++
	}
	g.api.mu.Lock()
	defer g.api.mu.Unlock()
	for path, hits := range g.api.hits {
		if mark, ok := strings.CutPrefix(path, "/marks/"); ok {
			counts[mark] += hits
		}
	}
	return counts
}

// account stops the load, and checks that what got upstream did so once and on
// record. It returns how many writes got there without their agent being told.
func (l *load) account() (untold int) {
	l.Helper()
	l.stop()
	allowed := map[string]bool{}
	for record := range l.records {
		if record.Verdict == "allow" {
			allowed[markPattern.FindString(record.Text+strings.Join(record.Params, " "))] = true
		}
	}
	reached := l.reached()
	for mark, times := range reached {
		if times != 1 || !allowed[mark] {
			l.Fatalf("%s got upstream %d times; allowed on record: %t", mark, times, allowed[mark])
		}
	}
	for _, mark := range l.answered {
		if reached[mark] == 0 {
			l.Fatalf("%s was answered, and never got upstream", mark)
		}
	}
	return len(reached) - len(l.answered)
}
