// Package pgtest gives each test its own database on a real PostgreSQL server.
// A missing server fails the test; it is never a skip.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

// The ordinary role that owns every test database.
const (
	User     = "app"
	Password = "pgtest-real-password"
)

var (
	shared    *scratchpg.Server
	start     = sync.OnceValue(startShared)
	databases atomic.Int64
)

func startShared() (err error) {
	ctx := context.Background()
	shared, err = scratchpg.Start(ctx, scratchpg.Options{Settings: []string{"max_connections=200"}})
	if err != nil {
		return err
	}
	return shared.Exec(ctx, shared.URL("postgres", shared.Password, "postgres"),
		fmt.Sprintf("create role %s login password '%s'", User, Password))
}

// Main runs a package's tests, then stops the server if any of them used it.
func Main(m *testing.M) {
	code := m.Run()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping PostgreSQL:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// A Database belongs to one test.
type Database struct {
	*scratchpg.Server
	Name string
}

// New creates a database and runs the scripts in it as [User].
func New(t testing.TB, scripts ...string) Database {
	t.Helper()
	if err := start(); err != nil {
		t.Fatal(err)
	}
	db := Database{shared, fmt.Sprintf("test%d", databases.Add(1))}
	err := shared.Exec(t.Context(), shared.URL("postgres", shared.Password, "postgres"),
		fmt.Sprintf("create database %s owner %s", db.Name, User))
	if err != nil {
		t.Fatal(err)
	}
	db.Run(t, scripts...)
	return db
}

// OwnerURL connects as [User].
func (db Database) OwnerURL() string { return db.URL(User, Password, db.Name) }

// SuperuserURL connects as the superuser.
func (db Database) SuperuserURL() string { return db.URL("postgres", db.Password, db.Name) }

// Run runs scripts as [User], straight on the server.
func (db Database) Run(t testing.TB, scripts ...string) {
	t.Helper()
	if err := db.Exec(t.Context(), db.OwnerURL(), scripts...); err != nil {
		t.Fatal(err)
	}
}

// Value returns the first column of the query's first row, as text.
func (db Database) Value(t testing.TB, query string) string {
	t.Helper()
	return Value(t, Connect(t, db.OwnerURL()), query)
}

// Connect opens a connection that closes with the test.
func Connect(t testing.TB, connString string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), connString)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Value returns the first column of the first row of the last result, as text.
func Value(t testing.TB, conn *pgconn.PgConn, query string) string {
	t.Helper()
	results, err := conn.Exec(t.Context(), query).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) == 0 {
		t.Fatalf("%s: no rows", query)
	}
	return string(results[len(results)-1].Rows[0][0])
}
