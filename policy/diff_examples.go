package policy

import (
	"fmt"
	"slices"
)

// An oddity ranks examples: the plainer, the better it shows a change.
type oddity int

const (
	plainExample oddity = iota
	setExample
	impliedExample
	unwritableExample // no rule could name it, so few actions if any have it
)

// A finding is a change, with what tells it from others of its verb.
type finding struct {
	Change
	oddity oddity
	cause  string
}

// explained finds the changed rules behind a change, and which of their targets.
func (c *comparison) explained(change Change, matches []match) finding {
	f := finding{Change: change, oddity: c.oddityOf(&change.Example)}
	f.cause = fmt.Sprint(f.From, f.To, f.Widens, f.Limits, f.Conditional, f.NeedsGrant)
	for _, m := range slices.Backward(matches) {
		if !c.changed[m.entry] {
			continue
		}
		f.cause += fmt.Sprintf("%p%d", m.entry, slices.IndexFunc(m.targets, func(p pattern) bool { return p.touches(&f.Example.Target) }))
		if !slices.ContainsFunc(f.Rules, m.rule.namesake) {
			f.Rules = append(f.Rules, m.rule)
		}
	}
	return f
}

func (r *Rule) namesake(other *Rule) bool { return r.Verdict == other.Verdict && r.Name == other.Name }

func (c *comparison) oddityOf(effect *Effect) oddity {
	endpoint := Endpoint{Vocabularies: []*Vocabulary{{Verbs: []VerbSpec{*c.verb}}}}
	written, err := endpoint.Effect(string(effect.Verb), effect.Target.String())
	hasAny := slices.ContainsFunc(effect.Target.Segments, func(s Segment) bool { return s.Any })
	sameNames := slices.EqualFunc(written.Target.Segments, effect.Target.Segments, func(a, b Segment) bool { return a.Name == b.Name && a.Any == b.Any })
	switch closed := (Target{effect.Target.Syntax, effect.Target.Segments, false}); {
	case err != nil || !sameNames || written.Target.Open != effect.Target.Open:
		return unwritableExample
	case effect.Implied:
		return impliedExample
	case hasAny || closed.String() != effect.Target.String():
		return setExample
	}
	return plainExample
}

// findings keep the plainest example of each cause.
type findings struct {
	all     []finding
	byCause map[string]int
}

func (fs *findings) add(f finding) {
	if fs.byCause == nil {
		fs.byCause = map[string]int{}
	}
	if i, known := fs.byCause[f.cause]; !known {
		fs.byCause[f.cause], fs.all = len(fs.all), append(fs.all, f)
	} else if f.oddity < fs.all[i].oddity {
		fs.all[i] = f
	}
}

// distinct leaves out the odd examples that say nothing new.
func (fs *findings) distinct() (changes []Change) {
	slices.SortStableFunc(fs.all, func(a, b finding) int { return int(a.oddity - b.oddity) })
	for _, f := range fs.all {
		repeats := func(known Change) bool {
			related := len(f.Rules) == 0 || slices.ContainsFunc(f.Rules, func(r *Rule) bool { return slices.ContainsFunc(known.Rules, r.namesake) })
			asBad := known.Widens && known.To >= f.To && (f.Conditional || !known.Conditional) && (f.NeedsGrant || !known.NeedsGrant)
			return related && (!f.Widens || asBad)
		}
		if f.oddity == plainExample || (f.Widens || f.oddity < unwritableExample) && !slices.ContainsFunc(changes, repeats) {
			changes = append(changes, f.Change)
		}
	}
	return changes
}
