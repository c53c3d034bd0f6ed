package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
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

func TestATransactionTracksABoundedNumberOfDefinitions(t *testing.T) {
	context := offline(defaults)
	for entries, want := range map[int]string{499_990: "create", 500_001: "refused 54000"} {
		context.Scope = sql.NewScope(defaults).Tracking(entries)
		if got := describe(parse(t, "create schema s").Resolve(context)); !strings.HasPrefix(got, want) {
			t.Errorf("after %d: %s", entries, got)
		}
	}
}
