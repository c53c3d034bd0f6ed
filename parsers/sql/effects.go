package sql

import (
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/policy"
)

type effectKey struct {
	verb    policy.Verb
	name    catalog.Name
	column  string
	masked  bool
	guarded bool
	facts   facts
}

// anything is the name of every object in every schema.
var anything = catalog.Name{}

// emit adds an effect on a name, in which an empty part stands for any.
func (r *resolver) emit(verb policy.Verb, name catalog.Name, implied bool) {
	r.add(effectKey{verb: verb, name: name}, dotted, implied)
}

// emitGuarded adds an effect that only a rule naming the schema covers.
func (r *resolver) emitGuarded(verb policy.Verb, name catalog.Name) {
	r.add(effectKey{verb: verb, name: name, guarded: true}, dotted, false)
}

// emitWord adds an effect on a channel, setting or kind; if empty, on any.
func (r *resolver) emitWord(verb policy.Verb, word string) {
	r.add(effectKey{verb: verb, name: catalog.Name{Name: word}}, policy.Word, false)
}

// emitObject adds an effect on each name that the object has had.
func (r *resolver) emitObject(verb policy.Verb, id catalog.ID, implied bool) {
	names := r.view.Names(id)
	if len(names) == 0 {
		r.emit(verb, anything, implied)
	}
	for _, name := range names {
		r.emit(verb, name, implied)
	}
}

// emitColumn is emitObject for one column.
func (r *resolver) emitColumn(verb policy.Verb, table catalog.ID, column string, implied bool) {
	for _, name := range r.view.Names(table) {
		r.add(effectKey{verb: verb, name: name, column: column}, dotted, implied)
	}
}

func (r *resolver) add(key effectKey, targets *policy.Syntax, implied bool) {
	if r.context.Columns != nil && targets == dotted && key.column == "" && !key.masked && r.spared(key.verb, key.name) {
		key.column = noColumn
	}
	key.facts, key.name.Schema = r.facts, r.schemaInRules(key.name.Schema)
	if !r.spend(1) {
		return
	}
	if i, ok := r.effects[key]; ok {
		r.plan.Effects[i].Implied = r.plan.Effects[i].Implied && implied
		return
	}
	r.effects[key] = len(r.plan.Effects)
	r.plan.Effects = append(r.plan.Effects, policy.Effect{Verb: key.verb, Target: r.targetOf(key, targets), Implied: implied, Facts: key.facts})
}

// schemaInRules is what a target calls a schema.
func (r *resolver) schemaInRules(schema string) string {
	if schema != "" && schema == r.scope.settings.TempSchema {
		return tempSchema
	}
	return schema
}

func (r *resolver) targetOf(key effectKey, targets *policy.Syntax) policy.Target {
	target := policy.Target{Syntax: targets, Segments: []policy.Segment{
		{Name: r.schemaInRules(key.name.Schema), Any: key.name.Schema == "", Guarded: key.guarded},
		{Name: key.name.Name, Any: key.name.Name == ""},
	}, Open: true}
	if targets == policy.Word {
		target.Segments, target.Open = target.Segments[1:], false
	} else if key.column != "" || key.masked {
		target.Segments = append(target.Segments, policy.Segment{Name: key.column, Any: key.column == ""})
	}
	if key.masked {
		target.Segments = append(target.Segments, policy.Segment{Name: maskedPart})
	}
	return target
}

// emitTarget adds an effect on a target of either syntax.
func (r *resolver) emitTarget(verb policy.Verb, target policy.Target) {
	first, last := target.Segments[0], target.Segments[len(target.Segments)-1]
	if target.Syntax == policy.Word {
		r.emitWord(verb, last.Name)
		return
	}
	r.add(effectKey{verb: verb, name: catalog.Name{Schema: first.Name, Name: last.Name}, guarded: first.Guarded}, dotted, false)
}
