package web

import (
	"errors"
	"slices"
	"strings"
)

// A Mount is the path at which an endpoint serves a protocol, as its segments.
type Mount []string

// ParseMount reads a path such as "/graphql".
func ParseMount(path string) (Mount, error) {
	readings, err := pathReadings(path)
	if err != nil || len(readings) > 1 || strings.Contains(path, "*") {
		return nil, errors.New(`it must be one plain path, such as "/api/graphql"`)
	}
	return withoutTrailingSlash(readings[0]), nil
}

func withoutTrailingSlash(path []string) []string {
	if last := len(path) - 1; path[last] == "" {
		return path[:last]
	}
	return path
}

// is reports whether the path is the mount's own.
func (m Mount) is(path []string) bool { return slices.Equal(m, withoutTrailingSlash(path)) }

// near reports whether a server might route the path to the mount: Express
// ignores case and whatever follows, and Rails a suffix such as .json.
func (m Mount) near(path []string) bool {
	if len(m) == 0 || len(path) < len(m) {
		return m != nil && m.is(path)
	}
	last := len(m) - 1
	stem, _, _ := strings.Cut(path[last], ".")
	return slices.EqualFunc(m[:last], path[:last], sameName) && (sameName(m[last], path[last]) || sameName(m[last], stem))
}

// sameName goes by way of upper case, to take a dotless i for an i as some servers do.
func sameName(a, b string) bool { return strings.EqualFold(strings.ToUpper(a), strings.ToUpper(b)) }
