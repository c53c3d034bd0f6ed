package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var queryFolders = flag.String("queries", "", "`folders`, with commas between, that each have a schema.sql and a query in each other .sql file")

const (
	statementsSchema = `create unlogged table items (id int, parent int, name text, note text, placed timestamp);
		create table tally (id int primary key, n int); create table limited (like tally including all);
		insert into tally values (1, 0); insert into limited values (1, 0)`

	statementsPolicy = `
allow "items" {
  endpoints = [endpoint.db]
  verbs     = ["insert", "update"]
  targets   = ["public.items", "public.tally"]
}
allow "limited" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
  targets   = ["public.limited"]
  max_rows  = 100
}
allow "scratch" {
  endpoints = [endpoint.db]
  verbs     = ["grant"]
  targets   = ["public.wide_*"]
}`

	manyTables = `do $$ begin for i in 1..%d loop
		execute format('create table wide_%%s (id int primary key, a int, b int, c int, placed date default now())', i);
		if i %% 100 = 0 then commit; end if;
	end loop; end $$`
)

// A statementKind gives the text of its next statement.
type statementKind struct {
	name string
	next func(i int) string
}

// benchStatements measures the time that the gateway adds to statements that it
// has never seen, and to familiar ones on a large catalog.
func benchStatements(ctx context.Context, b *bench) error {
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	setup := []string{"alter database bench set synchronous_commit = off", statementsSchema}
	kinds := generatedKinds()
	for folder := range strings.FieldsFuncSeq(*queryFolders, func(c rune) bool { return c == ',' }) {
		schema, kind, err := readQueries(folder)
		if err != nil {
			return err
		}
		setup, kinds = append(setup, schema), append(kinds, kind)
	}
	if err := db.Exec(ctx, db.direct.url, setup...); err != nil {
		return err
	}
	g, err := b.startGateway(ctx, fmt.Sprintf(postgresPolicy, db.Address())+statementsPolicy, map[string]string{"password": benchPassword})
	if err != nil {
		return err
	}
	var conns [2]*pgconn.PgConn
	for i, url := range []string{db.direct.url, g.env["DATABASE_URL"]} {
		if conns[i], err = pgconn.Connect(ctx, url); err != nil {
			return err
		}
		defer conns[i].Close(ctx)
	}

	printTable("statements (median µs)", "bytes", "direct", "Wirelatch", "added", "slowest")
	for _, kind := range kinds {
		// A comment is part of a statement's shape, so the cache knows none of these.
		unseen := statementKind{kind.name, func(i int) string { return "/* " + strconv.Itoa(i) + " */ " + kind.next(i) }}
		if err := b.timeStatements(ctx, conns, unseen, b.duration); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(catalogKinds(""), func(k statementKind) bool { return b.work.MatchString("10,000 tables: " + k.name) }) {
		return nil
	}
	if err := db.Exec(ctx, db.direct.url, fmt.Sprintf(manyTables, 10_000), "analyze"); err != nil {
		return err
	}
	if _, err := conns[1].Exec(ctx, "table wide_1").ReadAll(); err != nil {
		return err
	}
	for _, kind := range catalogKinds("10,000 tables: ") {
		// It has to outlast a few of the checks that come each second.
		if err := b.timeStatements(ctx, conns, kind, max(b.duration, 2500*time.Millisecond)); err != nil {
			return err
		}
	}
	return nil
}

// timeStatements sends each statement by one connection and then by the other.
func (b *bench) timeStatements(ctx context.Context, conns [2]*pgconn.PgConn, kind statementKind, duration time.Duration) error {
	if !b.work.MatchString(kind.name) {
		return nil
	}
	var took [2][]float64
	var sizes, added []float64
	for i, start := 0, time.Now(); i < 3 || time.Since(start) < duration; i++ {
		for turn := range conns {
			way := (i + turn) % 2
			text := kind.next(2*i + way)
			sent := time.Now()
			if err := conns[way].Exec(ctx, text).Close(); err != nil {
				return fmt.Errorf("%s: %w", kind.name, err)
			}
			took[way], sizes = append(took[way], float64(time.Since(sent).Microseconds())), append(sizes, float64(len(text)))
		}
		added = append(added, took[1][i]-took[0][i])
	}
	cells := []string{kind.name}
	for _, figure := range []float64{median(sizes), median(took[0]), median(took[1]), median(added), slices.Max(took[1])} {
		cells = append(cells, fmt.Sprintf("%.0f", figure))
	}
	printRow(cells)
	return nil
}

// unplanned keeps the server from planning a query, which would drown the gateway's share.
func unplanned(query string) string { return "SELECT FROM (" + query + "\n) AS q WHERE false" }

var startsAsQuery = regexp.MustCompile(`(?i)^(\s|--.*)*(select|with)\b`)

func readQueries(folder string) (schema string, kind statementKind, err error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.sql"))
	if err != nil {
		return "", kind, err
	}
	var queries []string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", kind, err
		}
		if filepath.Base(path) == "schema.sql" {
			schema = string(text)
		} else if startsAsQuery.Match(text) {
			queries = append(queries, unplanned(strings.TrimRight(string(text), "; \t\r\n")))
		}
	}
	if schema == "" || queries == nil {
		return "", kind, fmt.Errorf("%s needs a schema.sql, and queries in other .sql files", folder)
	}
	name := fmt.Sprintf("new: %d queries of %s", len(queries), filepath.Base(folder))
	return schema, statementKind{name, func(i int) string { return queries[i/2%len(queries)] }}, nil
}

func generatedKinds() []statementKind {
	// fill repeats a part up to about a size, with other numbers each time.
	fill := func(head string, size int, tail string, part func(n int) string) func(int) string {
		return func(i int) string {
			random := rand.New(rand.NewPCG(uint64(i/2), 0)) //nolint:gosec // seeded, to be repeatable
			var text strings.Builder
			text.WriteString(head)
			for stop := size*9/10 + random.IntN(size/5); text.Len() < stop; {
				text.WriteString(part(random.IntN(1_000_000)))
			}
			return text.String() + tail
		}
	}
	var kinds []statementKind
	for _, kb := range []int{1, 10} {
		join := fill("SELECT count(*) FROM items i WHERE true", kb<<10, "", func(n int) string {
			return fmt.Sprintf("\n  AND EXISTS (SELECT 1 FROM items AS i%d WHERE i%[1]d.parent = i.id AND lower(i%[1]d.name) LIKE 'a%%')", n)
		})
		kinds = append(kinds,
			statementKind{fmt.Sprintf("new: %d KB of subqueries", kb), func(i int) string { return unplanned(join(i)) }},
			statementKind{fmt.Sprintf("new: ORM query with a %d KB IN list", kb), fill(
				`SELECT "items"."id", "items"."parent", "items"."name", "items"."placed" FROM "items" WHERE "items"."id" IN (0`, kb<<10,
				`) ORDER BY "items"."id" ASC LIMIT 100`, func(n int) string { return ", " + strconv.Itoa(n) })})
	}
	for _, mb := range []int{1, 10} {
		kinds = append(kinds, statementKind{fmt.Sprintf("new: %d MB INSERT", mb), fill("INSERT INTO items VALUES (0, 0, '', '', NULL)", mb<<20, "", func(n int) string {
			note := []string{"NULL", "'" + strings.Repeat("a few words ", n%40) + "'"}[min(n%5, 1)]
			return fmt.Sprintf(",\n(%d, %d, 'item %[1]d', %[3]s, '2026-01-01 12:00:00')", n, n%100, note)
		})})
	}
	return kinds
}

func catalogKinds(prefix string) []statementKind {
	return []statementKind{
		{prefix + "UPDATE", func(int) string { return "UPDATE tally SET n = n + 1 WHERE id = 1" }},
		{prefix + "UPDATE under max_rows", func(int) string { return "UPDATE limited SET n = n + 1 WHERE id = 1" }},
		{prefix + "GRANT, and a reload", func(i int) string { return fmt.Sprintf("GRANT SELECT ON wide_%d TO postgres", i%10_000+1) }},
	}
}
