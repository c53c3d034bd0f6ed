package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

// changedTables is how many rows the session has changed in each table, the two
// of large objects included. The server counts every row, however it was reached.
// Everything is qualified, since the search path is the agent's. A transaction's
// snapshot may hide a newer table, but its lock still shows.
const changedTables = changedAmong + everyTable + andHidden

const everyTable = `SELECT oid FROM pg_catalog.pg_class WHERE oid OPERATOR(pg_catalog.>) '16383' AND relkind OPERATOR(pg_catalog.=) 'r'`

// someTables are those in $1 and those that the session has locked, or for NULL all.
// The subqueries keep the server from planning for each value.
const someTables = everyTable + ` AND (SELECT $1::pg_catalog.oid[]) IS NULL
	UNION ALL ` + everyTable + ` AND (SELECT $1) IS NOT NULL AND oid OPERATOR(pg_catalog.=) ANY (pg_catalog.array_cat((SELECT $1),
		ARRAY(SELECT relation FROM pg_catalog.pg_locks WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid())))`

const changedAmong = `(
	SELECT id, pg_catalog.pg_stat_get_xact_tuples_inserted(id) OPERATOR(pg_catalog.+) pg_catalog.pg_stat_get_xact_tuples_updated(id)
		OPERATOR(pg_catalog.+) pg_catalog.pg_stat_get_xact_tuples_deleted(id) AS changed
	FROM (`

const andHidden = `
		UNION ALL
		SELECT relation FROM pg_catalog.pg_locks
		WHERE pg_catalog.current_setting('transaction_isolation') OPERATOR(pg_catalog.<>) 'read committed'
			AND pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND relation OPERATOR(pg_catalog.>) '16383'
			AND (pg_catalog.pg_identify_object('1259', relation, 0)).type OPERATOR(pg_catalog.=) 'table'
		UNION ALL
		VALUES ('2613'::pg_catalog.oid), ('2995')
	) AS tables (id)
) AS counters WHERE changed OPERATOR(pg_catalog.>) 0`

// redefinitions counts rows of pg_class, since TRUNCATE and DROP count no others.
const redefinitions = `pg_catalog.pg_stat_get_xact_tuples_updated('1259') OPERATOR(pg_catalog.+) pg_catalog.pg_stat_get_xact_tuples_deleted('1259')`

// ownDeferrable picks, from pg_trigger, the deferrable ones that are not part of a key.
const ownDeferrable = `tgdeferrable AND tgfoid OPERATOR(pg_catalog.>) '16383'`

// countersQuery takes a reading, with which tables have a deferrable trigger.
const countersQuery = `SELECT pg_catalog.current_setting('track_counts'), pg_catalog.array_agg(ARRAY[id::pg_catalog.int8, changed, (
	SELECT pg_catalog.count(*) FROM pg_catalog.pg_trigger WHERE tgrelid OPERATOR(pg_catalog.=) id AND ` + ownDeferrable + `)]),
	` + redefinitions + ` FROM ` + changedAmong + someTables + andHidden

// fireDeferred runs the triggers that could change rows at the commit. It leaves
// keys deferred, unless some trigger cannot be named.
const fireDeferred = `BEGIN EXECUTE pg_catalog.concat('SET CONSTRAINTS ', (
	SELECT CASE WHEN pg_catalog.bool_and(pg_catalog.has_schema_privilege(connamespace, 'USAGE'))
		THEN pg_catalog.string_agg(pg_catalog.format('%s.%I', connamespace::pg_catalog.regnamespace, conname), ',') ELSE 'ALL' END
	FROM pg_catalog.pg_trigger JOIN pg_catalog.pg_constraint AS c ON c.oid OPERATOR(pg_catalog.=) tgconstraint
	WHERE ` + ownDeferrable + ` AND NOT pg_catalog.pg_is_other_temp_schema(connamespace)), ' IMMEDIATE');
END`

// counters are one reading, by table. They include earlier transactions whose
// statistics the server has not yet sent on, so only a difference means anything.
type counters struct {
	tables        map[int64]counter
	redefinitions string
}

type counter struct {
	changed int64
	defers  bool
}

var errNoCounters = errors.New("the server's counters cannot be read")

func parseCounters(body []byte) (*counters, error) {
	var row pgproto3.DataRow
	if row.Decode(body) != nil || len(row.Values) != 3 {
		return nil, errNoCounters
	}
	if string(row.Values[0]) != "on" {
		return nil, errors.New("the server has track_counts off")
	}
	var numbers []int64
	for field := range bytes.FieldsFuncSeq(row.Values[1], func(r rune) bool { return r == '{' || r == '}' || r == ',' }) {
		number, err := strconv.ParseInt(string(field), 10, 64)
		if err != nil {
			return nil, errNoCounters
		}
		numbers = append(numbers, number)
	}
	read := &counters{map[int64]counter{}, string(row.Values[2])}
	for ; len(numbers) >= 3; numbers = numbers[3:] {
		read.tables[numbers[0]] = counter{numbers[1], numbers[2] > 0}
	}
	return read, nil
}

// A difference is what has changed between two readings.
type difference struct {
	changed  int64
	unnamed  int64 // of those, in tables that the statement does not name
	deferred bool  // a trigger may have put more off
}

// since takes no rows off for a table whose count falls, as it does when it is emptied or dropped.
func (now *counters) since(before *counters, named []uint32) (d difference) {
	for table, c := range now.tables {
		more := max(c.changed-before.tables[table].changed, 0)
		d.changed, d.deferred = d.changed+more, d.deferred || (c.defers && more > 0)
		if !slices.ContainsFunc(named, func(oid uint32) bool { return int64(oid) == table }) {
			d.unnamed += more
		}
	}
	return d
}

// countersName stays prepared in the agent's session. The ledger follows it like
// any other name, and so knows when the agent has dropped or replaced it.
var countersName = ownName + "_rows"

// prepareCounters makes sure of what countersName will mean to the next message.
func (s *session) prepareCounters() error {
	l := &s.ledger
	l.mu.Lock()
	sure := s.limits.counters != nil && l.renames.named == 0 && l.statements.byName[countersName] == s.limits.counters
	l.mu.Unlock()
	if sure {
		return nil
	}
	script, err := s.share.parser.Parse(countersQuery)
	if err != nil {
		return err
	}
	s.limits.counters = newStatement(sql.Prepared{Script: script, Text: countersQuery})
	if s.names.parsedName == countersName {
		s.names.parsed = nil
	}
	return errors.Join(
		s.send(debt{kind: kindClose, hidden: true, names: true, name: countersName}, &pgproto3.Close{ObjectType: 'S', Name: countersName}),
		s.send(debt{kind: kindParse, hidden: true, names: true, name: countersName, statement: s.limits.counters}, &pgproto3.Parse{Name: countersName, Query: countersQuery}),
	)
}

func (s *session) readCounters(c *check, narrowing []byte) error {
	return s.runOwn(c, &pgproto3.Bind{DestinationPortal: ownName, PreparedStatement: countersName, Parameters: [][]byte{narrowing}})
}

// manyRelations is where reading the server's locks becomes quicker than reading every table's counters.
const manyRelations = 500

// narrowing is the parameter of [someTables]. A table whose rows have changed stays
// locked, so the locks do for the reading after a statement, unless it calls code that
// may let one go, as a trigger in C may. The reading before needs each table that has a count already, which
// is known while all the session's writes are counted. One left out would count in full.
func (s *session) narrowing(c *check, before bool) []byte {
	switch known := s.database.current.Load().catalog; {
	case known.Relations() < manyRelations, known.HasCompiledTriggers(), c.action.plan.CallsUserCode():
		return nil
	case before:
		return s.limits.changed
	}
	return []byte("{}")
}

// noteChanged keeps the tables that have a count, once a check is over.
func (s *session) noteChanged(c *check) {
	if !c.counts {
		return
	}
	// Behind a pooler the server's counters are shared with other clients.
	if s.limits.changed = nil; !c.passed || s.database.pooled.Load() || s.narrowing(c, false) == nil {
		return
	}
	tables := maps.Clone(c.before.tables)
	maps.Copy(tables, c.after.tables)
	oids := make([]string, 0, len(tables))
	for oid := range tables {
		oids = append(oids, strconv.FormatInt(oid, 10))
	}
	s.limits.changed = []byte("{" + strings.Join(oids, ",") + "}")
}

const (
	allChanges = `(SELECT pg_catalog.concat(pg_catalog.sum(changed), ' ', ` + redefinitions + `) FROM ` + changedTables + `)`

	noteChanges  = `BEGIN PERFORM pg_catalog.set_config('wirelatch.rows', ` + allChanges + `, true); END`
	checkChanges = `BEGIN IF pg_catalog.current_setting('wirelatch.rows') OPERATOR(pg_catalog.<>) ` + allChanges + ` THEN
	RAISE insufficient_privilege USING HINT = 'Nothing was changed. A function that writes has to be declared VOLATILE.',
		MESSAGE = 'wirelatch must count the rows that this changes, and cannot: a function changed some while it was planned';
END IF; END`
)

// bindUnchanged fails the batch if the Bind itself changes rows. The planner runs
// stable functions, which can call one that writes, and a Sync could commit that
// with no Execute. The server makes the check, so nothing waits for it.
func (s *session) bindUnchanged(d debt, length int) error {
	return errors.Join(s.sendOwn([]string{"DO " + quote(noteChanges)}), s.forward(d, length), s.sendOwn([]string{"DO " + quote(checkChanges)}))
}

// wholeTables locks tables as TRUNCATE is about to, so that no row can slip in,
// and counts their rows up to a limit. LOCK alone needs a BEGIN; in a block it does not.
const wholeTables = `DECLARE t pg_catalog.regclass; n pg_catalog.int8; total pg_catalog.int8 := 0;
BEGIN
	FOR t IN SELECT oid FROM pg_catalog.pg_class WHERE relkind OPERATOR(pg_catalog.=) 'r' AND oid OPERATOR(pg_catalog.=) ANY (%s) LOOP
		EXECUTE pg_catalog.concat('LOCK ONLY ', t);
		IF pg_catalog.row_security_active(t::pg_catalog.oid) OR pg_catalog.current_setting('transaction_isolation') OPERATOR(pg_catalog.<>) 'read committed' THEN
			RAISE insufficient_privilege USING HINT = 'Use DELETE instead.', MESSAGE = pg_catalog.concat(
				'wirelatch must count the rows of ', t, ', and cannot: row security or the isolation level may hide some');
		END IF;
		EXECUTE pg_catalog.concat('SELECT pg_catalog.count(*) FROM (SELECT FROM ONLY ', t, ' LIMIT %s) AS some_rows') INTO n;
		total := total OPERATOR(pg_catalog.+) n;
	END LOOP;
	PERFORM pg_catalog.set_config('wirelatch.rows', total::pg_catalog.text, true);
END`

// countWhole counts the rows of the tables that a statement empties or drops.
func (s *session) countWhole(c *check) error {
	limit := "ALL"
	if most := c.mostRows(); most != 0 {
		limit = strconv.FormatInt(most+1, 10)
	}
	block := "DO " + quote(fmt.Sprintf(wholeTables, tableOIDs(c.part.Whole), limit))
	return errors.Join(s.sendOwn([]string{s.charset.encode(block)}),
		s.sendOwnQuery(c, pgproto3.Parse{Query: "SELECT pg_catalog.current_setting('wirelatch.rows')"}, pgproto3.Bind{DestinationPortal: ownName}))
}

// tableOIDs is an array with the OID of each named table, or NULL.
func tableOIDs(names []string) string {
	lookups := make([]string, len(names))
	for i, name := range names {
		lookups[i] = "pg_catalog.to_regclass(" + quote(name) + ")"
	}
	return "ARRAY[" + strings.Join(lookups, ", ") + "]::pg_catalog.oid[]"
}
