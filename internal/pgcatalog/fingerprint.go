package pgcatalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	objectsStatement   = "wirelatch_objects"
	partsStatement     = "wirelatch_parts"
	relationsStatement = "wirelatch_relations"
	fingerprinterKey   = "wirelatch_fingerprinter"

	// maxPartsAge is for what the server itself does not notice, such as a
	// superuser's UPDATE of pg_trigger.
	maxPartsAge = time.Minute
)

// Every name in these queries is qualified, so that the search path does not matter.
const (
	isUsers = ` operator(pg_catalog.>=) 16384::pg_catalog.oid`
	equals  = ` operator(pg_catalog.=) `

	// rowHash is of the transaction that wrote a row, which VACUUM and ANALYZE leave alone.
	rowHash = `pg_catalog.hashtext(xmin::pg_catalog.text)`
)

// otherDependents can depend on a relation, function or type; see [otherDependencies].
const otherDependents = `pg_am pg_amop pg_amproc pg_cast pg_conversion pg_event_trigger pg_foreign_data_wrapper
	pg_opclass pg_publication_rel pg_transform pg_ts_parser pg_ts_template`

// objectsQuery has a sum for each shard of the bounds in $2, and for each other
// group. It skips them while the snapshot is the one in $1, as nothing at all has
// been committed; but a standby's snapshot does not list what is in progress.
// Every table that a source reads is here or in partsQuery.
func objectsQuery() string {
	shardOf := func(owner string) string { return `pg_catalog.width_bucket(` + owner + `, $2::pg_catalog.oid[])` }
	rows := func(group any, table string) string {
		return fmt.Sprint(`select `, group, `, `, rowHash, ` from pg_catalog.`, table)
	}
	all := []string{
		rows(shardOf("oid"), "pg_class where oid"+isUsers),
		rows(shardOf("oid"), "pg_proc where oid"+isUsers),
		rows(shardOf("oid"), "pg_operator where oid"+isUsers),
		// A domain's default is that of each column of its type.
		rows(fmt.Sprint("case when typdefaultbin is null then ", shardOf("oid"), " else ", everything, " end"), "pg_type where oid"+isUsers),
		rows(shardOf("ev_class"), "pg_rewrite where oid"+isUsers),
		rows(shardOf("contypid"), "pg_constraint where contypid"+isUsers),
		rows(shardOf("inhrelid"), "pg_inherits"),
		rows(shardOf("polrelid"), "pg_policy"),
		rows(shardOf("stxrelid"), "pg_statistic_ext"),
		rows(shardOf("seqrelid"), "pg_sequence"),
		// Joining or leaving an extension changes no other table.
		rows(shardOf("objid"), "pg_depend where objid"+isUsers+" and classid"+equals+"'pg_catalog.pg_proc'::pg_catalog.regclass::pg_catalog.oid"),
		rows(everything, "pg_extension"),
		rows(everything, "pg_language"),
		rows(functionBodies, "pg_proc where oid"+isUsers),
		rows(common, "pg_namespace"),
		fmt.Sprint(`select `, common, `, 1 from pg_catalog.pg_subscription`),
		fmt.Sprint(`select `, common, `, pg_catalog.hashtext(pg_catalog.concat(oid, current_user, pg_catalog.has_schema_privilege(oid, 'usage'),
			pg_catalog.pg_get_userbyid(nspowner), pg_catalog.has_schema_privilege(nspowner, oid, 'usage'))) from pg_catalog.pg_namespace`),
	}
	for table := range strings.FieldsSeq(otherDependents) {
		all = append(all, rows(common, table+" where oid"+isUsers))
	}
	return `select snapshot, case when snapshot` + equals + `$1::pg_catalog.text and not pg_catalog.pg_is_in_recovery() then null else (
		select pg_catalog.string_agg(pg_catalog.concat(id, ':', total), ' ') from (
			select id, pg_catalog.sum(hash) from (` + strings.Join(all, " union all ") + `) as hashes (id, hash) group by id
		) as sums (id, total)) end from (select pg_catalog.pg_current_snapshot()::pg_catalog.text) as now (snapshot)`
}

// inShard tests whether an OID is from $1 to $2.
func inShard(oid string) string {
	return oid + ` operator(pg_catalog.>=) $1::pg_catalog.oid and ` + oid + ` operator(pg_catalog.<=) $2::pg_catalog.oid`
}

// partsQuery has what belongs to a shard's relations, which is most of a catalog's rows.
func partsQuery() string {
	tables := []string{
		"pg_attribute where attrelid" + isUsers + " and " + inShard("attrelid"), "pg_constraint where " + inShard("conrelid"),
		"pg_attrdef where " + inShard("adrelid"), "pg_trigger where " + inShard("tgrelid"), "pg_index where " + inShard("indrelid"),
	}
	for i, table := range tables {
		tables[i] = `(select pg_catalog.sum(` + rowHash + `) from pg_catalog.` + table + `)`
	}
	return `select pg_catalog.concat(` + strings.Join(tables, `, '/', `) + `)`
}

func relationsQuery() string {
	return `select pg_catalog.string_agg(pg_catalog.quote_literal(oid::pg_catalog.text), ',' order by oid) from pg_catalog.pg_class
		where oid` + isUsers + ` and ` + inShard("oid") + ` and not relkind` + equals + `any ('{i,I,t}'::pg_catalog."char"[])`
}

// watchQuery returns the time at which the server last read it, since 'now' is a
// constant. The server reads a prepared statement again once a relation that it
// names has changed in any part, and naming one this way takes no lock or privilege.
func watchQuery(relations string) string {
	return `select 'now'::pg_catalog.timestamptz, array[` + relations + `]::pg_catalog.regclass[] is null`
}

// A fingerprint changes, for a group, whenever a row behind it does, but not when
// tables are written, vacuumed or analyzed.
type fingerprint struct{ objects, parts map[group]string }

// A fingerprinter is what a connection remembers between checks.
type fingerprinter struct {
	conn   *pgconn.PgConn
	bounds bounds

	snapshot string
	last     fingerprint // whose maps are never changed
	watches  []watch     // one for each shard, and perhaps more
}

type watch struct {
	prepared          bool
	relations, readAt string
	summed            time.Time // zero while the parts are due
}

func watchStatement(shard group) string { return "wirelatch_watch_" + strconv.Itoa(int(shard)) }

// takeFingerprint is one round trip while no relation changes.
func takeFingerprint(ctx context.Context, conn *pgconn.PgConn, b bounds) (fingerprint, error) {
	f, err := fingerprinterOf(ctx, conn)
	if err == nil {
		err = f.update(ctx, b)
	}
	if err != nil {
		return fingerprint{}, fmt.Errorf("checking the catalog for changes: %w", err)
	}
	return f.last, nil
}

func fingerprinterOf(ctx context.Context, conn *pgconn.PgConn) (*fingerprinter, error) {
	if f, ok := conn.CustomData()[fingerprinterKey].(*fingerprinter); ok {
		return f, nil
	}
	for name, query := range map[string]string{objectsStatement: objectsQuery(), partsStatement: partsQuery(), relationsStatement: relationsQuery()} {
		if _, err := conn.Prepare(ctx, name, query, nil); err != nil {
			return nil, err
		}
	}
	f := &fingerprinter{conn: conn}
	conn.CustomData()[fingerprinterKey] = f
	return f, nil
}

func (f *fingerprinter) update(ctx context.Context, b bounds) error {
	if f.watches == nil || !slices.Equal(b, f.bounds) {
		f.bounds, f.snapshot, f.last = b, "", fingerprint{parts: map[group]string{}}
		f.watches = append(f.watches, make([]watch, max(b.shards()-len(f.watches), 0))...)
		for i := range f.watches {
			f.watches[i].summed = time.Time{}
		}
	}
	due, err := f.sumObjects(ctx)
	if err != nil || due == nil {
		return err
	}
	if err := f.watch(ctx, due); err != nil {
		return err
	}
	// In this order, what the sums are too early for will move the watch.
	var batch pgconn.Batch
	for _, shard := range due {
		batch.ExecPrepared(watchStatement(shard), nil, nil, nil)
		batch.ExecPrepared(partsStatement, b.params(shard), nil, nil)
	}
	rows, err := f.run(ctx, &batch)
	if err != nil {
		return err
	}
	f.last.parts = maps.Clone(f.last.parts)
	for i, shard := range due {
		f.watches[shard].readAt, f.watches[shard].summed, f.last.parts[shard] = rows[2*i].text(0), time.Now(), rows[2*i+1].text(0)
	}
	return nil
}

// sumObjects returns the shards whose parts may have changed.
func (f *fingerprinter) sumObjects(ctx context.Context) (due []group, err error) {
	var batch pgconn.Batch
	f.askObjects(&batch)
	for shard := range group(f.bounds.shards()) {
		if !f.watches[shard].summed.IsZero() {
			batch.ExecPrepared(watchStatement(shard), nil, nil, nil)
		}
	}
	rows, err := f.run(ctx, &batch)
	if err != nil {
		return nil, err
	}
	before := f.last.objects
	if rows[0][1] != nil {
		f.snapshot, f.last.objects = rows[0].text(0), parseSums(rows[0].text(1))
	}
	for shard := range group(f.bounds.shards()) {
		w := &f.watches[shard]
		if !w.summed.IsZero() {
			if rows = rows[1:]; rows[0].text(0) == w.readAt && before[shard] == f.last.objects[shard] && time.Since(w.summed) < maxPartsAge {
				continue
			}
		}
		w.summed, due = time.Time{}, append(due, shard)
	}
	return due, nil
}

func (f *fingerprinter) askObjects(batch *pgconn.Batch) {
	batch.ExecPrepared(objectsStatement, [][]byte{[]byte(f.snapshot), f.bounds.array()}, nil, nil)
}

func parseSums(text string) map[group]string {
	sums := map[group]string{}
	for pair := range strings.FieldsSeq(text) {
		id, sum, _ := strings.Cut(pair, ":")
		number, _ := strconv.Atoi(id) // the query has made it from one
		sums[group(number)] = sum
	}
	return sums
}

// confirmFingerprint returns the last one, but for the groups that differ in the snapshot
// that is being read, which then match no other. An object that was made in between and
// is dropped again would otherwise stay in the catalog, and could shadow a real one.
func confirmFingerprint(ctx context.Context, conn *pgconn.PgConn) (fingerprint, error) {
	f, err := fingerprinterOf(ctx, conn)
	if err != nil {
		return fingerprint{}, err
	}
	var batch pgconn.Batch
	f.askObjects(&batch)
	rows, err := f.run(ctx, &batch)
	if err != nil || rows[0][1] == nil {
		return f.last, err
	}
	read, confirmed := parseSums(rows[0].text(1)), maps.Clone(f.last.objects)
	for g := functionBodies; int(g) < f.bounds.shards(); g++ {
		if read[g] != confirmed[g] {
			confirmed[g] = "unsure"
		}
	}
	return fingerprint{confirmed, f.last.parts}, nil
}

// watch makes the shards' watches name all their relations. One that comes later changes the objects' sums.
func (f *fingerprinter) watch(ctx context.Context, shards []group) error {
	var batch pgconn.Batch
	for _, shard := range shards {
		batch.ExecPrepared(relationsStatement, f.bounds.params(shard), nil, nil)
	}
	rows, err := f.run(ctx, &batch)
	if err != nil {
		return err
	}
	pipeline, stale := f.conn.StartPipeline(ctx), false
	for i, shard := range shards {
		if w, relations := &f.watches[shard], rows[i].text(0); !w.prepared || relations != w.relations {
			w.prepared, w.relations, stale = false, relations, true
			pipeline.SendDeallocate(watchStatement(shard))
			pipeline.SendPrepare(watchStatement(shard), watchQuery(relations), nil)
		}
	}
	if stale {
		err = pipeline.Sync()
	}
	if err = errors.Join(err, pipeline.Close()); err != nil {
		return err
	}
	for _, shard := range shards {
		f.watches[shard].prepared = true
	}
	return nil
}

// run returns the one row of each statement.
func (f *fingerprinter) run(ctx context.Context, batch *pgconn.Batch) ([]row, error) {
	results, err := f.conn.ExecBatch(ctx, batch).ReadAll()
	if err != nil {
		return nil, err
	}
	rows := make([]row, len(results))
	for i, result := range results {
		rows[i] = result.Rows[0]
	}
	return rows, nil
}
