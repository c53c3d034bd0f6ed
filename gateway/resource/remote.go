package resource

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/link"
)

// reconnectWait is how long a call waits for a backend that may be just dialling again.
const reconnectWait = 2 * time.Second

// remotes are the backends that have dialled in.
type remotes struct {
	mu       sync.Mutex
	identity *credentials.Identity // read when the first one does
	byName   map[string]*link.Backend
	arrived  chan struct{} // closed at the next arrival; nil while nobody waits
}

// BackendRoutes let backends on other machines dial in.
func (s *Service) BackendRoutes() web.Routes { return web.Door(link.Protocol, s.remotes.attend) }

// attend keeps a backend at hand for as long as its connection lasts.
func (r *remotes) attend(ctx context.Context, gate *gateway.Gate, conn net.Conn, known func()) {
	identity, err := r.ownIdentity(gate)
	if err != nil {
		gate.Log.Error("no backend can connect", "error", err)
		return
	}
	from, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	backend, err := link.Accept(ctx, conn, identity, func(hello link.Hello, key ed25519.PublicKey) error { return admitBackend(ctx, gate, hello, key, from) })
	if err != nil {
		gate.Log.Debug("a backend's greeting failed", "from", from, "error", err)
		return
	}
	known()
	defer backend.Close()
	r.add(backend)
	defer r.drop(backend)
	gate.Log.Info("a backend has connected", "backend", backend.Name, "from", from)
	select {
	case <-backend.Gone():
		gate.Log.Info("a backend has gone", "backend", backend.Name)
	case <-ctx.Done():
	}
}

func (r *remotes) ownIdentity(gate *gateway.Gate) (_ *credentials.Identity, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.identity == nil {
		r.identity, err = credentials.LoadIdentity(gate.Access.Keys)
	}
	return r.identity, err
}

// admitBackend lets in a key that has joined, or joins now, once that is on record.
func admitBackend(ctx context.Context, gate *gateway.Gate, hello link.Hello, key ed25519.PublicKey, from string) error {
	if err := gate.Audit.Err(); err != nil {
		return err
	}
	event := "backend-connected"
	if hello.Invitation != "" {
		if joined, err := gate.Access.JoinBackend(ctx, hello.Name, hello.Invitation, key); err != nil {
			return err
		} else if joined {
			event = "backend-joined"
		}
	}
	switch known, err := gate.Access.GreetBackend(ctx, hello.Name, key); {
	case err != nil:
		return err
	case !known:
		gate.LoginFailed(ctx, from, fmt.Sprintf("backend %.80q has an unknown key, and no good invitation", hello.Name))
		return fmt.Errorf("%w: it was removed or replaced, or its code is used or too old; get a new code with `wirelatch backend add` where the gateway runs", link.ErrRefused)
	}
	return gate.Audit.Event(ctx, event, hello.Name, fmt.Sprintf("from %s with key %x", from, key))
}

// add replaces an older connection, which may have died unnoticed.
func (r *remotes) add(backend *link.Backend) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName = map[string]*link.Backend{}
	}
	if older := r.byName[backend.Name]; older != nil {
		go older.Close()
	}
	if r.byName[backend.Name] = backend; r.arrived != nil {
		close(r.arrived)
		r.arrived = nil
	}
}

func (r *remotes) drop(backend *link.Backend) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName[backend.Name] == backend {
		delete(r.byName, backend.Name)
	}
}

// lookUp returns the backend, or else a channel that is closed when another arrives.
func (r *remotes) lookUp(name string) (*link.Backend, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.arrived == nil {
		r.arrived = make(chan struct{})
	}
	return r.byName[name], r.arrived
}

// find returns the named backend, if it is connected and has not been removed.
func (r *remotes) find(ctx context.Context, gate *gateway.Gate, name string) (*link.Backend, error) {
	away := resources.Fail(http.StatusServiceUnavailable, "Nothing was sent. Ask its owner to start `wirelatch backend` there, and retry.", "backend %q is not connected", name)
	ctx, cancel := context.WithTimeout(ctx, reconnectWait)
	defer cancel()
	backend, arrived := r.lookUp(name)
	for ; backend == nil; backend, arrived = r.lookUp(name) {
		select {
		case <-arrived:
		case <-ctx.Done():
			return nil, away
		}
	}
	switch current, err := gate.Access.IsBackend(context.WithoutCancel(ctx), name, backend.Key); {
	case err != nil:
		return nil, err
	case !current:
		return nil, errors.Join(away, backend.Close())
	}
	return backend, nil
}

// runRemote has the backend of a job's endpoint run op.
func runRemote[In, Out any](ctx context.Context, s *Service, gate *gateway.Gate, job *Job, order resources.Order, op resources.Op[In, Out], in In) (out Out, err error) {
	signed := link.Order{Operation: op.Name, Agent: order.Agent, AuditID: order.AuditID, Endpoint: order.Endpoint}
	if job.Body != nil {
		signed.BodySize, signed.BodySHA256 = job.Body.Size, job.Body.SHA256
	}
	if signed.Arguments, err = json.Marshal(in); err != nil {
		return out, err
	}
	backend, err := s.remotes.find(ctx, gate, job.Endpoint.Backend)
	if err != nil {
		return out, err
	}
	result, err := backend.Send(ctx, signed, order)
	if err != nil {
		return out, fmt.Errorf("backend %q: %w", backend.Name, err)
	}
	err = json.Unmarshal(result, &out)
	return out, err
}
