// Package textdiff shows an approver how a text would change.
package textdiff

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// MaxBytes is the most of a diff that goes on a card.
const MaxBytes = 64 << 10

// Unified returns a unified diff, which is empty if the texts are the same.
// One that is over [MaxBytes] is cut after a line, and says so.
func Unified(before, after string) string {
	diff := udiff.Unified("now", "after", before, after)
	if len(diff) <= MaxBytes {
		return diff
	}
	kept := diff[:strings.LastIndexByte(diff[:MaxBytes], '\n')+1]
	return fmt.Sprintf("%sThe diff is cut here: %d more lines are not shown.\n", kept, strings.Count(diff[len(kept):], "\n"))
}
