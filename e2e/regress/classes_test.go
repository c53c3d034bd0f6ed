//go:build regress

package regress_test

import (
	"regexp"
	"slices"
	"strings"
)

// unexplained fails the test. docs/postgres-compatibility.md explains the other classes.
const unexplained = "unexplained"

// A pair is one statement's two replies.
type pair struct {
	file, text      string
	direct, guarded reply
}

func (p pair) refused() bool { return p.guarded.fromGateway() && p.guarded.failure.Code == "42501" }

func (p pair) class() string {
	switch {
	case p.direct.String() == p.guarded.String():
		return "identical"
	case p.direct.status != p.guarded.status:
		return unexplained
	case p.refused():
		return p.refusalClass()
	case p.guarded.fromGateway():
		return p.errorClass()
	case volatile.MatchString(p.text) && slices.Equal(p.direct.shape(), p.guarded.shape()):
		return "clocks and counters"
	case readsCatalog.MatchString(p.text) && !ordered.MatchString(p.text) && slices.Equal(p.direct.sorted(), p.guarded.sorted()):
		return "catalog rows in another order"
	}
	return unexplained
}

func (p pair) refusalClass() string {
	if strings.HasSuffix(p.guarded.failure.Message, "because it changes how SQL text is read") {
		return "refused: changes how SQL text is read"
	}
	return unexplained
}

// errorClass is for text that the gateway's parser stops.
func (p pair) errorClass() string {
	direct, guarded := p.direct.failure, p.guarded.failure
	switch {
	case direct == nil || direct.Message != guarded.Message:
		return unexplained
	case direct.Code == guarded.Code && direct.Position == guarded.Position:
		return "parser error: same message, SQLSTATE and position"
	case guarded.Code == "42601":
		return "parser error: same message, as SQLSTATE 42601"
	}
	return unexplained
}

var (
	volatile     = regexp.MustCompile(`(?i)\b(pg_stat_\w+|explain_memoize)\b`)
	readsCatalog = regexp.MustCompile(`(?i)\bfrom\s+pg_`)
	ordered      = regexp.MustCompile(`(?i)\border\s+by\b`)
)

func (r reply) sorted() []string { return slices.Sorted(strings.Lines(r.String())) }

// shape is the reply with the values of its rows left out.
func (r reply) shape() []string {
	lines := strings.Split(r.String(), "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "row ") {
			lines[i] = "row"
		}
	}
	return lines
}
