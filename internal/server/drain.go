package server

import "context"

// Drain has a running server refuse new work, and waits for what is under way
// until the drain_timeout has passed or ctx ends. End [Server.Run] next.
func (s *Server) Drain(ctx context.Context) {
	limit := s.Gate.Config().Gateway.DrainTimeout
	s.Gate.Log.Info("shutting down once the work under way is over; a second signal ends it now", "limit", limit)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if !s.Gate.Drain(ctx) {
		s.Gate.Log.Warn("ending the work that is left", "connections", len(s.Gate.Connections()))
	}
}
