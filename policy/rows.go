package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// RowUse says what a verb does with rows, and so which limits apply to it.
type RowUse uint8

const (
	ReturnsRows   RowUse = 1 << iota // max_result_rows applies
	MayChangeRows                    // max_rows applies
	OnlyRows                         // the count says all that it does, so above_rows applies

	ChangesRows = MayChangeRows | OnlyRows
)

// RowLimits are a rule's bounds on one statement. Zero is no bound.
type RowLimits struct {
	MaxRows       int64 `json:"max_rows,omitempty"`
	AboveRows     int64 `json:"above_rows,omitempty"` // a hold lets this many change unasked
	MaxResultRows int64 `json:"max_result_rows,omitempty"`
}

// String spells the limits as a rule does.
func (l RowLimits) String() string {
	var set []string
	for _, limit := range l.named() {
		if limit.rows != 0 {
			set = append(set, fmt.Sprintf("%s = %d", limit.name, limit.rows))
		}
	}
	return strings.Join(set, ", ")
}

type namedLimit struct {
	name  string
	rows  int64
	needs RowUse
	verbs string
}

func (l RowLimits) named() []namedLimit {
	return []namedLimit{
		{"max_rows", l.MaxRows, MayChangeRows, "insert, update, delete, truncate or call"},
		{"above_rows", l.AboveRows, OnlyRows, "insert, update or delete"},
		{"max_result_rows", l.MaxResultRows, ReturnsRows, "select or call"},
	}
}

// on returns the limits that apply to a verb.
func (l RowLimits) on(verb *VerbSpec) RowLimits {
	if verb.Rows&MayChangeRows == 0 {
		l.MaxRows = 0
	}
	if verb.Rows&OnlyRows == 0 {
		l.AboveRows = 0
	}
	if verb.Rows&ReturnsRows == 0 {
		l.MaxResultRows = 0
	}
	return l
}

// checkRowLimits objects to a limit that could never apply.
func checkRowLimits(rule *Rule, selectors []selector) hcl.Diagnostics {
	for _, limit := range rule.named() {
		if limit.rows != 0 && len(selectors) > 0 && !slices.ContainsFunc(selectors, func(s selector) bool { return s.verb.Rows&limit.needs != 0 }) {
			return hcl.Diagnostics{ErrorAt(rule.At, "%s has no use for %s, which needs a postgres endpoint and the verb %s", rule, limit.name, limit.verbs)}
		}
	}
	if rule.MaxRows != 0 && rule.AboveRows >= rule.MaxRows {
		return hcl.Diagnostics{ErrorAt(rule.At, "%s would never ask anyone; make above_rows less than max_rows, or use an allow", rule)}
	}
	return nil
}

// Limits name the rules with the smallest row limits among all that matched an
// action, whether or not a grant stands in for them. Nil is no limit.
type Limits struct {
	Changed  *Rule // by its MaxRows
	Returned *Rule // by its MaxResultRows

	// above is the least AboveRows of the holds, and asks is set if one has none.
	above int64
	asks  bool
}

// Rows returns the limits as numbers. AboveRows is zero unless every hold has one.
func (l Limits) Rows() (rows RowLimits) {
	if l.Changed != nil {
		rows.MaxRows = l.Changed.MaxRows
	}
	if l.Returned != nil {
		rows.MaxResultRows = l.Returned.MaxResultRows
	}
	if !l.asks {
		rows.AboveRows = l.above
	}
	return rows
}

// include takes in an entry that matched, and that may hold the effect.
func (l *Limits) include(e *entry, holds bool) {
	if e.limits.MaxRows != 0 {
		l.tighten(Limits{Changed: e.rule})
	}
	if e.limits.MaxResultRows != 0 {
		l.tighten(Limits{Returned: e.rule})
	}
	if holds {
		l.tighten(Limits{above: e.limits.AboveRows, asks: e.limits.AboveRows == 0})
	}
}

func (l *Limits) tighten(other Limits) {
	if other.Changed != nil && (l.Changed == nil || other.Changed.MaxRows < l.Changed.MaxRows) {
		l.Changed = other.Changed
	}
	if other.Returned != nil && (l.Returned == nil || other.Returned.MaxResultRows < l.Returned.MaxResultRows) {
		l.Returned = other.Returned
	}
	l.above, l.asks = Least(l.above, other.above), l.asks || other.asks
}

// Least returns the smaller of two limits, where zero is none.
func Least(a, b int64) int64 {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}
