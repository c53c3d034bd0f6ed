package postgres_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func readCases(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../parsers/sql/testdata/cases", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// contents changes when a table, a sequence or the set of objects does.
const contents = `select md5(concat(
	(select string_agg(o::text, '' order by id) from orders o), (select string_agg(c::text, '' order by id) from customers c),
	(select last_value from orders_id_seq), (select count(*) from pg_class), (select count(*) from pg_largeobject_metadata)))`

// Each line runs through the gateway on one database and, if it is allowed,
// straight on a twin, so that the two stay alike.
func TestSQLCases(t *testing.T) {
	t.Parallel()
	schema := readCases(t, "schema.sql")
	gated, twin := pgtest.New(t, schema), pgtest.New(t, schema)
	agents := "agent \"reader\" {}\nagent \"clerk\" {}\n"
	g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, gated, gated.Address(), "")+agents+readCases(t, "rules.hcl"))
	observer := pgtest.Connect(t, gated.OwnerURL())

	for _, line := range strings.Split(strings.TrimSpace(readCases(t, "cases.tsv")), "\n")[1:] {
		fields := strings.SplitN(line, "\t", 3)
		agent, kind, text := fields[0], fields[1], fields[2]
		scripts := map[string][]message{"simple": {query(text)}}
		if !severalStatements(t, twin, text) {
			scripts["extended"] = append(extended(text), syncMessage)
		}
		for protocol, script := range scripts {
			t.Run(protocol+"/"+text, func(t *testing.T) {
				transcript := func(url string) string {
					w := hijack(t, url)
					w.send(script...)
					return w.until("ready", 1)
				}
				before := pgtest.Value(t, observer, contents)
				got := transcript(g.DatabaseURL(agent, "db"))
				if kind == "runs" {
					if want := transcript(twin.OwnerURL()); got != want || strings.Contains(got, "ERROR") {
						t.Errorf("replies\n\t%s\nwant\n\t%s", got, want)
					}
				} else if got != "ERROR:42501 ready:I" || pgtest.Value(t, observer, contents) != before {
					t.Errorf("replies %s; want a refusal and no change", got)
				}
			})
		}
	}
}

// severalStatements asks the server, which prepares only single ones.
func severalStatements(t *testing.T, db pgtest.Database, text string) bool {
	if !strings.Contains(text, ";") {
		return false
	}
	_, err := pgtest.Connect(t, db.OwnerURL()).Prepare(t.Context(), "", text, nil)
	return err != nil && strings.Contains(err.Error(), "multiple commands")
}

func TestCatalogsThatShowDataNeedTheirSchemaSpelledOut(t *testing.T) {
	t.Parallel()
	const rule = "agent \"reader\" {}\nallow \"read\" {\n endpoints = [endpoint.db]\n verbs = [\"select\"]\n"
	const stats = "select count(*) >= 0 from pg_stats"
	s := openShopWith(t, "", rule+"}")
	conn := s.connect("reader")
	wantCode(t, run(t.Context(), conn, stats), "42501")
	s.Reconfigure(s.endpoint + rule + "targets = [\"pg_catalog.pg_stats\"]\n}")
	wantValue(t, conn, stats, "t")
}
