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
	"github.com/wirelatch/wirelatch/parsers/sql"
)

const protocolName = "postgres"

// A server is what all of a listener's sessions share.
type server struct {
	gate *gateway.Gate

	mu        sync.Mutex
	parsers   map[string]*sql.Parser // by agent, so none can flush another's cache
	databases map[databaseKey]*database
	sessions  map[cancelKey]*session
}

// Serve answers agents until ctx ends, and then ends their sessions.
func Serve(ctx context.Context, gate *gateway.Gate, listener net.Listener) error {
	srv := &server{
		gate:      gate,
		parsers:   map[string]*sql.Parser{},
		databases: map[databaseKey]*database{},
		sessions:  map[cancelKey]*session{},
	}
	defer srv.closeDatabases()
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			connections.Go(func() { srv.handle(ctx, conn) })
		case errors.Is(err, net.ErrClosed):
			return nil
		default: // such as too many open files, which passes
			gate.Log.Error("accepting a Postgres connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (srv *server) handle(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer srv.survivePanic()
	if s := srv.greet(ctx, conn); s != nil {
		s.run(ctx)
	}
}

// survivePanic keeps a fault in one session from ending all the others.
func (srv *server) survivePanic() {
	if cause := recover(); cause != nil {
		srv.gate.Log.Error("a Postgres session crashed", "panic", cause, "stack", string(debug.Stack()))
	}
}

func (srv *server) parser(agent string) *sql.Parser {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if srv.parsers[agent] == nil {
		srv.parsers[agent] = sql.NewParser()
	}
	return srv.parsers[agent]
}
