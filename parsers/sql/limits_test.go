package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func TestAStatementWithTooManyEffectsIsRefused(t *testing.T) {
	var channels strings.Builder
	for i := range 200_002 {
		fmt.Fprintf(&channels, "listen c%d;", i)
	}
	if problem := parse(t, channels.String()).Resolve(load(t, pgtest.New(t))).Problem; problem == nil || !strings.Contains(problem.Error(), "too many objects") {
		t.Errorf("got %v", problem)
	}
}
