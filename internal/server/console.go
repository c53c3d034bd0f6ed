package server

import (
	"context"
	"fmt"
	"net"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/console/site"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
)

// listenForPeople binds the web console and the operator's socket.
func (s *Server) listenForPeople(settings config.Settings, dialer *gateway.Dialer) error {
	listeners, err := site.Listen(settings.ConsoleSettings)
	if err != nil {
		return fmt.Errorf("%w; choose another address with gateway { console = ... }", err)
	}
	for _, listener := range listeners {
		s.services[listener] = func(ctx context.Context, gate *gateway.Gate, listener net.Listener) error {
			return s.Console.Serve(ctx, listener, console.SignedAPI(gate))
		}
		dialer.Listeners = append(dialer.Listeners, listener.Addr().(*net.TCPAddr).AddrPort())
	}
	socket, err := console.Listen(settings.StateDir)
	if err == nil {
		s.services[socket] = func(ctx context.Context, gate *gateway.Gate, listener net.Listener) error {
			return console.Serve(ctx, gate, s.Console, listener)
		}
	}
	return err
}
