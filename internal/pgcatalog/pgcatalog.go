// Package pgcatalog reads a database's definitions for package sql.
//
// It needs no privilege, and takes no lock on a user's table, so it never
// waits for another session's DDL. It supports PostgreSQL 13 to 18.
package pgcatalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

const begin = `begin isolation level repeatable read read only;
set local search_path = pg_catalog, pg_temp; set local client_encoding = 'UTF8'; set local jit = off;
set local work_mem = '32MB';`

const builtinsKey = "wirelatch_builtins"

// Load reads one consistent snapshot of the catalog. The connection must be
// outside a transaction, and is left so. PostgreSQL's own objects, which are
// most of a small catalog and never change, are read once for each connection.
func Load(ctx context.Context, conn *pgconn.PgConn) (*sql.Catalog, error) {
	return load(ctx, conn, sources)
}

// LoadWithLayouts is [Load] for an endpoint whose policy names columns.
func LoadWithLayouts(ctx context.Context, conn *pgconn.PgConn) (*sql.Catalog, error) {
	return load(ctx, conn, append(slices.Clip(sources), layouts))
}

func load(ctx context.Context, conn *pgconn.PgConn, sources []source) (*sql.Catalog, error) {
	builtins, ok := conn.CustomData()[builtinsKey].(*sql.Catalog)
	if !ok {
		sided := slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return !strings.Contains(s.query, side) })
		entries, err := read(ctx, conn, sided, "< 16384")
		if err != nil {
			return nil, err
		}
		builtins = catalog.New(entries)
		conn.CustomData()[builtinsKey] = builtins
	}
	entries, err := read(ctx, conn, sources, ">= 16384")
	if err != nil {
		return nil, err
	}
	return builtins.With(entries), nil
}

// Entries reads all that [LoadWithLayouts] does, for a [catalog.Snapshot].
func Entries(ctx context.Context, conn *pgconn.PgConn) ([]catalog.Entry, error) {
	return read(ctx, conn, append(slices.Clip(sources), layouts), ">= 0")
}

// read runs the sources' queries in one round trip.
func read(ctx context.Context, conn *pgconn.PgConn, sources []source, oidTest string) ([]catalog.Entry, error) {
	script := begin
	for _, source := range sources {
		script += strings.ReplaceAll(source.query, side, oidTest) + ";"
	}
	var entries []catalog.Entry
	results := conn.Exec(ctx, script+"commit")
	for results.NextResult() {
		rows := results.ResultReader()
		if len(rows.FieldDescriptions()) > 0 {
			for rows.NextRow() {
				entries = append(entries, sources[0].entries(rows.Values())...)
			}
			sources = sources[1:]
		}
		_, _ = rows.Close() // results.Close returns the same error
	}
	if err := results.Close(); err != nil {
		if !conn.IsClosed() {
			err = errors.Join(err, conn.Exec(ctx, "rollback").Close())
		}
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	return markMovers(entries), nil
}

// A row is a result's values, in text format.
type row [][]byte

func (r row) text(i int) string { return string(r[i]) }

func (r row) flag(i int) bool { return r.char(i) == 't' }

func (r row) char(i int) byte {
	if len(r[i]) == 0 {
		return 0
	}
	return r[i][0]
}

func (r row) number(i int) uint32 { return number(r.text(i)) }

func (r row) id(class catalog.Class, i int) catalog.ID { return class.ID(r.number(i)) }

// types reads OIDs with spaces between them.
func (r row) types(i int) []catalog.ID {
	var ids []catalog.ID
	for oid := range strings.FieldsSeq(r.text(i)) {
		ids = append(ids, catalog.Types.ID(number(oid)))
	}
	return ids
}

// naming reads the first three values: an OID, a schema and a name.
func (r row) naming(class catalog.Class) catalog.Naming {
	return catalog.Naming{ID: r.id(class, 0), Name: catalog.Name{Schema: r.text(1), Name: r.text(2)}}
}

func number(text string) uint32 {
	n, _ := strconv.ParseUint(text, 10, 32) // NULL is 0
	return uint32(n)
}
