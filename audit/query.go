package audit

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

// A Query asks for the records that meet all of its conditions. One that is left empty is met.
type Query struct {
	Kinds  []Kind   // any of these
	Agents []string // any of these

	Endpoint, Verdict, Rule, HoldID string

	// One effect has this verb, and a target that contains this one. Case is ignored.
	Verb, Target string

	ID           ID        // an outcome goes by its decision's
	Since, Until time.Time // Since is included, and Until is not

	// Each word of Text is the record's id, or part of one of its fields. Case is ignored.
	Text string

	Before string // a [Result.Next]
	Limit  int    // the most records to return

	// Budget is how many bytes that no index covers may be read, before the search ends as [Result.Bounded].
	Budget int64

	// Count is told the Unix time and verdict of each decision that matches, even past the limit.
	Count func(second int64, verdict policy.Verdict)
}

// Matches reports whether r meets the conditions. Every [Source] must agree with it.
func (q Query) Matches(r Record) bool {
	is := func(value, want string) bool { return want == "" || value == want }
	since, until := q.period()
	return slices.Contains(q.kinds(), r.Kind) &&
		(len(q.Agents) == 0 || (r.Agent != "" && slices.Contains(q.Agents, r.Agent))) &&
		is(r.Endpoint, q.Endpoint) && is(r.Verdict, q.Verdict) && is(r.Rule, q.Rule) && is(r.HoldID, q.HoldID) &&
		is(r.subjectID(), string(q.ID)) &&
		since <= r.Time.UnixMicro() && r.Time.UnixMicro() < until &&
		(q.Verb+q.Target == "" || slices.ContainsFunc(r.effectTerms(), q.wantsEffect())) &&
		r.hasWords(q.words())
}

func (q Query) kinds() []Kind {
	if len(q.Kinds) == 0 {
		return []Kind{KindDecision, KindOutcome, KindEvent}
	}
	return q.Kinds
}

// period is in microseconds, as the log is.
func (q Query) period() (since, until int64) {
	since, until = math.MinInt64, math.MaxInt64
	if !q.Since.IsZero() {
		since = q.Since.UnixMicro()
	}
	if !q.Until.IsZero() {
		until = q.Until.UnixMicro()
	}
	return since, until
}

func (q Query) words() []string { return strings.Fields(strings.ToLower(q.Text)) }

// wantsEffect returns a test of one of [Record.effectTerms].
func (q Query) wantsEffect() func(term string) bool {
	wantVerb, wantTarget := strings.ToLower(q.Verb), strings.ToLower(q.Target)
	return func(term string) bool {
		verb, target, _ := strings.Cut(term, " ")
		return (wantVerb == "" || verb == wantVerb) && strings.Contains(target, wantTarget)
	}
}

func (r *Record) subjectID() string { return string(cmp.Or(r.Of, r.ID)) }

// allEffects includes the one that decided, which a cut list may lack.
func (r *Record) allEffects() []Effect {
	if r.Effect == nil || slices.Contains(r.Effects, *r.Effect) {
		return r.Effects
	}
	return append(slices.Clip(r.Effects), *r.Effect)
}

func (r *Record) effectTerms() (terms []string) {
	for _, effect := range r.allEffects() {
		terms = append(terms, strings.ToLower(effect.Verb+" "+effect.Target))
	}
	return terms
}

// texts yields the fields that free text is looked for in, in lower case.
func (r *Record) texts() iter.Seq[string] {
	return func(yield func(string) bool) {
		all := func(texts ...string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return text != "" && !yield(strings.ToLower(text)) })
		}
		more := all(r.Agent, r.Endpoint, r.Client, r.TokenID, r.Text, r.Rule, r.Reason, r.HoldID, r.AnsweredBy, r.Note,
			r.Status, r.Error, r.Event, r.Subject, r.Detail) && all(r.Params...)
		for _, effect := range r.allEffects() {
			more = more && all(effect.Verb, effect.Target)
		}
	}
}

func (r *Record) hasWords(words []string) bool {
	if len(words) == 0 {
		return true
	}
	texts := slices.Collect(r.texts())
	return !slices.ContainsFunc(words, func(word string) bool {
		return word != r.subjectID() && !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, word) })
	})
}
