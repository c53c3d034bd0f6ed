package files

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// maxGlobNames lets the places reached in a pattern fit one word.
const maxGlobNames = 60

// A Glob finds paths below a folder: * ? and [a-z] match within a name, and ** across names.
type Glob []string

// SplitGlob parts a clean path into the folder that it plainly names, and the pattern after that.
func SplitGlob(text string) (folder string, glob Glob, err error) {
	names := Names(text)
	first := slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name, `*?[\`) })
	if first < 0 {
		first = max(0, len(names)-1)
	}
	if glob = names[first:]; len(glob) == 0 || len(glob) > maxGlobNames {
		return "", nil, fmt.Errorf("a pattern has from 1 to %d names after its folder, as in work/app/**/*.go", maxGlobNames)
	}
	for _, name := range glob {
		if _, err := path.Match(name, ""); err != nil {
			return "", nil, fmt.Errorf(`%.100q is no pattern; close each [, or write \[ for a real one`, name)
		}
		if name != "**" && strings.Contains(name, "**") {
			return "", nil, fmt.Errorf("** must be a whole name; write **/%.100s", strings.ReplaceAll(name, "**", "*"))
		}
	}
	return path.Join(Top, path.Join(names[:first]...)), glob, nil
}

// Match reports whether a path below the folder matches, and whether something below that path could.
func (g Glob) Match(below string) (matches, deeper bool) {
	reached := g.enter(0)
	for name := range strings.SplitSeq(below, "/") {
		var next uint64
		for i, pattern := range g {
			if reached&(1<<i) == 0 {
				continue
			}
			if pattern == "**" {
				next |= g.enter(i)
			} else if ok, _ := path.Match(pattern, name); ok {
				next |= g.enter(i + 1)
			}
		}
		reached = next
	}
	end := uint64(1) << len(g)
	return reached&end != 0, reached&^end != 0
}

// enter is place i, and those after it that ** lets a match skip to.
func (g Glob) enter(i int) uint64 {
	reached := uint64(1) << i
	for ; i < len(g) && g[i] == "**"; i++ {
		reached |= 1 << (i + 1)
	}
	return reached
}
