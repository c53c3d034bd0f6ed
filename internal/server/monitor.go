package server

import (
	"fmt"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/monitor"
)

// openMonitor comes first and closes last, so that probes are answered while the state opens and closes.
func (s *Server) openMonitor(settings config.Settings, parts *gateway.Parts) (err error) {
	if settings.Monitor == "" {
		return nil
	}
	if s.monitor, err = monitor.Listen(settings.Monitor, parts.Log); err != nil {
		return fmt.Errorf("%w; choose another address with gateway { monitor = ... }", err)
	}
	s.closers = append(s.closers, s.monitor)
	parts.Meter, parts.Dialer.Listeners = new(gateway.Meter), append(parts.Dialer.Listeners, s.monitor.Address)
	return nil
}

func (s *Server) reportServing() {
	if s.monitor != nil {
		s.monitor.Watch(monitor.Subject{Gate: s.Gate, Feeds: s.feeds, StaleConfig: s.stale.Load})
	}
}
