package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
)

// Snapshot copies the database in stateDir to an empty file, while a gateway may
// be writing to it. It migrates nothing, so an older release can open the copy.
func Snapshot(ctx context.Context, stateDir, to string) error {
	path, err := filepath.Abs(filepath.Join(stateDir, File))
	if err != nil {
		return err
	}
	source := url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_busy_timeout=5000"}
	db, err := sql.Open("sqlite3", source.String())
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", to)
	return errors.Join(err, db.Close())
}
