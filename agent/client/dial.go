package client

import (
	"context"
	"net"
)

// DialWith has dial open the client's connections. Call it before the first is needed.
func (c *Client) DialWith(dial func(ctx context.Context, address string) (net.Conn, error)) {
	c.transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }
}
