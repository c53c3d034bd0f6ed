package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	maxPreviewed = 8 // writes in one message

	// An approval allows a tenth more rows than were counted, or as many again as
	// were estimated, and in either case at least minMargin more.
	minMargin = 5
)

// A forecast is what a message's writes are expected to change.
type forecast struct {
	rows, cascaded int64
	estimated      bool
	lines          []string
	unknown        error // why some were not counted
}

// preview implements [gateway.Previewer], inside the agent's own session: only
// there do names, settings and uncommitted rows mean what they will to the write.
func (s *session) preview(_ context.Context, _ *gateway.Permit, limits policy.RowLimits) (*gateway.Preview, error) {
	p := &s.pending
	uncountable := s.uncountable()
	if uncountable != nil && limits.MaxRows != 0 {
		p.problem = uncountable
		return nil, uncountable // ask nobody about what would then be refused
	}
	if p.statement == nil {
		return nil, nil
	}
	script := p.statement.Script
	if tables, lock := script.Redefines(p.plan, p.catalog); tables != nil {
		return s.previewDefinition(tables, lock), nil
	}
	parts := script.Parts(p.statement.Text, p.plan)
	alone := len(parts) == 1
	writes := slices.DeleteFunc(parts, func(part sql.Part) bool { return !part.Changes })
	if len(writes) == 0 {
		return nil, nil
	}
	f, tried := s.forecast(writes, alone, limits.AboveRows != 0), s.share.tries.rows(p.identity)
	preview := f.preview(tried)
	preview.Small = uncountable == nil && script.OnlyChangesRows(p.plan, p.catalog)
	if p.small = preview.Small && alone; uncountable != nil {
		preview.MaxRows = 0
	}
	if preview.MaxRows != 0 && tried <= f.rows && (limits.AboveRows == 0 || !preview.Small || preview.Rows > limits.AboveRows) {
		preview.TriggerRows = preview.MaxRows * s.triggers()
	}
	switch {
	case limits.MaxRows != 0 && len(writes) == 1 && preview.Rows > limits.MaxRows:
		f.lines = append(f.lines, fmt.Sprintf("That is over max_rows = %d, past which it is rolled back even if approved.", limits.MaxRows))
	case preview.MaxRows != 0 && len(writes) == 1:
		f.lines = append(f.lines, "It is rolled back if it changes more than "+rowCount(policy.Least(preview.MaxRows, limits.MaxRows))+".")
	case preview.MaxRows != 0:
		f.lines = append(f.lines, "A statement is rolled back if it takes the total past "+rowCount(preview.MaxRows)+".")
	case limits.MaxRows != 0:
		f.lines = append(f.lines, "A statement is rolled back if it changes more than "+rowCount(limits.MaxRows)+".")
	default:
		f.lines = append(f.lines, "Nothing limits how many rows it changes.")
	}
	if preview.TriggerRows != 0 {
		f.lines = append(f.lines, "Its triggers may also change up to "+rowCount(preview.TriggerRows)+" in other tables.")
	}
	preview.Text = strings.Join(f.lines, "\n")
	return preview, nil
}

const triggersQuery = `SELECT LEAST(pg_catalog.count(*), 8) FROM pg_catalog.pg_trigger
	WHERE tgrelid OPERATOR(pg_catalog.=) ANY ('{%s}') AND NOT tgisinternal AND tgenabled OPERATOR(pg_catalog.<>) 'D'
	GROUP BY tgrelid ORDER BY 1 DESC LIMIT 1`

// triggers is the most that any table has which the pending message changes.
func (s *session) triggers() (most int64) {
	var oids []string
	for _, oid := range s.pending.plan.Written(s.pending.catalog) {
		oids = append(oids, strconv.FormatUint(uint64(oid), 10))
	}
	if row, err := s.look(fmt.Sprintf(triggersQuery, strings.Join(oids, ",")), nil); err == nil && len(row) == 1 {
		most, _ = strconv.ParseInt(string(row[0]), 10, 64) // the server's own count
	}
	return most
}

// preview sums the forecast up, unless an earlier try changed more.
func (f *forecast) preview(tried int64) *gateway.Preview {
	p := &gateway.Preview{Rows: max(f.rows, tried)}
	p.MaxRows = p.Rows + max(p.Rows/10, minMargin)
	switch {
	case tried > f.rows || (tried > 0 && f.unknown != nil):
		p.Summary = "Changed " + rowCount(tried) + " in an earlier try, which was rolled back"
	case f.unknown != nil:
		p.Summary, p.MaxRows = "Rows not counted: "+f.unknown.Error(), 0
	case f.estimated:
		p.Summary, p.MaxRows = "About "+rowCount(f.rows)+": the planner's estimate, not a count", p.Rows+max(p.Rows, minMargin)
	case f.cascaded > 0:
		p.Summary = fmt.Sprintf("Changes %s, %d of them by cascade", rowCount(f.rows), f.cascaded)
	default:
		p.Summary = "Changes " + rowCount(f.rows)
	}
	return p
}

// forecast makes no guess at what cannot be counted if a first try may tell.
func (s *session) forecast(writes []sql.Part, alone, mayTry bool) (f forecast) {
	p := &s.pending
	switch {
	case len(writes) > maxPreviewed:
		f.unknown = fmt.Errorf("it has more than %d writes", maxPreviewed)
	case !alone && p.plan.After != s.scope.current:
		f.unknown = errors.New("it also changes settings or definitions")
	}
	mayRead := s.readsFreely()
	for i := 0; i < len(writes) && f.unknown == nil; i++ {
		context := sql.Context{Catalog: p.catalog, Scope: s.scope.current, Param: s.lookUpParam}
		count, err := writes[i].Count(p.statement.Text, context, p.statement.paramTypes())
		switch f.unknown = err; {
		case err != nil && !mayTry && writes[i].Explainable(p.plan, context):
			f.unknown = s.addPlanned(&f, p.statement.Text[writes[i].Start:writes[i].Stop])
		case err != nil:
		case !mayRead || f.estimated || s.addCount(&f, count) != nil: // after one count fails, the others do not each wait out the timeout
			f.unknown = s.addEstimate(&f, count)
		}
	}
	return f
}

// readsFreely reports whether the action's reads need no approval. If they do, a
// count must not run them: how long it takes could tell the agent what they hold.
func (s *session) readsFreely() bool {
	reads := s.request
	reads.Action.Effects = slices.DeleteFunc(slices.Clone(reads.Action.Effects), func(e policy.Effect) bool { return e.Verb != "select" })
	return s.gate.Verdict(&reads) == policy.Allow
}

func (s *session) addCount(f *forecast, count *sql.Count) error {
	row, err := s.look(count.Query, count.Uses)
	if err != nil || len(row) != len(count.Changes) {
		return errors.Join(err, errNoCounters)
	}
	for i, change := range count.Changes {
		rows, _ := strconv.ParseInt(string(row[i]), 10, 64) // the server's own count
		line := fmt.Sprintf("%s %s: %s", change.Verb, change.Table, rowCount(rows))
		if i > 0 {
			line, f.cascaded = line+", by cascade", f.cascaded+rows
		}
		if f.rows += rows; i == 0 || rows > 0 {
			f.lines = append(f.lines, line)
		}
	}
	if count.Partial {
		f.lines = append(f.lines, "Its cascades may reach further.")
	}
	return nil
}

// sizesQuery describes tables, each with its partitions. reltuples is -1 until a table is analyzed.
const sizesQuery = `SELECT pg_catalog.string_agg(line, E'\n') FROM (
	SELECT pg_catalog.concat((pg_catalog.pg_identify_object('1259', id, 0)).identity, ': ',
		pg_catalog.pg_size_pretty(pg_catalog.sum(pg_catalog.pg_total_relation_size(c.oid::pg_catalog.regclass))),
		CASE WHEN pg_catalog.max(reltuples) OPERATOR(pg_catalog.>) 0::pg_catalog.float4 THEN pg_catalog.concat(', about ',
			pg_catalog.sum(GREATEST(reltuples, 0)::pg_catalog.int8), ' rows') END) AS line
	FROM pg_catalog.unnest(%s) AS id,
		LATERAL (SELECT id UNION SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_tree(id::pg_catalog.regclass)) AS family (member)
		JOIN pg_catalog.pg_class AS c ON c.oid OPERATOR(pg_catalog.=) member AND relkind OPERATOR(pg_catalog.<>) 'p'
	GROUP BY id ORDER BY 1) AS sizes`

func (s *session) previewDefinition(tables []string, lock sql.Lock) *gateway.Preview {
	preview := &gateway.Preview{}
	if preview.Summary = "Changes a table's definition"; lock != 0 {
		preview.Summary = fmt.Sprintf("Takes the lock %s, which blocks %s", lock, lock.Blocks())
	}
	if row, err := s.look(fmt.Sprintf(sizesQuery, tableOIDs(tables)), nil); err != nil {
		preview.Text = "Size not known: " + err.Error()
	} else if len(row) == 1 {
		preview.Text, _ = s.charset.decode(row[0])
	}
	return preview
}
