// Package pgcatalog reads a database's definitions for package sql.
//
// It needs no privilege, and takes no lock on a user's table, so it never
// waits for another session's DDL. It supports PostgreSQL 13 to 18.
package pgcatalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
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

// Load reads one consistent snapshot of the catalog, as a new [Mirror] does.
func Load(ctx context.Context, conn *pgconn.PgConn) (*sql.Catalog, error) {
	return new(Mirror).Update(ctx, conn, false)
}

// LoadWithLayouts is [Load] for an endpoint whose policy names columns.
func LoadWithLayouts(ctx context.Context, conn *pgconn.PgConn) (*sql.Catalog, error) {
	return new(Mirror).Update(ctx, conn, true)
}

// Entries reads all that [LoadWithLayouts] does, for a [catalog.Snapshot].
func Entries(ctx context.Context, conn *pgconn.PgConn) ([]catalog.Entry, error) {
	groups, err := reading{sources: sourcesWith(true), side: ">= 0"}.run(ctx, conn)
	return flatten(groups), err
}

// builtins are PostgreSQL's own objects, which are most of a small catalog and
// never change. They are read once for each connection.
func builtins(ctx context.Context, conn *pgconn.PgConn) (*sql.Catalog, error) {
	if known, ok := conn.CustomData()[builtinsKey].(*sql.Catalog); ok {
		return known, nil
	}
	sided := slices.DeleteFunc(sourcesWith(false), func(s source) bool { return !strings.Contains(s.query, side) })
	groups, err := reading{sources: sided, side: "< 16384"}.run(ctx, conn)
	if err != nil {
		return nil, err
	}
	known := catalog.New(flatten(groups))
	conn.CustomData()[builtinsKey] = known
	return known, nil
}

// contents are what has been read of one group.
type contents struct {
	entries   []catalog.Entry
	relations int
	lenders   map[group]bool // the shards whose columns its entries name
}

func flatten(groups map[group]*contents) []catalog.Entry {
	all := make([]catalog.Entry, 0, count(groups))
	for _, g := range slices.Sorted(maps.Keys(groups)) {
		all = append(all, groups[g].entries...)
	}
	return all
}

func count(groups map[group]*contents) (entries int) {
	for _, c := range groups {
		entries += len(c.entries)
	}
	return entries
}

// A reading runs some sources' queries in one snapshot and one round trip.
type reading struct {
	sources []source
	side    string
	bounds  bounds
	only    []group // the shards to read; if none, all

	// last, if set, runs in the same snapshot, for two more round trips.
	last func() error
}

func (r reading) script() string {
	var script strings.Builder
	known := strings.NewReplacer(side, r.side, fence, "")
	if len(r.only) > 0 {
		known = strings.NewReplacer(side, r.side, fence, "offset 0")
	}
	for _, source := range r.sources {
		rest := known.Replace(source.query) + ";"
		for rest != "" {
			var before, owner string
			before, rest, _ = strings.Cut(rest, "{")
			owner, rest, _ = strings.Cut(rest, "}")
			if script.WriteString(before); owner != "" && len(r.only) > 0 {
				script.WriteString(r.bounds.test(owner, r.only))
			} else if owner != "" {
				script.WriteString("true")
			}
		}
	}
	if r.last == nil {
		script.WriteString("commit")
	}
	return begin + script.String()
}

func (r reading) run(ctx context.Context, conn *pgconn.PgConn) (map[group]*contents, error) {
	groups, sources := map[group]*contents{}, r.sources
	results := conn.Exec(ctx, r.script())
	for results.NextResult() {
		rows := results.ResultReader()
		if len(rows.FieldDescriptions()) > 0 {
			for rows.NextRow() {
				r.file(groups, sources[0], rows.Values())
			}
			sources = sources[1:]
		}
		_, _ = rows.Close() // results.Close returns the same error
	}
	err := results.Close()
	if err == nil && r.last != nil {
		if err = r.last(); err == nil {
			err = conn.Exec(ctx, "commit").Close()
		}
	}
	if err != nil {
		if !conn.IsClosed() {
			err = errors.Join(err, conn.Exec(ctx, "rollback").Close())
		}
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	if bodies := groups[functionBodies]; bodies != nil {
		bodies.entries = markMovers(bodies.entries)
	}
	return groups, nil
}

func (r reading) file(groups map[group]*contents, from source, values row) {
	g := from.group
	if g >= 0 {
		g = r.bounds.shardOf(values.number(0))
	}
	c := groups[g]
	if c == nil {
		c = &contents{lenders: map[group]bool{}}
		groups[g] = c
	}
	if from.borrows && values[1] != nil {
		c.lenders[r.bounds.shardOf(values.number(1))] = true
	}
	for _, entry := range from.entries(values) {
		if _, ok := entry.(*catalog.Relation); ok {
			c.relations++
		}
		c.entries = append(c.entries, entry)
	}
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
