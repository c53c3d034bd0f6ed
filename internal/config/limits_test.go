package config_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitsOfNamesAndSettings(t *testing.T) {
	name := func(length int) string { return strings.Repeat("a", length) }
	for _, tt := range []struct{ block, within, past, want string }{
		{`agent "%s" {}`, name(63), name(64), "63"},
		{"deny %q {\nendpoints = [endpoint.shop]\n}", name(200), name(201), "up to 200"},
		{"endpoint \"tool\" \"calc\" {\ncommand = [\"bc\"]\nmax_output = %s\n}", "4194304", "4194305", "at most 4194304"},
		{"gateway { audit_retention = %q }", "1h", "59m", `at least "1h"`},
	} {
		if _, err := parseWithShop(fmt.Sprintf(tt.block, tt.within)); err != nil {
			t.Errorf("%s: %v", tt.block, err)
		}
		if _, err := parseWithShop(fmt.Sprintf(tt.block, tt.past)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", tt.block, err, tt.want)
		}
	}
}
