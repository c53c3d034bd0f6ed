// Package sqlgen makes random SQL for tests that compare the gateway with the server.
package sqlgen

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// A Grammar has the choices for each <symbol>. The first of each leads to no
// other of its kind, and is taken once a statement is deep enough.
type Grammar map[string][]string

// Generate replaces each symbol in text by one of its choices.
func (g Grammar) Generate(random *rand.Rand, text string) string {
	symbol := regexp.MustCompile(`<[a-z]+>`)
	var expand func(text string, depth int) string
	expand = func(text string, depth int) string {
		return symbol.ReplaceAllStringFunc(text, func(name string) string {
			choices := g[strings.Trim(name, "<>")]
			if depth > 3 && symbol.MatchString(strings.Join(choices, " ")) {
				choices = choices[:1]
			}
			return expand(choices[random.IntN(len(choices))], depth+1)
		})
	}
	return expand(text, 0)
}
