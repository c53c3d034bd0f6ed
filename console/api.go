package console

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
)

// A HoldDetail is a hold with the whole body of its request.
type HoldDetail struct {
	approvals.Hold
	Body []byte `json:"body,omitempty"`
}

// Serve answers the operator API until ctx ends.
func Serve(ctx context.Context, gate *gateway.Gate, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("GET /holds", reply(func(r *http.Request) ([]approvals.Hold, error) {
		if r.URL.Query().Has("all") {
			return gate.Holds.Recent(r.Context())
		}
		return gate.Holds.Pending(r.Context())
	}))
	mux.Handle("GET /holds/{id}", reply(func(r *http.Request) (detail HoldDetail, err error) {
		if detail.Hold, err = gate.Holds.Get(r.Context(), r.PathValue("id")); err == nil {
			detail.Body, err = gate.Holds.Body(r.Context(), detail.ID)
		}
		return detail, err
	}))
	mux.Handle("POST /holds/{id}/answer", reply(func(r *http.Request) (approvals.Hold, error) {
		var answer approvals.Answer
		if err := json.NewDecoder(r.Body).Decode(&answer); err != nil {
			return approvals.Hold{}, err
		}
		return gate.Answer(r.Context(), r.PathValue("id"), answer)
	}))

	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func reply[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := handle(r)
		if err != nil {
			status := http.StatusConflict
			if errors.Is(err, approvals.ErrUnknown) {
				status = http.StatusNotFound
			}
			http.Error(w, err.Error(), status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // fails only if the operator has gone
	}
}
