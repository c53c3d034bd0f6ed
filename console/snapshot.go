package console

import (
	"context"
	"net/http"
	"net/url"

	"github.com/wirelatch/wirelatch/gateway"
)

func snapshotAPI(gate *gateway.Gate) http.Handler {
	return reply(func(r *http.Request) ([]byte, error) { return gate.Snapshot(r.Context(), r.PathValue("endpoint")) })
}

// Snapshot is [gateway.Gate.Snapshot].
func (c Client) Snapshot(ctx context.Context, endpoint string) ([]byte, error) {
	return call[[]byte](ctx, c, http.MethodGet, "/snapshots/"+url.PathEscape(endpoint), nil)
}
