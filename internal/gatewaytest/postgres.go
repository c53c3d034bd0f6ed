package gatewaytest

import (
	"fmt"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// PostgresEndpoint declares endpoint.db for a test database at address, with
// any further attributes.
func PostgresEndpoint(t testing.TB, db pgtest.Database, address, attributes string) string {
	t.Helper()
	return fmt.Sprintf(`
credential "password" "db" {
  user   = %q
  secret = file(%q)
}
endpoint "postgres" "db" {
  address    = %q
  database   = %q
  credential = credential.db
  %s
}
`, pgtest.User, File(t, pgtest.Password), address, db.Name, attributes)
}
