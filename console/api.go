package console

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
)

const maxRequestBytes = 1 << 20

// A HoldDetail is a hold with the whole body of its request.
type HoldDetail struct {
	approvals.Hold
	Body []byte `json:"body,omitempty"`
}

type grantRequest struct {
	Grant access.Grant  `json:"grant"`
	TTL   time.Duration `json:"ttl"`
}

type revokeRequest struct {
	access.TokenChoice
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// Serve answers the operator API until ctx ends.
func Serve(ctx context.Context, gate *gateway.Gate, linker Linker, listener net.Listener) error {
	mux := holdsAPI(gate, approvals.ViaTerminal, func(*http.Request, approvals.Hold) bool { return true })
	serveLinks(mux, linker)
	servePeers(mux, gate)
	serveBackends(mux, gate)
	mux.Handle("GET /connections", reply(func(*http.Request) ([]gateway.Connection, error) { return gate.Connections(), nil }))
	mux.Handle("GET /snapshots/{endpoint}", snapshotAPI(gate))
	mux.Handle("POST /orders", accept(func(r *http.Request, order approvals.Order) ([]approvals.Order, error) {
		before := gate.Orders()
		return before, gate.Supervise(r.Context(), order)
	}))
	mux.Handle("POST /keys/rotate", rotationAPI(gate))
	mux.Handle("POST /notes", accept(func(r *http.Request, note access.Note) (struct{}, error) {
		return struct{}{}, gate.LeaveNote(r.Context(), note)
	}))
	mux.Handle("POST /tokens/revoke", accept(func(r *http.Request, asked revokeRequest) ([]access.Token, error) {
		return gate.RevokeTokens(r.Context(), asked.TokenChoice, asked.By, asked.Reason)
	}))
	mux.Handle("POST /grants", accept(func(r *http.Request, asked grantRequest) (access.Grant, error) {
		return gate.Grant(r.Context(), asked.Grant, asked.TTL)
	}))
	mux.Handle("POST /grants/revoke", accept(func(r *http.Request, asked revokeRequest) (access.Grant, error) {
		return gate.RevokeGrant(r.Context(), asked.ID, asked.By, asked.Reason)
	}))

	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// holdsAPI shows the holds that visible accepts, and takes answers as given in one place.
func holdsAPI(gate *gateway.Gate, via string, visible func(*http.Request, approvals.Hold) bool) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /holds", reply(func(r *http.Request) ([]approvals.Hold, error) {
		list := gate.Holds.Pending
		if r.URL.Query().Has("all") {
			list = gate.Holds.Recent
		}
		holds, err := list(r.Context())
		return slices.DeleteFunc(holds, func(hold approvals.Hold) bool { return !visible(r, hold) }), err
	}))
	mux.Handle("GET /holds/{id}", reply(func(r *http.Request) (detail HoldDetail, err error) {
		if detail.Hold, err = gate.Holds.Get(r.Context(), r.PathValue("id")); err != nil {
			return detail, err
		}
		if !visible(r, detail.Hold) {
			return HoldDetail{}, approvals.ErrUnknown
		}
		detail.Body, err = gate.Holds.Body(r.Context(), detail.ID)
		return detail, err
	}))
	mux.Handle("POST /holds/{id}/answer", accept(func(r *http.Request, answer approvals.Answer) (approvals.Hold, error) {
		answer.Via = via
		return gate.Answer(r.Context(), r.PathValue("id"), answer)
	}))
	return mux
}

// accept is reply, for a request that has a body.
func accept[Asked, Result any](handle func(*http.Request, Asked) (Result, error)) http.HandlerFunc {
	return reply(func(r *http.Request) (result Result, err error) {
		var asked Asked
		if err := json.NewDecoder(io.LimitReader(r.Body, maxRequestBytes)).Decode(&asked); err != nil {
			return result, err
		}
		return handle(r, asked)
	})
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
