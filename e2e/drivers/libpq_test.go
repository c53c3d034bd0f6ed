package drivers_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// Not parallel: \l lists the databases that other tests create.
func TestPsql(t *testing.T) {
	r := openShop(t)
	for _, program := range bothVersions(t, "psql") {
		r.compareProgram(t, "Partition key: RANGE (placed_on)", psql(program, "--echo-all", "--file", "testdata/everyday.psql")...)
		if got := r.agent.run(t, psql(program, "--command", `\conninfo`)...); !strings.Contains(got, "analyst") {
			t.Errorf(`\conninfo does not name the agent: %s`, got)
		}
	}
}

// The other tests would prove little under a policy that refuses nothing.
func TestThePolicyIsInForce(t *testing.T) {
	t.Parallel()
	r := openShop(t)
	for _, statement := range []string{"table payroll.salaries", "delete from notes"} {
		output, err := r.agent.command(t, psql(newestProgram(t, "psql"), "--command", statement)...).CombinedOutput()
		if decisions := r.decisions(t); err == nil || decisions[len(decisions)-1].Verdict != "deny" {
			t.Errorf("%s was not denied: %s", statement, output)
		}
	}
}

// TestQueries runs a folder's .sql files on the tables that its schema.sql makes.
func TestQueries(t *testing.T) {
	t.Parallel()
	folder := cmp.Or(os.Getenv("QUERIES"), filepath.Dir(shopSchema))
	schema := filepath.Join(folder, "schema.sql")
	paths, err := filepath.Glob(filepath.Join(folder, "*.sql"))
	if err != nil || len(paths) < 2 || !slices.Contains(paths, schema) {
		t.Fatalf("%s needs a schema.sql, and queries in other .sql files", folder)
	}
	r := open(t, schema, `["select"]`)
	for _, path := range paths {
		if path != schema {
			t.Run(filepath.Base(path), func(t *testing.T) {
				r.compareProgram(t, " row", psql(postgresProgram(t, "psql"), "--file", path)...)
			})
		}
	}
}

// Each dump has a random key of its own.
var restrictKey = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

func TestPgDump(t *testing.T) {
	t.Parallel()
	r := open(t, shopSchema, `["select", "lock"]`)
	for _, program := range bothVersions(t, "pg_dump") {
		r.compare(t, "Customer40@example.com", func(e environment) string {
			return restrictKey.ReplaceAllString(e.run(t, program, "--exclude-schema", "payroll"), "")
		})
	}
	// Workers share a snapshot, each on a connection of its own.
	r.compare(t, "Customer40@example.com", func(e environment) string {
		folder := filepath.Join(t.TempDir(), "dump")
		e.run(t, newestProgram(t, "pg_dump"), "--schema", "public", "--jobs", "2", "--format", "directory", "--inserts", "--file", folder)
		return restrictKey.ReplaceAllString(e.run(t, newestProgram(t, "pg_restore"), "--file", "-", folder), "")
	})
}

func TestNewestLibpq(t *testing.T) {
	t.Parallel()
	r := openShop(t)
	program := newestProgram(t, "psql")
	settings := "min_protocol_version=3.2 sslnegotiation=direct sslmode=verify-full sslrootcert=" + gatewaytest.File(t, string(r.Authority.CertificatePEM()))
	got := r.agent.run(t, psql(program, "--no-align", "--command", `\conninfo`, "--command", "table countries", settings)...)
	for _, want := range []string{"Protocol Version|3.2", "ALPN|postgresql", "Perú"} {
		if !strings.Contains(got, want) {
			t.Errorf("the output lacks %q:\n%s", want, got)
		}
	}

	r.compareProgram(t, "Japan", psql(program, "--file", gatewaytest.File(t, `
		select name from countries where code = $1 \parse country
		\startpipeline
		\bind_named country JP \sendpipeline
		select count(*) from orders where state = $1 \bind paid \sendpipeline
		\endpipeline
		\close_prepared country`))...)

	// In protocol 3.2 the key that cancels a query is longer.
	var output strings.Builder
	sleeper := r.agent.command(t, psql(program, "--command", "select pg_sleep(60)", settings)...)
	sleeper.Stderr = &output
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	gatewaytest.Eventually(t, "the query to start", func() bool {
		return r.db.Value(t, "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'") == "1"
	})
	if err := sleeper.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := sleeper.Wait(); err == nil || !strings.Contains(output.String(), "canceling statement due to user request") {
		t.Errorf("after Ctrl-C: %v\n%s", err, &output)
	}
}

func TestNewerSyntaxIsRefusedAsSuch(t *testing.T) {
	t.Parallel()
	r := open(t, shopSchema, `["@read", "@write", "create", "alter"]`)
	for _, statement := range []string{
		"update products set stock = 1 where id = 1 returning with (old as was) was.stock",
		"create table areas (side int, area int generated always as (side * side) virtual)",
		"create table areas (side int, area int generated always as (side * side))",
		"alter table products add check (stock < 1000) not enforced",
		"create table stays (room int4range, during daterange, primary key (room, during without overlaps))",
	} {
		output, err := r.agent.command(t, psql(newestProgram(t, "psql"), "--command", statement)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "newer syntax is refused") {
			t.Errorf("%s: %v\n%s", statement, err, output)
		}
	}
}

// RETURNING old.* is new in PostgreSQL 18, but the grammar of 17 reads it too.
func TestReturningOldRowsIsARead(t *testing.T) {
	t.Parallel()
	r := open(t, shopSchema, `["update"]`)
	for _, returned := range []string{"old.*", "old.stock", "new.name", "old", "to_json(new)"} {
		output, err := r.agent.command(t, psql(newestProgram(t, "psql"), "--command", "update products set stock = 1 returning "+returned)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "select public.products") {
			t.Errorf("returning %s: %v\n%s", returned, err, output)
		}
	}
}
