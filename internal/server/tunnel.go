package server

import (
	"context"
	"net"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/tunnel"
	"github.com/wirelatch/wirelatch/internal/config"
)

// openTunnel does nothing without a wireguard block.
func (s *Server) openTunnel(settings config.Settings) (err error) {
	if settings.WireGuard.Listen == "" {
		return nil
	}
	if s.tunnel, err = tunnel.Open(settings, s.state.Keys); err == nil {
		s.closers = append(s.closers, s.tunnel)
	}
	return err
}

// withPeers has a protocol serve the tunnel's connections beside its listener's.
func (s *Server) withPeers(p protocol) service {
	if s.tunnel == nil {
		return p.serve
	}
	door, tunnelled := map[string]tunnel.Door{"postgres": s.tunnel.Postgres, "proxy": s.tunnel.Web}[p.attribute]
	if !tunnelled {
		return p.serve
	}
	return func(ctx context.Context, gate *gateway.Gate, listener net.Listener) error {
		return p.serve(ctx, gate, door.Join(listener))
	}
}
