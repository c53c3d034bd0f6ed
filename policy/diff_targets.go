package policy

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// A survey finds targets that stand for all others: whatever target is touched
// by a changed pattern, one of these is treated alike by every pattern. Patterns
// are finite automata, so it walks the states that they can be in together.
type survey struct {
	verb     *VerbSpec
	patterns []*pattern
	changed  []bool
	budget   *int
	names    map[string][]string // by the globs that they tell apart
}

// progress is where a target has got in one pattern, for each way of matching.
type progress struct {
	pattern                         int
	guarded, exact, nested, touched positions
	slashed                         bool // touched but for an empty last segment
}

// guardDepth is how many leading segments a syntax may look at to place a guard.
const guardDepth = 4

// targets reports false if there are too many to list.
func (s *survey) targets() (found []Target, ok bool) {
	type state struct {
		segments []Segment
		live     []progress
	}
	var start state
	for i, p := range s.patterns {
		start.live = append(start.live, progress{i, p.exact.start(), p.exact.start(), p.nested.start(), p.wide.start(), false})
	}
	seen := map[string]bool{}
	for queue := []state{start}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		found = append(found, Target{s.verb.Syntax, from.segments, false}, Target{s.verb.Syntax, from.segments, true})
		choices, ok := s.choices(from.segments, from.live)
		if *s.budget -= len(choices) * (1 + len(from.live)); !ok || *s.budget < 0 {
			return nil, false
		}
		for _, segment := range choices {
			next := state{append(slices.Clip(from.segments), segment), s.advance(from.live, segment)}
			if !slices.ContainsFunc(next.live, func(p progress) bool { return s.changed[p.pattern] }) {
				continue
			}
			if key := stateKey(next.segments, next.live); !seen[key] {
				seen[key], queue = true, append(queue, next)
			}
		}
	}
	return found, true
}

// stateKey also tells apart what guards and examples depend on: the depth, an
// empty first segment, and whether the target is a set.
func stateKey(segments []Segment, live []progress) string {
	isSet := slices.ContainsFunc(segments, func(s Segment) bool { return s.Any })
	key := fmt.Append(nil, min(len(segments), guardDepth), segments[0] == Segment{}, isSet)
	for _, p := range live {
		for _, n := range [...]positions{p.guarded, p.exact, p.nested, p.touched} {
			key = binary.AppendUvarint(key, uint64(n))
		}
		if key = binary.AppendVarint(key, int64(p.pattern)); p.slashed {
			key = binary.AppendVarint(key, -1)
		} else {
			key = append(key, 0)
		}
	}
	return string(key)
}

func (s *survey) advance(from []progress, segment Segment) (to []progress) {
	includes := func(g *Glob) bool { return segment.Any && g.isStar() || !segment.Any && g.matches(segment.Name) }
	spells := func(g *Glob) bool { return includes(g) && (!segment.Guarded || g.isLiteral()) }
	touches := func(g *Glob) bool { return segment.Any || g.matches(segment.Name) }
	for _, at := range from {
		p := s.patterns[at.pattern]
		next := progress{
			pattern: at.pattern,
			guarded: p.exact.advance(at.guarded, !segment.Guarded, spells),
			exact:   p.exact.advance(at.exact, true, includes),
			nested:  p.nested.advance(at.nested, true, includes),
			touched: p.wide.advance(at.touched, true, touches),
			slashed: p.loose && segment.Name == "" && !segment.Any && at.touched.has(len(p.wide)),
		}
		if next != (progress{pattern: at.pattern}) {
			to = append(to, next)
		}
	}
	return to
}

// choices returns a segment of each kind that could come next.
func (s *survey) choices(before []Segment, live []progress) (choices []Segment, ok bool) {
	next, key := s.nextGlobs(live)
	if s.names[key] == nil {
		if s.names[key], ok = distinctNames(next, s.budget); !ok {
			return nil, false
		}
	}
	for _, name := range s.names[key] {
		guarded := s.guards(before, name)
		// Unless a glob spells it exactly, the name also stands for unguarded ones.
		if !guarded || !slices.ContainsFunc(next, func(g *Glob) bool { return g.isLiteral() && !g.folded && g.pieces[0] == name }) {
			choices = append(choices, Segment{Name: name})
		}
		if guarded {
			choices = append(choices, Segment{Name: name, Guarded: true})
		}
	}
	return append(choices, Segment{Any: true}), true
}

func (s *survey) nextGlobs(live []progress) (next []*Glob, key string) {
	var all []byte
	seen := map[string]bool{}
	add := func(gs globs, reached positions) {
		for i := range gs {
			if !reached.has(i) || gs[i].deep {
				continue
			}
			if text := fmt.Sprintf("%q%t", gs[i].pieces, gs[i].folded); !seen[text] {
				seen[text], next, all = true, append(next, &gs[i]), append(all, text...)
			}
		}
	}
	for _, at := range live {
		p := s.patterns[at.pattern]
		add(p.exact, at.exact|at.nested)
		add(p.wide, at.touched)
	}
	return next, string(all)
}

// guards reports whether the syntax would guard the name in this place. A guarded
// name that no glob spells needs no example, since neither policy covers it.
func (s *survey) guards(before []Segment, name string) bool {
	if s.verb.Syntax.Complete == nil {
		return false
	}
	effect := Effect{Verb: s.verb.Verb, Target: Target{Segments: slices.Concat(before, []Segment{{Name: name}, {Any: true}})}}
	s.verb.Syntax.Complete(&effect)
	return effect.Target.Segments[len(before)].Guarded
}
