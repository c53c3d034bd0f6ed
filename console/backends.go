package console

import (
	"context"
	"net/http"

	"github.com/wirelatch/wirelatch/gateway"
)

func serveBackends(mux *http.ServeMux, gate *gateway.Gate) {
	mux.Handle("POST /backends", accept(func(r *http.Request, asked namedChange) (string, error) {
		return gate.InviteBackend(r.Context(), asked.Name, asked.By)
	}))
	mux.Handle("POST /backends/remove", accept(func(r *http.Request, asked namedChange) (struct{}, error) {
		return struct{}{}, gate.RemoveBackend(r.Context(), asked.Name, asked.By)
	}))
}

// InviteBackend is [gateway.Gate.InviteBackend].
func (c Client) InviteBackend(ctx context.Context, name, by string) (string, error) {
	return post[string](ctx, c, "/backends", namedChange{name, by})
}

// RemoveBackend is [gateway.Gate.RemoveBackend].
func (c Client) RemoveBackend(ctx context.Context, name, by string) error {
	_, err := post[struct{}](ctx, c, "/backends/remove", namedChange{name, by})
	return err
}
