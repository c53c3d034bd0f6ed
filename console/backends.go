package console

import (
	"context"
	"net/http"

	"github.com/wirelatch/wirelatch/gateway"
)

type backendChange struct {
	Name string `json:"name"`
	By   string `json:"by"`
}

func serveBackends(mux *http.ServeMux, gate *gateway.Gate) {
	mux.Handle("POST /backends", accept(func(r *http.Request, asked backendChange) (string, error) {
		return gate.InviteBackend(r.Context(), asked.Name, asked.By)
	}))
	mux.Handle("POST /backends/remove", accept(func(r *http.Request, asked backendChange) (struct{}, error) {
		return struct{}{}, gate.RemoveBackend(r.Context(), asked.Name, asked.By)
	}))
}

// InviteBackend is [gateway.Gate.InviteBackend].
func (c Client) InviteBackend(ctx context.Context, name, by string) (string, error) {
	return post[string](ctx, c, "/backends", backendChange{name, by})
}

// RemoveBackend is [gateway.Gate.RemoveBackend].
func (c Client) RemoveBackend(ctx context.Context, name, by string) error {
	_, err := post[struct{}](ctx, c, "/backends/remove", backendChange{name, by})
	return err
}
