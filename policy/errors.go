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
// with a list of them when none is near.
func Suggest(unknown string, known []string) string {
	const mostEdits, mostListed = 2, 40
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) == 0 {
		return "there are none to choose from"
	}
	nearest, least := "", mostEdits+1
	if len(unknown) <= 3 {
		least = 1 // "get" is no slip for "set"
	}
	for _, name := range known {
		if len(unknown) > 2*len(name)+mostEdits {
			continue // a long one would take long to compare
		}
		if edits := levenshtein.Distance(strings.ToLower(unknown), strings.ToLower(name), nil); edits < least {
			nearest, least = name, edits
		}
	}
	if nearest != "" {
		return "did you mean " + nearest + "?"
	}
	if len(known) > mostListed {
		known = append(known[:mostListed], "and more")
	}
	return "choose from " + strings.Join(known, ", ")
}
