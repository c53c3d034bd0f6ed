package sql_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

func TestTheCacheChangesNoPlan(t *testing.T) {
	c := load(t, pgtest.New(t, `create table a (id int); create table b (id int); create sequence s;
		create function lower(int) returns int return 1; create function abs(text) returns int return 1`))
	c.Scope = sql.NewScope(strict)
	templates := []string{
		"select * from a where id = ? limit ?", "delete from a where ? = ?", "select lower(?), abs(?)", "select nextval(?)", "select (?).nextval",
		"select set_config(?, ?, false)", "select pg_notify(?, ?)", "update pg_settings set setting = ? where name = ?",
		"set statement_timeout = ?", "set search_path = ?; table a", "explain (analyze ?) delete from a", "select ?; begin read write",
		`select * from U&"!0061" uescape ?`, "prepare p as select nextval(?); execute p", "select ? from a --?\n, b", "select ?::float(?)",
		"select set_config(name, ?, false) from pg_settings where name = ?", "select ? into t", "select dblink_exec(?)",
	}
	constants := []string{
		"0", "1", "30", "2147483648", "1.5", "null", "'0'", "'s'", "'a'", "'!'", "'jit'", "'role'", "'search_path'", "'lock_timeout'", "'off'",
		"'' from b --'", `'\'`, "'password=x'",
	}
	shared := sql.NewParser()
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // seeded, to be repeatable
			for range 1500 {
				text := templates[random.IntN(len(templates))]
				for strings.Contains(text, "?") {
					text = strings.Replace(text, "?", constants[random.IntN(len(constants))], 1)
				}
				fresh, err := sql.ParseUncached(text)
				if err != nil {
					continue
				}
				cached, err := shared.Parse(text)
				if err != nil {
					t.Errorf("%s: %v", text, err)
					continue
				}
				if got, want := outcome(cached, text, c), outcome(fresh, text, c); !reflect.DeepEqual(got, want) {
					t.Errorf("%s\n got %v\nwant %v", text, got, want)
				}
			}
		})
	}
	group.Wait()
}

func outcome(script *sql.Script, text string, c sql.Context) []any {
	plan := script.Resolve(c)
	return []any{plan.Effects, plan.Problem, plan.Rewrite, plan.After, plan.Executes, script.Redact(text), script.Deferred()}
}

func TestRepeatsCostNoAllocation(t *testing.T) {
	parser, c := sql.NewParser(), offline(defaults)
	texts := []string{"select a from t where id = 1 and b = 'x'", "select a from t where id = 99 and b = ''", "BEGIN", "END", "set jit = 0", ""}
	round := func() {
		for _, text := range texts {
			script, err := parser.Parse(text)
			if err != nil || script.Resolve(c).Problem != nil {
				t.Fatal(text, err)
			}
		}
	}
	if allocations := testing.AllocsPerRun(10, round); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
	if _, err := parser.Parse("select a from t where id = \x00i and b = \x00s"); err == nil {
		t.Error("text that looks like a shape was accepted")
	}
	if c.Scope != sql.NewScope(defaults) {
		t.Error("equal settings gave another scope")
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	parser, c := sql.NewParser(), offline(defaults)
	before := heap()
	for i := range 1500 {
		script, err := parser.Parse(fmt.Sprintf("select %s 1 from t%d", strings.Repeat("a,", 100), i))
		if err != nil {
			t.Fatal(err)
		}
		script.Resolve(c)
	}
	if after := heap(); after > before+20<<20 {
		t.Errorf("the cache holds %d MiB", (after-before)>>20)
	}
	runtime.KeepAlive(parser)
}

func BenchmarkRepeated(b *testing.B) {
	parser, c := sql.NewParser(), offline(defaults)
	texts := make([]string, 1000)
	for i := range texts {
		texts[i] = fmt.Sprintf("SELECT abalance FROM pgbench_accounts WHERE aid = %d;", i*97)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		script, _ := parser.Parse(texts[i%len(texts)])
		script.Resolve(c)
	}
}

func BenchmarkNew(b *testing.B) {
	c := load(b, pgtest.New(b, "create table t (id int, parent int, name text, placed date)"))
	join := "select t.name, count(*) from t"
	for i := 0; len(join) < 1000; i++ {
		join += fmt.Sprintf(" join t t%d on t%[1]d.parent = t.id and lower(t%[1]d.name) like 'a%%' and t%[1]d.placed > now()", i)
	}
	for name, text := range map[string]string{
		"point":      "select name from t where id = 1",
		"1KB join":   join + " group by 1",
		"100KB rows": "insert into t values " + strings.Repeat("(1, 2, 'a name', '2026-01-01'), ", 3_125) + "(1)",
		"1MB rows":   "insert into t values " + strings.Repeat("(1, 2, 'a name', '2026-01-01'), ", 31_250) + "(1)",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				parse(b, text).Resolve(c)
			}
		})
	}
}
