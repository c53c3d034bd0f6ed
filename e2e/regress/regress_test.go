//go:build regress

// Package regress_test sends PostgreSQL's regression SQL to two new clusters,
// one of them behind a gateway that allows everything, and compares the replies.
package regress_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/regresssql"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

const statementTimeout = time.Minute

const allowEverything = `
agent "tester" {}
credential "password" "db" {
  user   = "postgres"
  secret = file(%q)
}
endpoint "postgres" "db" {
  address           = %q
  database          = %q
  credential        = credential.db
  statement_timeout = %q
}
allow "everything" {
  endpoints = [endpoint.db]
  verbs     = ["@read", "@write", "truncate", "create", "alter", "drop", "grant", "call", "set", "admin"]
}
allow "catalogs" {
  endpoints = [endpoint.db]
  verbs     = ["select", "insert", "update", "delete", "lock", "truncate", "create", "alter", "drop", "grant", "call"]
  targets   = ["pg_catalog.*", "pg_toast.*", "information_schema.*"]
}
`

// leftOut runs the server out of stack, to see whether it crashes.
const leftOut = "infinite_recurse"

// A session that chanced on the number of an old temporary schema would make none,
// and its cluster's OIDs would fall behind the other's.
const dropTemporarySchemas = `do $$ declare name text; begin
	for name in select nspname from pg_namespace where nspname ~ '^pg_(toast_)?temp_' loop execute format('drop schema %I cascade', name); end loop;
end $$`

// A comparison keeps two clusters in step.
type comparison struct {
	direct, guarded *scratchpg.Server
	counts          map[string]int // statements, by class
}

func TestRegressionReplies(t *testing.T) {
	files, err := regresssql.Read(os.Getenv("REGRESS_SQL"))
	if err != nil {
		t.Fatal(err)
	}
	c := comparison{startCluster(t), startCluster(t), map[string]int{}}
	c.onBoth(t, "postgres", "create database setup")
	for _, name := range regresssql.Setup {
		i := slices.IndexFunc(files, func(f regresssql.File) bool { return f.Name == name })
		if i < 0 {
			t.Fatalf("REGRESS_SQL has no %s.sql", name)
		}
		c.compare(t, "setup", files[i])
	}
	c.onBoth(t, "postgres", "select pg_terminate_backend(pid, 60000) from pg_stat_activity where datname = 'setup'")
	c.onBoth(t, "setup", dropTemporarySchemas)
	c.onBoth(t, "postgres", "select pg_terminate_backend(pid, 60000) from pg_stat_activity where datname = 'setup'", "alter database setup allow_connections false")
	for _, file := range files {
		if file.Name == leftOut || slices.Contains(regresssql.Setup, file.Name) {
			continue
		}
		t.Run(file.Name, func(t *testing.T) {
			c.onBoth(t, "postgres", "drop database if exists regression (force)", "create database regression template setup")
			c.compare(t, "regression", file)
		})
	}
	total := 0
	for _, class := range slices.Sorted(maps.Keys(c.counts)) {
		total += c.counts[class]
		t.Logf("%6d %s", c.counts[class], class)
	}
	t.Logf("%6d statements", total)
}

func startCluster(t *testing.T) *scratchpg.Server {
	// Autovacuum would change plans at moments of its own choosing.
	cluster, err := scratchpg.Start(t.Context(), scratchpg.Options{Settings: []string{"autovacuum=off"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

func (c comparison) onBoth(t *testing.T, database string, scripts ...string) {
	for _, cluster := range []*scratchpg.Server{c.direct, c.guarded} {
		if err := cluster.Exec(t.Context(), cluster.URL("postgres", cluster.Password, database), scripts...); err != nil {
			t.Fatal(err)
		}
	}
}

func (c comparison) compare(t *testing.T, database string, file regresssql.File) {
	g := gatewaytest.Start(t, fmt.Sprintf(allowEverything, gatewaytest.File(t, c.guarded.Password), c.guarded.Address(), database, statementTimeout))
	limits := fmt.Sprintf("&statement_timeout=%d&lock_timeout=30s&idle_in_transaction_session_timeout=5min", statementTimeout.Milliseconds())
	guarded := connect(t, g.DatabaseURL("tester", "db"))
	direct := connect(t, c.direct.URL("postgres", c.direct.Password, database)+limits)
	for i, statement := range file.Statements {
		extended := i%2 == 1
		p := pair{file: file.Name, text: statement.Text, guarded: guarded.run(statement, extended)}
		if p.refused() {
			// Had it run on one cluster alone, all that follows would differ.
			statement.Text = "refused"
		}
		p.direct = direct.run(statement, extended)
		class := p.class()
		c.counts[class]++
		if class == unexplained {
			want, got := firstDifference(p.direct.String(), p.guarded.String())
			t.Errorf("%s.sql:%d: %.600s\n direct: %.500s\ngateway: %.500s", file.Name, statement.Line, p.text, want, got)
		}
		if p.direct.status == 0 || p.guarded.status == 0 {
			t.Fatalf("%s.sql:%d ended a session", file.Name, statement.Line)
		}
	}
}

// firstDifference drops the lines that both texts begin with.
func firstDifference(a, b string) (restA, restB string) {
	for line := range strings.Lines(a) {
		if !strings.HasPrefix(b, line) {
			break
		}
		a, b = a[len(line):], b[len(line):]
	}
	return a, b
}
