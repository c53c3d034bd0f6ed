// Package postgres terminates the PostgreSQL protocol on both sides, so that
// every statement is admitted by the gate before the server sees it.
//
// The gateway never answers a statement itself. In place of a refused one it
// sends a message that is sure to fail, and rewrites the error that comes back.
// Transactions and pipelines so behave exactly as after any other error.
package postgres

import (
	"context"
	"errors"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/rawconn"
)

const protocolName = "postgres"

// A server is what all of a listener's sessions share.
type server struct {
	gate *gateway.Gate
	life context.Context

	mu        sync.Mutex
	shares    map[string]*share // by agent
	databases map[databaseKey]*database
	rooms     map[config.Host]*room
	ushers    map[databaseKey]*usher
	sessions  map[cancelKey]*session
}

// Serve answers agents until ctx ends, and then ends their sessions.
func Serve(ctx context.Context, gate *gateway.Gate, listener net.Listener) error {
	srv := &server{
		gate:      gate,
		life:      ctx,
		shares:    map[string]*share{},
		databases: map[databaseKey]*database{},
		rooms:     map[config.Host]*room{},
		ushers:    map[databaseKey]*usher{},
		sessions:  map[cancelKey]*session{},
	}
	defer srv.closeDatabases()
	srv.hearReplicas(ctx)
	gate.OnDrain(srv.endIdleSessions)
	listener = rawconn.Listener{Listener: listener}
	var strangers lobby
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			stay, evict := context.WithCancel(ctx)
			g := &greeting{server: srv, raw: conn, conn: conn, leaveLobby: strangers.enter(evict)}
			connections.Go(func() {
				var s *session
				// A goroutine of its own spares the session the deep stack of its login.
				defer connections.Go(func() {
					defer conn.Close()
					defer srv.survivePanic()
					if s != nil {
						s.run(ctx)
					}
				})
				defer srv.survivePanic()
				defer evict()
				s = g.greet(stay)
			})
		case errors.Is(err, net.ErrClosed):
			return nil
		default: // such as too many open files, which passes
			gate.Log.Error("accepting a Postgres connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// survivePanic keeps a fault in one session from ending all the others.
func (srv *server) survivePanic() {
	if cause := recover(); cause != nil {
		srv.gate.Log.Error("a Postgres session crashed", "panic", cause, "stack", string(debug.Stack()))
	}
}
