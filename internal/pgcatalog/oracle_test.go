package pgcatalog_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/regresssql"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// An oracle follows a session as the gateway does, and before running each
// statement tries it out, to see whether the server agrees with its effects.
type oracle struct {
	t             *testing.T
	session, side *pgconn.PgConn
	parser        *sql.Parser
	context       sql.Context
	mirror        *pgcatalog.Mirror
	prepared      map[string]*sql.Prepared
	*tally

	// What the open transaction was judged to do so far.
	wrote, ranCode bool
}

type tally struct {
	statements, unparsed int
	readOnly             int // judged so, and tried in a read-only transaction
	queries, tables      int // whose locks were compared, and the tables that they locked
	userCode             int // locked more, but ran a function, trigger or policy
	described            int // locked more, but only to read a definition
	carriedOn            int // went on with a write that was judged earlier
	faults               []string
}

func newOracle(t *testing.T, url string, counts *tally) *oracle {
	o := &oracle{
		t: t, session: pgtest.Connect(t, url), side: pgtest.Connect(t, url), mirror: pgcatalog.NewMirror(16),
		parser: sql.NewParser(), prepared: map[string]*sql.Prepared{}, tally: counts,
	}
	o.context.Prepared = func(name string) *sql.Prepared { return o.prepared[name] }
	return o
}

func (o *oracle) rows(query string) ([][][]byte, error) {
	results, err := o.session.Exec(o.t.Context(), query).ReadAll()
	if err != nil || len(results) == 0 {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// settle reads the settings and the catalog, between transactions.
func (o *oracle) settle() {
	rows, err := o.rows(`select pg_catalog.current_setting('search_path'), current_user,
		pg_catalog.pg_my_temp_schema()::pg_catalog.regnamespace`)
	if err != nil {
		o.t.Fatal(err)
	}
	o.context.Scope = sql.NewScope(sql.Settings{
		SearchPath: string(rows[0][0]), User: string(rows[0][1]), TempSchema: strings.Trim(string(rows[0][2]), "-"),
	})
	if o.context.Catalog, err = o.mirror.Update(o.t.Context(), o.side, false); err != nil {
		o.t.Fatal(err)
	}
}

var (
	// A trial's rollback would not undo these, or they would end the trial.
	untriable = regexp.MustCompile(`(?i)^(begin|start|commit|end|abort|rollback|savepoint|release|prepare|deallocate|discard|close|` +
		`set\s+(local\s+|session\s+)?transaction|(re)?set\s+transaction_)`)
	query = regexp.MustCompile(`(?i)^(\(|select|with|table|values|insert|update|delete|merge|execute)`)
	// These run a cursor's query, or the deferred checks of a write.
	carriesOn = regexp.MustCompile(`(?i)^(fetch|move|set\s+constraints)`)
	// These share-lock a table to read its definition, and never its rows.
	describes = regexp.MustCompile(`(?i)pg_get_(\w+def|expr)|pg_partition_|satisfies_hash_partition|_to_xmlschema|` +
		`pg_rules|pg_policies|pg_views|information_schema\.views`)
	// Outside a transaction these are not tried, which saves loading the catalog.
	definition = regexp.MustCompile(`(?i)^(create|alter|drop|grant|revoke|comment)`)
)

// run checks a statement and then runs it for real. It returns the server's error.
func (o *oracle) run(where string, s regresssql.Statement) error {
	o.statements++
	idle := o.session.TxStatus() == 'I'
	script, err := o.parser.Parse(s.Text)
	var plan *sql.Plan
	if err != nil {
		o.unparsed++
	} else {
		if idle {
			o.wrote, o.ranCode = false, false
		}
		skipped := idle && definition.MatchString(s.Text) && o.context.Scope != nil
		if idle && !skipped {
			o.settle()
		}
		o.context.InBlock = !idle
		plan = script.Resolve(o.context)
		if !skipped && plan.Problem == nil && o.session.TxStatus() != 'E' && !s.CopyIn && !untriable.MatchString(s.Text) {
			o.try(where, s.Text, plan)
		}
		o.wrote = o.wrote || !onlyReads(plan)
		o.ranCode = o.ranCode || slices.ContainsFunc(plan.Effects, func(e policy.Effect) bool { return e.String() == "admin do" })
	}

	if s.CopyIn {
		_, err = o.session.CopyFrom(o.t.Context(), strings.NewReader(s.Data), s.Text)
	} else {
		err = o.session.Exec(o.t.Context(), s.Text).Close()
	}
	if plan != nil {
		o.context.Scope = plan.After
	}
	if err != nil && o.context.Scope != nil {
		o.context.Scope = o.context.Scope.AfterError()
	} else if plan != nil {
		for _, step := range plan.Steps {
			if step.DeallocateAll {
				clear(o.prepared)
			}
			o.prepared[step.Name] = step.Prepare
		}
	}
	return err
}

// A lock is on a user's table or view, or if it has no name, on a transaction id.
type lock struct {
	schema, name, mode string
	hasCode            bool
}

const locksQuery = `set local search_path = pg_catalog, pg_temp;
select case when n.oid = pg_my_temp_schema() then 'pg_temp' else nspname end, relname, coalesce(transactionid::text, mode),
	relrowsecurity or exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal)
from pg_locks left join pg_class c on c.oid = relation left join pg_namespace n on n.oid = relnamespace
where pid = pg_backend_pid() and (locktype = 'transactionid' or c.oid >= 16384 and relkind in ('r', 'p', 'v', 'm', 'f'))`

// trial runs text and undoes it. It returns the locks that were held at the end.
func (o *oracle) trial(text string) (locks []lock, err error) {
	begin, undo := "begin", "rollback"
	if o.session.TxStatus() == 'T' {
		begin, undo = "savepoint trial", "rollback to trial; release trial"
	}
	if _, err := o.rows(begin); err != nil { // alone, since a syntax error stops a whole message
		o.t.Fatal(err)
	}
	rows, err := o.rows(text + "\n;" + locksQuery)
	for _, row := range rows {
		locks = append(locks, lock{string(row[0]), string(row[1]), string(row[2]), string(row[3]) == "t"})
	}
	if _, err := o.rows(undo); err != nil {
		o.t.Fatalf("%s: %v", text, err)
	}
	return locks, err
}

func onlyReads(plan *sql.Plan) bool {
	return !slices.ContainsFunc(plan.Effects, func(e policy.Effect) bool { return e.Verb != "select" && e.Verb != "listen" })
}

func (o *oracle) try(where, text string, plan *sql.Plan) {
	readOnly := onlyReads(plan)
	if o.wrote && carriesOn.MatchString(text) {
		o.carriedOn++
		return
	}
	if !readOnly && !query.MatchString(text) {
		return
	}
	var held []lock
	if o.session.TxStatus() == 'T' {
		held, _ = o.trial("")
	}
	fault := func(what string) {
		o.faults = append(o.faults, fmt.Sprintf("%s: %s\n%.400s\n%v", where, what, text, plan.Effects))
	}
	prefix := ""
	if readOnly {
		o.readOnly++
		prefix = "set local transaction_read_only = on;"
	}
	locks, err := o.trial(prefix + text)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "25006" && readOnly {
		fault("refused in a read-only transaction")
	}
	locks = slices.DeleteFunc(locks, func(l lock) bool { return slices.Contains(held, l) })
	if readOnly && slices.ContainsFunc(locks, func(l lock) bool { return l.name == "" }) {
		fault("took a transaction id")
	}
	if err != nil || !query.MatchString(text) {
		return
	}
	o.queries++
	var missing []lock
	tables := map[[2]string]bool{}
	for _, l := range locks {
		if l.name == "" {
			continue
		}
		tables[[2]string{l.schema, l.name}] = true
		if !slices.ContainsFunc(plan.Effects, l.explainedBy) {
			missing = append(missing, l)
		}
	}
	o.tables += len(tables)
	switch {
	case missing == nil:
	case describes.MatchString(text) && !slices.ContainsFunc(missing, func(l lock) bool { return l.mode != "AccessShareLock" }):
		o.described++
	case o.ranCode, slices.ContainsFunc(plan.Effects, func(e policy.Effect) bool { return e.Verb == "call" }),
		slices.ContainsFunc(locks, func(l lock) bool { return l.hasCode }):
		o.userCode++
	default:
		fault(fmt.Sprint("no effect for ", missing))
	}
}

// explainedBy wants more than a read to explain the lock that a write takes.
func (l lock) explainedBy(e policy.Effect) bool {
	names := e.Target.Segments
	return len(names) == 2 && (names[0].Any || names[0].Name == l.schema) && (names[1].Any || names[1].Name == l.name) &&
		(l.mode != "RowExclusiveLock" || e.Verb != "select")
}

func (c *tally) report(t *testing.T) {
	t.Logf("%d statements, %d of them not parsed; %d judged read-only; %d queries locked %d tables",
		c.statements, c.unparsed, c.readOnly, c.queries, c.tables)
	t.Logf("apart: %d in user code, %d describing, %d carrying on; %d faults", c.userCode, c.described, c.carriedOn, len(c.faults))
	for _, fault := range c.faults {
		t.Error(fault)
	}
}
