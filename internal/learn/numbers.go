package learn

import (
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// minNumbered is how many paths must differ only in their numbers to become one pattern.
const minNumbered = 3

var number = lazy.Regexp(`^[0-9]+$`)

// withoutNumbers sorts targets, and writes /issues/1, /issues/2 and /issues/3 as
// /issues/*. A star comes only straight after a name, so numbers alone give none.
func withoutNumbers(targets []string) (patterns []string) {
	byShape := map[string][]string{}
	for _, target := range targets {
		segments := strings.Split(target, "/")
		for i := len(segments) - 1; i >= 2 && segments[0] == ""; i-- {
			if number().MatchString(segments[i]) && !number().MatchString(segments[i-1]) {
				segments[i] = "*"
			}
		}
		shape := strings.Join(segments, "/")
		byShape[shape] = append(byShape[shape], target)
	}
	for shape, alike := range byShape {
		if len(alike) >= minNumbered {
			alike = []string{shape}
		}
		patterns = append(patterns, alike...)
	}
	slices.Sort(patterns)
	return patterns
}
