package agentapi

import (
	"errors"
	"strings"
	"testing"
)

func TestACommandPastItsLimitsIsRefused(t *testing.T) {
	for _, args := range [][]string{{strings.Repeat("x", 8<<20)}, make([]string, 524_288)} {
		if _, err := (&Command{Programs: []Program{{Args: args}}}).Encode(); !errors.Is(err, ErrCommandTooLong) {
			t.Errorf("%d arguments: %v", len(args), err)
		}
	}
	if _, err := DecodeCommand(strings.Repeat("\x00", 524_289)); !errors.Is(err, ErrCommandTooLong) {
		t.Errorf("decoding: %v", err)
	}
}
