package textdiff_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/textdiff"
)

func TestUnified(t *testing.T) {
	if got, want := textdiff.Unified("a\nb\n", "a\nc\n"), "--- now\n+++ after\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := textdiff.Unified("a\n", "a\n"); got != "" {
		t.Errorf("the same text gave %q", got)
	}
	got := textdiff.Unified("", strings.Repeat("line\n", textdiff.MaxBytes))
	if len(got) > textdiff.MaxBytes+100 || !strings.Contains(got, "+line\nThe diff is cut here") {
		t.Errorf("a long diff has %d bytes, and ends %q", len(got), got[len(got)-80:])
	}
}
