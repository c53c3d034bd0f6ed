package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	// noColumn stands in a column's place in an effect that reaches none that a target names.
	noColumn = "-"

	// maskedPart follows a column whose value the gateway replaces.
	maskedPart = "masked"
)

// ColumnRules say which columns a policy tells apart, and which it hides from
// one agent. They never decide: they make effects fine enough for rules to.
type ColumnRules struct {
	named *policy.Matcher
	masks []*policy.Matcher

	// shifting is set for an agent that can change tables. Another of its sessions
	// can commit such a change after a statement is judged and before the server
	// reads it, so no column is counted on to hide a name or to keep its place.
	shifting bool
}

// NewColumnRules takes the scopes of an endpoint's rules and profiles. It
// returns nil if none names a column.
func NewColumnRules(scopes []policy.Scope) *ColumnRules {
	var named []policy.Located
	for _, scope := range scopes {
		for _, target := range slices.Concat(scope.Targets, scope.Except) {
			if NamesColumn(target.Text) && !slices.Contains(maskExceptions[:], target.Text) {
				named = append(named, target)
			}
		}
	}
	if named == nil {
		return nil
	}
	return &ColumnRules{named: policy.NewMatcher(dotted, named, nil)}
}

// For returns the rules for an agent with these masks, which some rule may let use these verbs.
func (c *ColumnRules) For(masks []policy.Scope, verbs []policy.Verb) *ColumnRules {
	rules := &ColumnRules{named: c.named}
	rules.shifting = slices.ContainsFunc(verbs, func(verb policy.Verb) bool { return verb == verbCreate || verb == verbAlter || verb == verbDrop })
	for _, mask := range masks {
		rules.masks = append(rules.masks, policy.NewMatcher(dotted, mask.Targets, mask.Except))
	}
	return rules
}

// NamesColumn reports whether a target is of the form schema.name.column.
func NamesColumn(target string) bool {
	globs, err := parseDotted(target)
	return err == nil && len(globs) > 3 // the last is the ** that parsing adds
}

var maskExceptions = [...]string{"*.*.*." + maskedPart, "*.*." + noColumn}

// MaskReason is what an agent is told when a mask refuses its statement.
const MaskReason = "the column is masked: select it by its name or with *, and leave it out of filters, ordering, expressions and writes"

// MaskScope returns what a mask denies: every use of its columns in which the value is not replaced.
func MaskScope(scope policy.Scope) policy.Scope {
	scope.Verbs = []policy.Located{{Text: string(verbSelect)}, {Text: string(verbInsert)}, {Text: string(verbUpdate)}}
	for _, text := range maskExceptions {
		scope.Except = append(slices.Clip(scope.Except), policy.Located{Text: text, At: scope.Targets[0].At})
	}
	return scope
}

// columnTarget is a column of a relation, or for "" all of them.
func (r *resolver) columnTarget(name catalog.Name, column string) policy.Target {
	return r.targetOf(effectKey{name: name, column: column}, dotted)
}

// watches reports whether a target names the column, or for "" might name any of the relation's.
func (r *resolver) watches(name catalog.Name, column string) bool {
	rules := r.context.Columns
	return rules != nil && r.spend(1) && rules.named.Touches(r.columnTarget(name, column))
}

func (r *resolver) masksName(name catalog.Name, column string) bool {
	return r.spend(1) && slices.ContainsFunc(r.context.Columns.masks, func(mask *policy.Matcher) bool {
		return mask.Touches(r.columnTarget(name, column))
	})
}

// spared reports whether a target such as *.*.ssn would touch the whole of an
// object that surely has no such column.
func (r *resolver) spared(verb policy.Verb, name catalog.Name) bool {
	if name.Schema == "" || name.Name == "" || !r.watches(name, "") {
		return false
	}
	if verb == verbCall || verb == verbCreate {
		return true
	}
	namings := r.view.Namings(catalog.Relations, name)
	return len(namings) > 0 && !slices.ContainsFunc(namings, func(naming catalog.Naming) bool {
		columns, exact := r.view.Columns(naming.ID)
		kind := r.view.Relation(naming.ID).Kind
		return !exact && !naming.Builtin() && kind != catalog.Index && kind != catalog.Sequence ||
			slices.ContainsFunc(columns, func(column catalog.Column) bool { return r.watches(name, column.Name) })
	})
}
