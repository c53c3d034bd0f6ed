package pgcatalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const statementName = "wirelatch_fingerprint"

// fingerprinted are the tables that Load reads, each with the column that tells
// users' rows from the fixed ones, if that saves time.
var fingerprinted = [][2]string{
	{"pg_class", "oid"}, {"pg_attribute", "attrelid"}, {"pg_proc", "oid"}, {"pg_operator", "oid"},
	{"pg_type", "oid"}, {"pg_cast", "oid"}, {"pg_constraint", "oid"}, {"pg_rewrite", "oid"},
	{"pg_attrdef"}, {"pg_inherits"}, {"pg_trigger"}, {"pg_policy"}, {"pg_statistic_ext"},
	{"pg_sequence"}, {"pg_extension"}, {"pg_language"}, {"pg_namespace"},
}

// fingerprintQuery sums a hash of the transaction that wrote each row, which
// VACUUM and ANALYZE leave alone. While the snapshot is the one in $1, nothing
// at all has been committed and the sums are skipped; but a standby's snapshot
// does not list what is in progress. Every name is qualified, so that the search
// path does not matter.
func fingerprintQuery() string {
	const (
		hash    = `pg_catalog.sum(pg_catalog.hashtext(xmin::pg_catalog.text))`
		atLeast = ` operator(pg_catalog.>=) 16384::pg_catalog.oid`
		equals  = ` operator(pg_catalog.=) `
	)
	sums := []string{
		`(select pg_catalog.count(*) from pg_catalog.pg_subscription)`,
		`(select pg_catalog.sum(pg_catalog.hashtext(pg_catalog.concat(oid, current_user, pg_catalog.has_schema_privilege(oid, 'usage'),
			pg_catalog.pg_get_userbyid(nspowner), pg_catalog.has_schema_privilege(nspowner, oid, 'usage')))) from pg_catalog.pg_namespace)`,
		// Joining or leaving an extension changes no other table.
		`(select ` + hash + ` from pg_catalog.pg_depend where objid` + atLeast + ` and classid` + equals +
			`'pg_catalog.pg_proc'::pg_catalog.regclass::pg_catalog.oid)`,
	}
	for _, table := range fingerprinted {
		sum := `(select ` + hash + ` from pg_catalog.` + table[0]
		if table[1] != "" {
			sum += ` where ` + table[1] + atLeast
		}
		sums = append(sums, sum+`)`)
	}
	return `select snapshot, case when snapshot` + equals + `$1::pg_catalog.text and not pg_catalog.pg_is_in_recovery() then null
		else pg_catalog.concat(` + strings.Join(sums, `, '/', `) + `) end
		from (select pg_catalog.pg_current_snapshot()::pg_catalog.text) as now (snapshot)`
}

// lastSeen is what a connection remembers between calls.
type lastSeen struct{ snapshot, fingerprint string }

// Fingerprint returns text that changes whenever anything that [Load] reads
// changes, but not when rows are written, vacuumed or analyzed. Take it before
// Load. It prepares a statement on the connection, which must be outside a
// transaction; later calls are one round trip.
func Fingerprint(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	last, prepared := conn.CustomData()[statementName].(*lastSeen)
	if !prepared {
		if _, err := conn.Prepare(ctx, statementName, fingerprintQuery(), nil); err != nil {
			return "", fmt.Errorf("checking the catalog for changes: %w", err)
		}
		last = &lastSeen{}
		conn.CustomData()[statementName] = last
	}
	result := conn.ExecPrepared(ctx, statementName, [][]byte{[]byte(last.snapshot)}, nil, nil).Read()
	if result.Err != nil {
		return "", fmt.Errorf("checking the catalog for changes: %w", result.Err)
	}
	if values := result.Rows[0]; values[1] != nil {
		last.snapshot, last.fingerprint = string(values[0]), string(values[1])
	}
	return last.fingerprint, nil
}
