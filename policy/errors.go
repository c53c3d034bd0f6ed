package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// ErrorAt is a load error that points at the text to change.
func ErrorAt(at hcl.Range, format string, args ...any) *hcl.Diagnostic {
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: fmt.Sprintf(format, args...), Subject: &at}
}

// Suggest ends an error about an unknown name with the nearest known one, or
// with all of them when none is near.
func Suggest(unknown string, known []string) string {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) == 0 {
		return "there are none to choose from"
	}
	distance := func(name string) int { return levenshtein.Distance(unknown, name, nil) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= min(2, len(unknown)/2) {
		return "did you mean " + nearest + "?"
	}
	return "choose from " + strings.Join(known, ", ")
}
