package console

import (
	"context"
	"net/http"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
)

type rotation struct {
	Overlap time.Duration `json:"overlap"`
	By      string        `json:"by"`
}

func rotationAPI(gate *gateway.Gate) http.Handler {
	return accept(func(r *http.Request, asked rotation) (time.Time, error) {
		return gate.RotateKeys(r.Context(), asked.Overlap, asked.By)
	})
}

// RotateKeys is [gateway.Gate.RotateKeys].
func (c Client) RotateKeys(ctx context.Context, overlap time.Duration, by string) (time.Time, error) {
	return post[time.Time](ctx, c, "/keys/rotate", rotation{overlap, by})
}
