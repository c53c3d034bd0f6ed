//go:build regress

package pgcatalog_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/regresssql"
)

// TestRegressionSQL runs each of PostgreSQL's regression scripts, from the
// folder in REGRESS_SQL, past the oracle, in a database of its own.
func TestRegressionSQL(t *testing.T) {
	files, err := regresssql.Read(os.Getenv("REGRESS_SQL"))
	if err != nil {
		t.Fatal(err)
	}
	var counts tally
	runFile := func(t *testing.T, db pgtest.Database, file regresssql.File) {
		o := newOracle(t, db.SuperuserURL()+"&statement_timeout=5s", &counts)
		defer o.session.Close(t.Context())
		defer o.side.Close(t.Context())
		fresh, ever := pgtest.Connect(t, db.SuperuserURL()), history{}
		defer fresh.Close(t.Context())
		for i, statement := range file.Statements {
			if err := o.run(fmt.Sprintf("%s.sql:%d", file.Name, statement.Line), statement); o.session.IsClosed() {
				t.Fatalf("line %d: %v", statement.Line, err)
			}
			if i%200 == 199 && o.session.TxStatus() == 'I' {
				o.settle()
				loaded, err := pgcatalog.Load(t.Context(), fresh)
				if err != nil {
					t.Fatal(err)
				}
				if difference := ever.compare(o.context.Catalog, loaded); difference != "" {
					t.Fatalf("line %d: the mirror differs from a fresh catalog:\n%s", statement.Line, difference)
				}
			}
		}
	}
	template := pgtest.New(t)
	for _, name := range regresssql.Setup {
		runFile(t, template, files[slices.IndexFunc(files, func(f regresssql.File) bool { return f.Name == name })])
	}
	admin := template.URL("postgres", template.Password, "postgres")
	for _, file := range files {
		if slices.Contains(regresssql.Setup, file.Name) {
			continue
		}
		t.Run(file.Name, func(t *testing.T) {
			if err := template.Exec(t.Context(), admin, "drop database if exists regression (force)", "create database regression template "+template.Name); err != nil {
				t.Fatal(err)
			}
			runFile(t, pgtest.Database{Server: template.Server, Name: "regression"}, file)
		})
	}
	counts.report(t)
}
