package sql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
	"github.com/wirelatch/wirelatch/policy"
)

// A Count is a query that only reads, and finds how many rows a write would change.
type Count struct {
	// Query returns one row, with a number for each of Changes. The statement's
	// own comes first, and then its cascades.
	Query   string
	Changes []Change

	// Rows returns a row for each that the statement itself would change.
	Rows string

	// Partial says that its cascades may reach further than Changes.
	Partial bool

	params map[int]bool
}

// Uses reports whether the queries use the parameter of that number.
func (c *Count) Uses(param int) bool { return c.params[param] }

// A Change is a verb on a table.
type Change struct {
	Verb  policy.Verb
	Table string
}

var (
	errNoCount   = errors.New("only a plain UPDATE, DELETE or INSERT can be counted beforehand")
	errRunsCode  = errors.New("counting would have to run a function or a write")
	errAmbiguous = errors.New("its table is not known for sure")
)

// Count derives the count for a part of text. The error says why there is none.
func (p *Part) Count(text string, c Context, paramOIDs []uint32) (*Count, error) {
	n := p.tree
	verb, ok := map[string]policy.Verb{"InsertStmt": verbInsert, "UpdateStmt": verbUpdate, "DeleteStmt": verbDelete}[n.Kind()]
	if !ok || n.Get("whereClause").Kind() == "CurrentOfExpr" {
		return nil, errNoCount
	}
	if n.Get("selectStmt").Get("valuesLists") != nil { // a shared tree may lack rows that repeat others
		own, err := parse(text[p.Start:p.Stop])
		if err != nil || len(own.statements) != 1 {
			return nil, errNoCount
		}
		n = own.statements[0].tree
	}
	r := newResolver(c)
	tables := r.find(catalog.Relations, relationName(n.Get("relation")))
	if len(tables) == 0 || slices.ContainsFunc(tables, func(t ref) bool { return t.id != tables[0].id }) {
		return nil, errAmbiguous
	}
	pieces := cutClauses(text[p.Start:p.Stop], string(verb))
	root := &ripple{table: tables[0].id, verb: verb}
	for target := range n.Get("targetList").Each {
		root.sets = append(root.sets, target.Str("name"))
	}
	alias := quoteIdentifier(cmp.Or(n.Get("relation").Get("alias").Str("aliasname"), n.Get("relation").Str("relname")))
	rows := func(columns string) string { return pieces.with + " SELECT " + columns + " FROM " + pieces.source(n) }
	count := r.countCascades(root, alias, rows)
	count.Rows, count.params = rows(""), map[int]bool{}

	// The query is judged like any other, so a wrong cut can give no more than a wrong number.
	script, err := parse(count.Query)
	if err != nil || len(script.statements) != 1 {
		return nil, errNoCount
	}
	for n := range script.statements[0].tree.All {
		if n.Kind() == "ParamRef" {
			count.params[atoi(n.Str("number"))] = true
		}
	}
	paramOIDs = slices.Clone(paramOIDs)
	for i := range paramOIDs {
		if !count.Uses(i + 1) {
			paramOIDs[i] = 0 // it is not bound, so no domain checks it
		}
	}
	c.Unbound, c.Columns = false, nil // only an approver sees the count
	plan := (&Prepared{Script: script, Text: count.Query, ParamOIDs: paramOIDs, Since: c.Catalog}).Resolve(c)
	if plan.Problem != nil || plan.After != c.Scope || slices.ContainsFunc(plan.Effects, func(e policy.Effect) bool { return e.Verb != verbSelect }) {
		return nil, errRunsCode
	}
	return count, nil
}

// Explainable reports whether EXPLAIN takes the part, and would run no function of
// the plan's. Nor may it run a domain's check, on a value that the part assigns.
func (p *Part) Explainable(plan *Plan, c Context) bool {
	r := newResolver(c)
	for _, domain := range r.view.CheckedDomains() {
		r.analyze(nil, func() { r.checkDomains(domain) })
	}
	checks := r.finish()
	return (isQuery(p.tree.Kind()) || p.tree.Kind() == "ExecuteStmt") && !p.Defines && checks.Problem == nil &&
		!slices.ContainsFunc(slices.Concat(plan.Effects, checks.Effects), func(e policy.Effect) bool {
			return e.Verb != verbSelect && e.Verb != verbLock && !changesRows(e)
		})
}

// clauses are pieces of a write's text. Each ends in a new line, for it may end in a comment.
type clauses struct{ with, target, set, from, where, query, rest string }

// source is what follows FROM in a query for the rows that the write changes.
func (c clauses) source(write *syntax.Node) string {
	query := write.Get("selectStmt")
	where := ""
	if c.where != "" {
		where = " WHERE " + c.where
	}
	switch values := query.Get("valuesLists"); {
	case write.Kind() == "InsertStmt" && (query == nil || values != nil):
		return fmt.Sprintf("pg_catalog.generate_series(1, %d)", max(1, values.Len()))
	case write.Kind() == "InsertStmt":
		return "(" + c.query + ") AS source"
	case c.from != "":
		return c.target + " WHERE EXISTS (SELECT FROM " + c.from + where + ")" // a row changes once, however many it joins
	}
	return c.target + where
}

// cutClauses cuts a statement at the keywords that are outside all brackets.
func cutClauses(text, verb string) (c clauses) {
	var (
		lexer          = syntax.Lexer{Text: text}
		open, start    = &c.with, 0
		before         syntax.Token
		depth, inPiece int
	)
	turn := func(next *string, stop, from int) {
		*open = text[start:stop] + "\n"
		open, start, inPiece = next, from, 0
	}
	for token := lexer.Next(); token.Kind != syntax.End; before, token = token, lexer.Next() {
		is := func(word string) bool { return lexer.Is(token, word) }
		ahead := lexer
		after := ahead.Next()
		inPiece++
		switch {
		case depth > 0 || lexer.Is(before, ".") || lexer.Is(before, "as"):
		case open == &c.with && is(verb):
			if verb != string(verbUpdate) {
				token = lexer.Next() // FROM or INTO
			}
			turn(&c.target, before.Stop, token.Stop)
		case open == &c.with:
		case is(";"), is("returning"), open == &c.query && is("on") && lexer.Is(after, "conflict"):
			turn(&c.rest, token.Start, token.Stop)
			return c
		case verb == string(verbInsert):
			if open == &c.target && inPiece > 1 && (startsQuery(&lexer, token) || is("(") && (lexer.Is(after, "(") || startsQuery(&lexer, after))) {
				turn(&c.query, token.Start, token.Start)
			}
		case open == &c.target && inPiece > 1 && is("set"):
			turn(&c.set, token.Start, token.Stop)
		case open == &c.target && is("using"), open == &c.set && is("from") && !lexer.Is(before, "distinct"):
			turn(&c.from, token.Start, token.Stop)
		case is("where"):
			turn(&c.where, token.Start, token.Stop)
		}
		if is("(") {
			depth++
		} else if is(")") {
			depth--
		}
	}
	turn(&c.rest, len(text), len(text))
	return c
}

func startsQuery(lexer *syntax.Lexer, token syntax.Token) bool {
	return slices.ContainsFunc([]string{"select", "with", "table", "values"}, func(word string) bool { return lexer.Is(token, word) })
}

func qualifyAll(alias string, columns []string) string {
	qualified := make([]string, len(columns))
	for i, column := range columns {
		qualified[i] = alias + "." + quoteIdentifier(column)
	}
	return strings.Join(qualified, ", ")
}
