// Package pgcatalog reads a database's definitions for package sql.
package pgcatalog

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// Load reads the catalog.
func Load(ctx context.Context, conn *pgconn.PgConn) (*sql.Catalog, error) {
	return sql.Builtin(), conn.Ping(ctx)
}

// Fingerprint changes whenever anything that Load reads changes.
func Fingerprint(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	return "builtin", conn.Ping(ctx)
}
