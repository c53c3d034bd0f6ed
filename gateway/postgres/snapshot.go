package postgres

import (
	"context"
	"errors"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/pgcatalog"
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

// Snapshot is a [gateway.CatalogReader]. It logs in as a session that only reads would.
func Snapshot(ctx context.Context, permit *gateway.Permit, endpoint *config.Endpoint) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := upstream{permit: permit, endpoint: endpoint}.connect(ctx, map[string]string{"application_name": "wirelatch snapshot", "client_encoding": "UTF8"})
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }() // all that is needed has been read
	results, err := conn.Exec(ctx, "SELECT "+currentSettings("search_path")+", current_user").ReadAll()
	if err != nil {
		return nil, err
	}
	if len(results[0].Rows) != 1 {
		return nil, errors.New("the server did not report its settings")
	}
	session := results[0].Rows[0]
	snapshot := catalog.Snapshot{SearchPath: string(session[0]), User: string(session[1])}
	if snapshot.Entries, err = pgcatalog.Entries(ctx, conn); err != nil {
		return nil, err
	}
	return snapshot.Encode()
}
