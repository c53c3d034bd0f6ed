package sql_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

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

func TestAMaskedStatementIsNotParsedForEachConstant(t *testing.T) {
	parser, c, id := sql.NewParser(), offline(defaults), 0
	c.Offline, c.Columns = true, columnConfig(t, allowAll+block(`mask "m"`, `targets = ["public.users.email"]`)).Columns("reader", "db")
	allocations := testing.AllocsPerRun(20, func() {
		id++
		where := "FROM users WHERE id = " + strconv.Itoa(id)
		c.Text = "SELECT email " + where
		script, err := parser.Parse(c.Text)
		if err != nil {
			t.Fatal(err)
		}
		if plan := script.Resolve(c); !plan.Masks || !strings.HasSuffix(plan.Rewrite, `END AS "email"  `+where) {
			t.Fatalf("%s became %s", c.Text, plan.Rewrite)
		}
	})
	if allocations > 8 {
		t.Errorf("%v allocations", allocations)
	}
}

// flood parses and resolves several times what a cache holds.
func flood(t *testing.T, parser *sql.Parser, texts int, text func(i int) string) {
	t.Helper()
	c := offline(defaults)
	c.Offline, c.Columns = true, columnConfig(t, allowAll+block(`mask "m"`, `targets = ["public.users.email"]`)).Columns("reader", "db")
	for i := range texts {
		c.Text = text(i)
		script, err := parser.Parse(c.Text)
		if err != nil {
			t.Fatal(err)
		}
		script.Resolve(c)
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	padding := strings.Repeat("x", 100<<10)
	for name, text := range map[string]func(int) string{
		"shapes": func(i int) string { return fmt.Sprintf("select %s 1 from t%d", strings.Repeat("a,", 300), i) },
		"texts":  func(i int) string { return fmt.Sprintf("select nextval('%d') -- %s", i, padding) },
		"masked": func(i int) string { return fmt.Sprintf("select email, %d from users -- %s", i, padding) },
		"lists":  func(i int) string { return fmt.Sprintf("select %d in (1, 1, 1) as n%[1]d -- %s", i, padding) },
	} {
		parser, before := sql.NewParser(), heap()
		flood(t, parser, 300, text)
		if after := heap(); after > before+20<<20 {
			t.Errorf("%s: the cache holds %d MiB", name, (after-before)>>20)
		}
		runtime.KeepAlive(parser)
	}
}

func TestListsOfAnyLengthShareAScript(t *testing.T) {
	for _, list := range [][3]string{
		{"select from t where id in (1", ", 22", ") and a = 1"}, {"select from t where id not in ($1", ", $2", ")"},
		{"insert into t values (1, 'a')", ", (-2, null), (3, 'b')", " returning id"}, {"select from t where id in (select a from u where b in ('a'", ", 'b'::text", "))"},
	} {
		parser := sql.NewParser()
		short, err := parser.Parse(list[0] + strings.Repeat(list[1], 50) + list[2])
		if long, _ := parser.Parse(list[0] + strings.Repeat(list[1], 30_000) + list[2]); err != nil || long != short {
			t.Errorf("%s: two scripts, or %v", list, err)
		}
	}
	if _, err := sql.NewParser().Parse("select 1 in (1" + strings.Repeat(",1", 1<<19) + ")"); err == nil {
		t.Error("a list past the limit on tokens was accepted")
	}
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
