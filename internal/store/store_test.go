package store_test

import (
	"database/sql"
	_ "embed"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/store"
)

//go:embed testdata/format1.sql
var format1 string

// restore returns a state folder whose database the script made.
func restore(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	db, err := sql.Open("sqlite3", filepath.Join(dir, "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(script); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFormat1Opens(t *testing.T) {
	db, err := store.Open(t.Context(), restore(t, format1))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	want := approvals.Hold{
		ID: "k3tq7mzp2a", Status: approvals.Approved, AnsweredBy: "operator", Note: "checked",
		Created: time.UnixMilli(1700000000000), Expires: time.UnixMilli(32500000000000),
		Card: approvals.Card{
			Agent: "coder", Endpoint: "api", Rules: []string{"changes"}, Reason: "It changes orders", Effects: []string{"post /orders"},
			Text: "POST /orders", Params: []string{"1"}, Details: []string{"X-Mode: fast"}, BodySize: 2, InTransaction: true,
		},
	}
	queue := approvals.NewQueue(db)
	if got, err := queue.Open(t.Context(), "digest", approvals.Card{Agent: "coder"}, nil, time.Minute); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v)\nwant %+v", got, err, want)
	}
	if body, err := queue.Body(t.Context(), want.ID); string(body) != "\x00\xff" {
		t.Errorf("the body is %q (%v)", body, err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := restore(t, format1+"INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1);")
	if _, err := store.Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "format 999") || !strings.Contains(err.Error(), "upgrade wirelatch") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedDatabaseIsNamedAndLeftAlone(t *testing.T) {
	path, damage := filepath.Join(t.TempDir(), "state.db"), strings.Repeat("not a database ", 100)
	if err := os.WriteFile(path, []byte(damage), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := store.Open(t.Context(), filepath.Dir(path))
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || string(after) != damage {
		t.Errorf("got %v", err)
	}
}

func TestANewDatabaseIsPrivateWhereverItIs(t *testing.T) {
	t.Chdir(t.TempDir())
	const dir = "a folder?mode=memory#100%"
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	db, err := store.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, name := range []string{"state.db", "state.db-wal", "state.db-shm"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}
