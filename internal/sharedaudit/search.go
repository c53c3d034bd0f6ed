package sharedaudit

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	// pageRows is how many rows one statement looks at.
	pageRows = 500

	// rowCost is what looking at one takes from a search's budget, in bytes.
	rowCost = 256
)

// A Source is the [audit.Source] of all replicas' records, in the order of their times.
type Source struct{ DB *sql.DB }

// A place is a record's key.
type place struct {
	micros int64
	id     string
}

func (p place) String() string { return fmt.Sprint(p.micros, ".", p.id) }

func parsePlace(text string) (place, error) {
	digits, id, _ := strings.Cut(text, ".")
	micros, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !isPlain(id) {
		return place{}, audit.ErrNoRecord
	}
	return place{micros, id}, nil
}

// isPlain reports whether text stands in a line just as it is, with no escapes.
func isPlain(text string) bool { return regexp.MustCompile(`^[\w .:/@=,-]*$`).MatchString(text) }

// A row has no line if that cannot match, or was not asked for.
type row struct {
	place
	verdict, line []byte
}

// Search implements [audit.Source].
func (s Source) Search(ctx context.Context, q audit.Query, each func(audit.Found) error) (result audit.Result, err error) {
	at := place{micros: math.MaxInt64}
	if q.Before != "" {
		if at, err = parsePlace(q.Before); err != nil {
			return result, err
		}
	}
	columnsDecide := strings.TrimSpace(q.Text)+q.Verb+q.Target == ""
	for shown, spent := 0, int64(0); ; {
		onlyCounting := result.Next != "" && columnsDecide
		rows, err := s.page(ctx, q, at, !onlyCounting)
		if err != nil {
			return result, err
		}
		for _, r := range rows {
			before := at
			at, result.Oldest, spent = r.place, time.UnixMicro(r.micros).UTC(), spent+rowCost+int64(len(r.line))
			var record audit.Record
			if !onlyCounting {
				if r.line == nil {
					continue
				} else if record, err = audit.Parse(r.line); err != nil {
					result.Damaged++
					continue
				} else if !q.Matches(record) {
					continue
				}
			}
			for _, verdict := range []policy.Verdict{policy.Allow, policy.Hold, policy.Deny} {
				if q.Count != nil && string(r.verdict) == verdict.String() {
					q.Count(result.Oldest.Unix(), verdict)
				}
			}
			if shown++; q.Limit > 0 && shown > q.Limit {
				result.Next = cmp.Or(result.Next, before.String())
			} else if err := each(audit.Found{Record: record, Place: at.String()}); err != nil {
				return result, err
			}
		}
		switch {
		case len(rows) < pageRows, result.Next != "" && q.Count == nil:
			return result, nil
		case q.Budget > 0 && spent >= q.Budget:
			result.Bounded, result.Next = true, cmp.Or(result.Next, at.String())
			return result, nil
		}
	}
}

// page returns the next rows before a place whose columns fit the query.
func (s Source) page(ctx context.Context, q audit.Query, before place, withLines bool) (page []row, _ error) {
	conditions, args := narrow(q)
	args["micros"], args["id"], args["lines"], args["limit"] = before.micros, before.id, withLines, pageRows
	// Only a line of ASCII with no \u escape is lowered here just as a match lowers it.
	statement, values, err := args.RewriteQuery(ctx, nil, `SELECT micros, id, verdict,
		CASE WHEN @lines AND (lower(line) LIKE ALL (@words::text[]) OR octet_length(line) > length(line) OR strpos(line, chr(92) || 'u') > 0) THEN line END
		FROM audit_records WHERE (micros, id) < (@micros, @id) AND `+conditions+` ORDER BY micros DESC, id DESC LIMIT @limit`, nil)
	if err != nil {
		return nil, err
	}
	// Planned for these very values, so that the partial indexes apply.
	rows, err := s.DB.QueryContext(ctx, statement, append([]any{pgx.QueryExecModeDescribeExec}, values...)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r row
		if err := rows.Scan(&r.micros, &r.id, &r.verdict, &r.line); err != nil {
			return nil, err
		}
		page = append(page, r)
	}
	return page, rows.Err()
}

// narrow says in SQL all of a query but its words, of which it makes a first sieve.
func narrow(q audit.Query) (string, pgx.NamedArgs) {
	words := []string{}
	for _, word := range append(strings.Fields(q.Text), q.Verb, q.Target) {
		if word != "" && isPlain(word) {
			words = append(words, "%"+strings.ToLower(word)+"%")
		}
	}
	var conditions []string
	args := pgx.NamedArgs{"words": words}
	oneOf := func(column string, names ...string) {
		var marks []string
		for i, name := range names {
			mark := fmt.Sprint(column, i)
			marks, args[mark] = append(marks, "@"+mark), []byte(name)
		}
		conditions = append(conditions, column+" IN ("+strings.Join(marks, ", ")+")")
	}
	var kinds []string
	for _, kind := range q.Kinds {
		kinds = append(kinds, string(kind))
	}
	if len(kinds) == 0 {
		kinds = []string{string(audit.KindDecision), string(audit.KindOutcome), string(audit.KindEvent)}
	}
	oneOf("kind", kinds...)
	if len(q.Agents) > 0 {
		oneOf("agent", q.Agents...)
		conditions = append(conditions, "kind = 'decision' AND agent <> ''")
	}
	for column, name := range map[string]string{"subject": string(q.ID), "verdict": q.Verdict, "endpoint": q.Endpoint, "rule_name": q.Rule, "hold": q.HoldID} {
		if name != "" {
			oneOf(column, name)
		}
	}
	if !q.Since.IsZero() {
		conditions, args["since"] = append(conditions, "micros >= @since"), q.Since.UnixMicro()
	}
	if !q.Until.IsZero() {
		conditions, args["until"] = append(conditions, "micros < @until"), q.Until.UnixMicro()
	}
	return strings.Join(conditions, " AND "), args
}

// Get implements [audit.Source].
func (s Source) Get(ctx context.Context, where string) (found audit.Found, outcome *audit.Record, _ error) {
	at, err := parsePlace(where)
	if err != nil {
		return found, nil, err
	}
	var line, outcomeLine []byte
	err = s.DB.QueryRowContext(ctx, `SELECT line, (SELECT line FROM audit_records WHERE subject = convert_to(r.id, 'UTF8') AND kind = 'outcome' LIMIT 1)
		FROM audit_records r WHERE micros = $1 AND id = $2`, at.micros, at.id).Scan(&line, &outcomeLine)
	if errors.Is(err, sql.ErrNoRows) {
		err = audit.ErrNoRecord
	}
	if err != nil {
		return found, nil, err
	}
	found.Place = where
	if found.Record, err = audit.Parse(line); err != nil || outcomeLine == nil {
		return found, nil, err
	}
	record, err := audit.Parse(outcomeLine)
	return found, &record, err
}
