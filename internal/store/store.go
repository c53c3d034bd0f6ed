// Package store opens the gateway's state database and keeps its schema
// current. The SQL of its users runs on SQLite and PostgreSQL alike. What only
// gateways that share a database need of it is a [Replica].
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	_ "github.com/mattn/go-sqlite3" // the "sqlite3" driver
	"github.com/pressly/goose/v3"
)

// File is the name of a single gateway's database in its state folder.
const File = "state.db"

//go:embed migrations/*.sql postgres/*.sql
var migrations embed.FS

// Open opens or creates the database in stateDir.
func Open(ctx context.Context, stateDir string) (*sql.DB, error) {
	path, err := filepath.Abs(filepath.Join(stateDir, File)) // a file URL has no relative form
	if err != nil {
		return nil, err
	}
	// SQLite would create the file readable by all; its journal copies the mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	// `env` and `serve` may start together, and only one must create the tables.
	dir, err := os.Open(stateDir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return nil, fmt.Errorf("locking %s: %w", stateDir, err)
	}
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_journal_mode=WAL&_synchronous=FULL&_busy_timeout=5000&_txlock=immediate"}
	db, err := sql.Open("sqlite3", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := migrate(ctx, db, goose.DialectSQLite3, "migrations", goose.DefaultTablename); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, folder, table string) error {
	files, err := fs.Sub(migrations, folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithTableName(table), goose.WithAllowOutofOrder(true))
	if err != nil {
		return err
	}
	if _, err := provider.GetDBVersion(ctx); err != nil { // which creates the table of versions
		return err
	}
	known := "0"
	for _, source := range provider.ListSources() {
		known += fmt.Sprint(", ", source.Version)
	}
	var unknown sql.NullInt64
	if err := db.QueryRowContext(ctx, `SELECT max(version_id) FROM `+table+` WHERE version_id NOT IN (`+known+`)`).Scan(&unknown); err != nil {
		return err
	}
	if unknown.Valid {
		return fmt.Errorf("it has format %d, which this version of wirelatch does not know; upgrade wirelatch", unknown.Int64)
	}
	_, err = provider.Up(ctx)
	return err
}
