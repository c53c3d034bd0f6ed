package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// anyRun stands for a star among a glob's characters.
const anyRun rune = -1

// A speller reads many globs at once, a character at a time.
type speller struct {
	texts  [][]rune
	folded []bool
	other  rune // in none of them
}

// A place is how far a name has got in one glob.
type place struct{ glob, at int }

// distinctNames returns a name for each combination of the globs that some name
// matches. It reports false if it cannot, or not within the budget.
func distinctNames(globs []*Glob, budget *int) ([]string, bool) {
	s, start, ok := newSpeller(globs)
	type prefix struct {
		text   string
		places []place
	}
	names, seen, outcomes := []string{"example"}, map[string]bool{}, map[string]bool{}
	for _, glob := range globs {
		if glob.isLiteral() && !glob.isEmpty() {
			names = append(names, glob.pieces[0])
		}
		if glob.isLiteral() && glob.folded {
			names = append(names, strings.ToUpper(glob.pieces[0]))
		}
	}
	for queue := []prefix{{"", start}}; ok && len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for _, r := range s.choices(from.places) {
			*budget -= 1 + len(from.places)
			next := prefix{from.text + string(r), s.step(from.places, r)}
			if key := fmt.Sprint(next.places); !seen[key] {
				seen[key], queue = true, append(queue, next)
				ends := slices.DeleteFunc(slices.Clone(next.places), func(p place) bool { return p.at < len(s.texts[p.glob]) })
				if outcome := fmt.Sprint(ends); !outcomes[outcome] {
					outcomes[outcome], names = true, append(names, next.text)
				}
			}
		}
		ok = *budget > 0
	}
	known := map[string]bool{}
	return slices.DeleteFunc(append(names, ""), func(name string) bool {
		twice := known[name]
		known[name] = true
		return twice
	}), ok
}

// newSpeller reports false for text that is not UTF-8, which globs match by bytes.
func newSpeller(globs []*Glob) (s *speller, start []place, ok bool) {
	s = &speller{other: 'x'}
	used := map[rune]bool{}
	for i, glob := range globs {
		var text []rune
		for n, piece := range glob.pieces {
			if n > 0 {
				text = append(text, anyRun)
			}
			text = append(text, []rune(piece)...)
		}
		for _, r := range text {
			used[foldRune(r)] = true
		}
		s.texts, s.folded = append(s.texts, text), append(s.folded, glob.folded)
		start = s.enter(start, place{i, 0})
		if slices.Contains(text, utf8.RuneError) {
			return s, nil, false
		}
	}
	for used[foldRune(s.other)] || !unicode.IsLetter(s.other) && s.other < unicode.MaxRune {
		s.other++
	}
	return s, start, true
}

func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func (s *speller) enter(places []place, p place) []place {
	for places = append(places, p); p.at < len(s.texts[p.glob]) && s.texts[p.glob][p.at] == anyRun; {
		p.at++
		places = append(places, p)
	}
	return places
}

// choices returns the characters that could lead from places to different ones.
func (s *speller) choices(places []place) []rune {
	var spelled, variants []rune
	for _, p := range places {
		text := s.texts[p.glob]
		if p.at == len(text) || text[p.at] == anyRun {
			continue
		}
		r := text[p.at]
		spelled = append(spelled, r)
		for other := unicode.SimpleFold(r); s.folded[p.glob] && other != r; other = unicode.SimpleFold(other) {
			variants = append(variants, other)
		}
		if s.folded[p.glob] && r == 'i' {
			variants = append(variants, 'İ', 'ı')
		}
	}
	slices.Sort(spelled)
	slices.Sort(variants)
	return slices.Concat([]rune{s.other}, slices.Compact(spelled), slices.Compact(variants))
}

func (s *speller) step(from []place, r rune) (to []place) {
	for _, p := range from {
		switch text := s.texts[p.glob]; {
		case p.at == len(text):
		case text[p.at] == anyRun:
			to = s.enter(to, p)
		case text[p.at] == r || s.folded[p.glob] && text[p.at] == foldRune(r):
			to = s.enter(to, place{p.glob, p.at + 1})
		}
	}
	slices.SortFunc(to, func(a, b place) int { return cmp.Or(a.glob-b.glob, a.at-b.at) })
	return slices.Compact(to)
}
