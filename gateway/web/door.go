package web

import (
	"context"
	"io"
	"net"
	"net/http"

	"github.com/wirelatch/wirelatch/gateway"
)

// Door is the route of a peer that is no agent, and so has no token. It asks
// for an upgrade to the protocol, and then serve must find out who it is. Until
// serve calls known, the connection may have to make way for newer ones.
func Door(protocol string, serve func(ctx context.Context, gate *gateway.Gate, conn net.Conn, known func())) Routes {
	return Routes{doorKey(protocol): func(c *APICall) {
		conn, _, err := http.NewResponseController(c.Writer).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n"); err == nil {
			ctx := c.Request.Context()
			serve(ctx, c.Gate, conn, func() { ctx.Value(connKey{}).(*client).claim(new(gauge)) })
		}
	}}
}

// doorKey is unlike the key of any call, whose method has no colon.
func doorKey(protocol string) string { return "upgrade:" + protocol }

// openDoor reports whether the request was for a [Door], and has then served it.
func (s *server) openDoor(w http.ResponseWriter, r *http.Request) bool {
	if r.Method != http.MethodGet || r.RequestURI != "/" {
		return false
	}
	door := s.routes[doorKey(r.Header.Get("Upgrade"))]
	if door != nil {
		door(&APICall{Writer: w, Request: r, Gate: s.gate})
	}
	return door != nil
}
