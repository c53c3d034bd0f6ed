package access

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/files"
)

// FileGrants gives the verbs on places written ENDPOINT/pattern, with a grant for
// each endpoint. A place that does not end in a pattern includes all that is below it.
func FileGrants(verbs, places []string) (grants []Grant, _ error) {
	if len(places) == 0 {
		return nil, errors.New("say which files, as in 'work/app/**'")
	}
	for _, place := range places {
		endpoint, target, err := files.Split(place)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		if !strings.Contains(path.Base(target), "*") {
			target = path.Join(target, "**")
		}
		i := slices.IndexFunc(grants, func(g Grant) bool { return g.Endpoint == endpoint })
		if i < 0 {
			i, grants = len(grants), append(grants, Grant{Endpoint: endpoint, Verbs: verbs})
		}
		grants[i].Targets = append(grants[i].Targets, target)
	}
	return grants, nil
}

// ToolGrant gives every use of a tool.
func ToolGrant(name string) Grant {
	return Grant{Endpoint: name, Verbs: []string{"inspect", "run"}, Targets: []string{"**"}}
}
