package policy

import (
	"fmt"
	"math/bits"
	"slices"
)

// maxPatternSegments lets the positions reached in a pattern fit one word, so
// that matching is linear in the target however many ** the pattern has.
const maxPatternSegments = 60

// A pattern is one of a rule's targets, compiled for one syntax.
type pattern struct {
	exact  globs // what an allow covers
	nested globs // exact, and everything below it where the syntax nests
	wide   globs // what a deny or hold touches
	loose  bool
}

var everything = pattern{exact: globs{Deep}, nested: globs{Deep}, wide: globs{Deep}}

func compilePattern(text string, syntax *Syntax) (pattern, error) {
	if text == "**" {
		return everything, nil
	}
	exact, err := syntax.Parse(text)
	if err != nil {
		return pattern{}, err
	}
	if len(exact) > maxPatternSegments {
		return pattern{}, fmt.Errorf("it has more than %d segments", maxPatternSegments)
	}
	p := pattern{exact: exact, nested: exact, wide: slices.Clone(exact), loose: syntax.Loose}
	if syntax.Loose {
		for i, glob := range p.wide {
			p.wide[i] = glob.IgnoringCase()
		}
		if last := len(p.wide) - 1; last >= 0 && p.wide[last].isEmpty() {
			p.wide = p.wide[:last]
		}
	}
	if syntax.Nested {
		p.nested, p.wide = append(slices.Clone(exact), Deep), append(p.wide, Deep)
	}
	return p, nil
}

// bounds returns a set that includes every target that the pattern spells.
func (p *pattern) bounds() *Target {
	var t Target
	for _, glob := range p.exact {
		if glob.deep {
			t.Open = true
			break
		}
		t.Segments = append(t.Segments, Segment{Name: glob.pieces[0], Any: !glob.isLiteral() || glob.folded})
	}
	return &t
}

// covers reports whether the pattern grants all of t.
func (p *pattern) covers(t *Target) bool { return p.exact.include(t, true) }

// exempts reports whether the pattern, as an exception, takes all of t out of
// a deny or hold.
func (p *pattern) exempts(t *Target) bool { return p.nested.include(t, false) }

// touches reports whether the pattern and t have anything in common.
func (p *pattern) touches(t *Target) bool {
	reached := p.wide.start()
	for i, segment := range t.Segments {
		if p.loose && i == len(t.Segments)-1 && segment.Name == "" && !segment.Any && reached.has(len(p.wide)) {
			return true
		}
		reached = p.wide.advance(reached, true, func(g *Glob) bool { return segment.Any || g.matches(segment.Name) })
		if reached == 0 {
			return false
		}
	}
	return t.Open || reached.has(len(p.wide))
}

type globs []Glob

// positions is the set of places in a globs that the segments so far lead to.
type positions uint64

func (p positions) has(i int) bool { return p&(1<<i) != 0 }

func (gs globs) include(t *Target, guard bool) bool {
	reached := gs.start()
	for _, segment := range t.Segments {
		guarded := guard && segment.Guarded
		reached = gs.advance(reached, !guarded, func(g *Glob) bool {
			if segment.Any {
				return !guarded && g.isStar()
			}
			return (!guarded || g.isLiteral()) && g.matches(segment.Name)
		})
		if reached == 0 {
			return false
		}
	}
	if last := len(gs) - 1; t.Open {
		return last >= 0 && gs[last].deep && reached.has(last)
	}
	return reached.has(len(gs))
}

func (gs globs) start() positions { return gs.enter(0) }

// enter is position i, and those after it that ** lets a match skip to.
func (gs globs) enter(i int) positions {
	reached := positions(1) << i
	for ; i < len(gs) && gs[i].deep; i++ {
		reached |= 1 << (i + 1)
	}
	return reached
}

// advance consumes one segment, which ** may swallow and accepts may match.
func (gs globs) advance(from positions, swallow bool, accepts func(*Glob) bool) positions {
	var to positions
	for from &^= 1 << len(gs); from != 0; from &= from - 1 {
		i := bits.TrailingZeros64(uint64(from))
		switch {
		case gs[i].deep:
			if swallow {
				to |= gs.enter(i)
			}
		case accepts(&gs[i]):
			to |= gs.enter(i + 1)
		}
	}
	return to
}
