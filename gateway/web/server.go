// Package web is the HTTP proxy that agents find in HTTPS_PROXY. It opens each
// tunnel with the gateway's own CA, has a [Dialect] read every request, and
// sends on only what the gate admits.
package web

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/keyed"
	"github.com/wirelatch/wirelatch/internal/rawconn"
)

const (
	headerTimeout  = 15 * time.Second // and that of a TLS handshake
	idleTimeout    = 5 * time.Minute
	maxHeaderBytes = 128 << 10
)

// A Proxy is all that agents reach on the proxy's port.
type Proxy struct {
	Dialects Dialects
	Routes   Routes
}

type server struct {
	gate     *gateway.Gate
	dialects Dialects
	routes   Routes

	// tunnels feeds the server that answers inside CONNECT.
	tunnels   *tunnelListener
	tunnelTLS *tls.Config
	gitTLS    *tls.Config

	allowances keyed.Map[string, allowance] // by agent

	// running is read-locked by each handler, and locked for good at the end.
	running sync.RWMutex
}

// Serve answers on the listener until ctx ends, and returns once every
// connection is closed and every outcome is recorded.
func (p Proxy) Serve(ctx context.Context, gate *gateway.Gate, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{gate: gate, dialects: p.Dialects, routes: p.Routes, tunnels: newTunnelListener(ctx, listener.Addr())}
	s.tunnelTLS = &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return gate.Authority.Leaf(hello.Conn.(*tunnel).host.Name)
		},
	}
	// Over HTTP/2, git 2.39 can deadlock with libcurl at the end of a large request.
	s.gitTLS = s.tunnelTLS.Clone()
	s.gitTLS.NextProtos = []string{"http/1.1"}
	outer, inner := s.httpServer(ctx, s.serveProxy), s.httpServer(ctx, s.serveTunnel)
	inner.Protocols.SetHTTP2(true)
	inner.Protocols.SetUnencryptedHTTP2(true)
	// Every connection can fill both, which are 1 MiB each by default.
	inner.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: 32 << 10, MaxReceiveBufferPerConnection: 256 << 10}

	gate.OnDrain(s.drainStep(ctx, outer, inner))

	var servers sync.WaitGroup
	servers.Go(func() { _ = inner.Serve(s.tunnels) }) // it fails only by being closed
	servers.Go(func() {
		<-ctx.Done()
		outer.Close()
		inner.Close()
	})
	err := outer.Serve(newClientListener(ctx, gate, rawconn.Listener{Listener: listener}))
	if ctx.Err() != nil || gate.Draining() {
		<-ctx.Done()
		err = nil
	}
	stop()
	servers.Wait()
	s.running.Lock()
	return err
}

// reportPanic tells the operator of a fault, which costs only its own request.
func (s *server) reportPanic() {
	switch fault := recover(); fault {
	case nil:
		return
	case http.ErrAbortHandler: // how a response is broken off
	default:
		s.gate.Log.Error("a request failed on a fault in the gateway", "fault", s.gate.Redact(fmt.Sprint(fault)), "stack", string(debug.Stack()))
	}
	panic(http.ErrAbortHandler)
}

type connKey struct{}

func (s *server) httpServer(ctx context.Context, handle http.HandlerFunc) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !s.running.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer s.running.RUnlock()
			defer s.reportPanic()
			handle(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secured, ok := conn.(*tls.Conn); ok {
				conn = secured.NetConn()
			}
			return context.WithValue(ctx, connKey{}, conn)
		},
		Protocols:                    protocols,
		ReadHeaderTimeout:            headerTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		// An agent can cause these at will, so they must not fill the operator's log.
		ErrorLog: slog.NewLogLogger(s.gate.Log.Handler(), slog.LevelDebug),
	}
}
