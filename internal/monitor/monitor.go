// Package monitor answers Prometheus and an orchestrator's probes. It only reads,
// and tells nothing that an agent wrote.
package monitor

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/gateway"
)

const (
	// lookUpTimeout keeps a scrape from waiting on a store or a secret's source that hangs.
	lookUpTimeout = 2 * time.Second

	requestTimeout, idleTimeout = 30 * time.Second, 2 * time.Minute
)

// A Subject is the gateway that is monitored.
type Subject struct {
	Gate  *gateway.Gate // with a Meter
	Feeds []*audit.Feed

	// StaleConfig reports whether the files on disk have failed to load.
	StaleConfig func() bool
}

// A Monitor reports that the gateway is starting, until it has a subject.
type Monitor struct {
	Address netip.AddrPort

	server  http.Server
	subject atomic.Pointer[Subject]
	serving sync.WaitGroup
}

// Listen serves until [Monitor.Close].
func Listen(address string, log *slog.Logger) (*Monitor, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	m, routes := &Monitor{Address: listener.Addr().(*net.TCPAddr).AddrPort()}, http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry(), promhttp.HandlerOpts{DisableCompression: true}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", m.ready)
	m.server = http.Server{
		Handler: routes, ReadHeaderTimeout: requestTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	m.serving.Go(func() {
		if err := m.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the monitor's listener has failed", "error", err)
		}
	})
	return m, nil
}

// Watch is for when the gateway has begun to serve.
func (m *Monitor) Watch(subject Subject) { m.subject.Store(&subject) }

// Close ends every connection.
func (m *Monitor) Close() error {
	defer m.serving.Wait()
	return m.server.Close()
}

// obstacle says why no agent should be sent here, or is empty.
func (s *Subject) obstacle() string {
	switch {
	case s == nil:
		return "starting"
	case s.Gate.Draining():
		return "draining"
	case s.Gate.Audit.Err() != nil:
		return "the audit log cannot be written"
	case !s.Gate.Access.Replica.InTouch():
		return "out of touch with the shared state"
	}
	return ""
}

func (m *Monitor) ready(w http.ResponseWriter, _ *http.Request) {
	if obstacle := m.subject.Load().obstacle(); obstacle != "" {
		http.Error(w, obstacle, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}
