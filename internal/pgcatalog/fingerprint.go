package pgcatalog

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	objectsStatement = "wirelatch_objects"
	partsStatement   = "wirelatch_parts"
	watchStatement   = "wirelatch_watch"
	fingerprinterKey = "wirelatch_fingerprinter"

	// maxPartsAge is for what the server itself does not notice, such as a
	// superuser's UPDATE of pg_trigger.
	maxPartsAge = time.Minute
)

// Every name in these queries is qualified, so that the search path does not matter.
const (
	isUsers = ` operator(pg_catalog.>=) 16384::pg_catalog.oid`
	equals  = ` operator(pg_catalog.=) `
)

// sums hash the transaction that wrote each row of some tables, which VACUUM and
// ANALYZE leave alone. Every table that Load reads is in objectsQuery or partsQuery.
func sums(tables ...string) string {
	for i, table := range tables {
		tables[i] = `(select pg_catalog.sum(pg_catalog.hashtext(xmin::pg_catalog.text)) from pg_catalog.` + table + `)`
	}
	return strings.Join(tables, `, '/', `)
}

// objectsQuery skips its sums while the snapshot is the one in $1, as nothing at
// all has been committed; but a standby's snapshot does not list what is in progress.
func objectsQuery() string {
	return `select snapshot, case when snapshot` + equals + `$1::pg_catalog.text and not pg_catalog.pg_is_in_recovery() then null
		else pg_catalog.concat((select pg_catalog.count(*) from pg_catalog.pg_subscription), '/',
		(select pg_catalog.sum(pg_catalog.hashtext(pg_catalog.concat(oid, current_user, pg_catalog.has_schema_privilege(oid, 'usage'),
			pg_catalog.pg_get_userbyid(nspowner), pg_catalog.has_schema_privilege(nspowner, oid, 'usage')))) from pg_catalog.pg_namespace), '/', ` +
		sums("pg_class where oid"+isUsers, "pg_proc where oid"+isUsers, "pg_operator where oid"+isUsers, "pg_type where oid"+isUsers,
			"pg_cast where oid"+isUsers, "pg_rewrite where oid"+isUsers, "pg_constraint where contypid"+isUsers,
			"pg_inherits", "pg_policy", "pg_statistic_ext", "pg_sequence", "pg_extension", "pg_language", "pg_namespace",
			// Joining or leaving an extension changes no other table.
			"pg_depend where objid"+isUsers+" and classid"+equals+"'pg_catalog.pg_proc'::pg_catalog.regclass::pg_catalog.oid") +
		`) end from (select pg_catalog.pg_current_snapshot()::pg_catalog.text) as now (snapshot)`
}

// partsQuery has what belongs to a relation, which is most of a catalog's rows.
func partsQuery() string {
	return `select pg_catalog.concat(` + sums("pg_attribute where attrelid"+isUsers, "pg_constraint where oid"+isUsers, "pg_attrdef", "pg_trigger") + `)`
}

const relationsQuery = `select pg_catalog.string_agg(pg_catalog.quote_literal(oid::pg_catalog.text), ',' order by oid) from pg_catalog.pg_class
	where oid` + isUsers + ` and not relkind` + equals + `any ('{i,I,t}'::pg_catalog."char"[])`

// watchQuery returns the time at which the server last read it, since 'now' is a
// constant. The server reads a prepared statement again once a relation that it
// names has changed in any part, and naming one this way takes no lock or privilege.
func watchQuery(relations string) string {
	return `select 'now'::pg_catalog.timestamptz, array[` + relations + `]::pg_catalog.regclass[] is null`
}

// A fingerprinter is what a connection remembers between calls.
type fingerprinter struct {
	conn *pgconn.PgConn

	snapshot, objects string
	relations, readAt string // the watch's
	parts             string
	partsTime         time.Time // zero while they are due
}

// Fingerprint returns text that changes whenever anything that [Load] reads
// changes, but not when rows are written, vacuumed or analyzed. Take it before
// Load. It prepares statements on the connection, which must be outside a
// transaction; while no relation changes, later calls are one round trip.
func Fingerprint(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	f, err := fingerprinterOf(ctx, conn)
	if err == nil {
		err = f.update(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("checking the catalog for changes: %w", err)
	}
	return f.objects + "/" + f.parts, nil
}

func fingerprinterOf(ctx context.Context, conn *pgconn.PgConn) (*fingerprinter, error) {
	if f, ok := conn.CustomData()[fingerprinterKey].(*fingerprinter); ok {
		return f, nil
	}
	for name, query := range map[string]string{objectsStatement: objectsQuery(), partsStatement: partsQuery(), watchStatement: watchQuery("")} {
		if _, err := conn.Prepare(ctx, name, query, nil); err != nil {
			return nil, err
		}
	}
	f := &fingerprinter{conn: conn}
	conn.CustomData()[fingerprinterKey] = f
	return f, nil
}

func (f *fingerprinter) update(ctx context.Context) error {
	var batch pgconn.Batch
	batch.ExecPrepared(objectsStatement, [][]byte{[]byte(f.snapshot)}, nil, nil)
	batch.ExecPrepared(watchStatement, nil, nil, nil)
	results, err := f.conn.ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return err
	}
	objects, readAt := row(results[0].Rows[0]), row(results[1].Rows[0]).text(0)
	if objects[1] != nil {
		if objects.text(1) != f.objects {
			f.partsTime = time.Time{}
		}
		f.snapshot, f.objects = objects.text(0), objects.text(1)
	}
	if readAt == f.readAt && time.Since(f.partsTime) < maxPartsAge {
		return nil
	}
	f.partsTime = time.Time{}
	if err := f.watchAll(ctx); err != nil {
		return err
	}
	// In this order, what the sums are too early for will move the watch.
	batch = pgconn.Batch{}
	batch.ExecPrepared(watchStatement, nil, nil, nil)
	batch.ExecPrepared(partsStatement, nil, nil, nil)
	if results, err = f.conn.ExecBatch(ctx, &batch).ReadAll(); err != nil {
		return err
	}
	f.readAt, f.parts, f.partsTime = row(results[0].Rows[0]).text(0), row(results[1].Rows[0]).text(0), time.Now()
	return nil
}

// watchAll makes the watch name every relation. One that comes later changes the objects' sums.
func (f *fingerprinter) watchAll(ctx context.Context) error {
	result := f.conn.ExecParams(ctx, relationsQuery, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return result.Err
	}
	relations := row(result.Rows[0]).text(0)
	if relations == f.relations {
		return nil
	}
	if err := f.conn.Deallocate(ctx, watchStatement); err != nil {
		return err
	}
	if _, err := f.conn.Prepare(ctx, watchStatement, watchQuery(relations), nil); err != nil {
		return err
	}
	f.relations = relations
	return nil
}
