package hook

import (
	"bytes"
	"strings"
	"testing"
)

func TestACallPastTheLimitIsBlocked(t *testing.T) {
	if err := Judge(t.Context(), "", bytes.NewReader(make([]byte, 32<<20)), nil); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("got %v", err)
	}
}
