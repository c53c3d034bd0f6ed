package processtest

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A T is a test whose checks end it when they fail.
type T struct{ *testing.T }

// Must wants no error.
func (t T) Must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Has wants each of the parts in got.
func (t T) Has(got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("want %q in:\n%.4000s", part, got)
		}
	}
}

// Soon waits until what get returns has the part.
func (t T) Soon(part string, get func() string) {
	t.Helper()
	var got string
	if !gatewaytest.Within(gatewaytest.Patience, func() bool {
		got = get()
		return strings.Contains(got, part)
	}) {
		t.Fatalf("gave up waiting for %q in:\n%.4000s", part, got)
	}
}

// Send returns the query's last command tag, or its error, for [T.Has].
func Send(ctx context.Context, conn *pgconn.PgConn, query string) string {
	results, err := conn.Exec(ctx, query).ReadAll()
	if err != nil {
		return err.Error()
	}
	return results[len(results)-1].CommandTag.String()
}
