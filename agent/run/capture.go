package run

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/netstack"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// maxLookups may wait for the gateway at a time. A resolver repeats any others.
const maxLookups = 64

// capture is the network of programs that ignore the proxy variables. The gateway
// says which names exist, and each connection goes to one of its listeners.
func (g *Gateway) capture(ctx context.Context, device *os.File) {
	defer device.Close()
	defer context.AfterFunc(ctx, func() { device.Close() })()
	var names netstack.Names
	out := netstack.NewOutbox()
	defer out.Close()
	stack, err := netstack.New(netstack.Options{
		Out: out, MTU: sandbox.CaptureMTU,
		Resolve: func(name string) (netip.Addr, bool) {
			if _, err := g.route(ctx, agentapi.Destination{Host: name}); err != nil {
				return netip.Addr{}, false
			}
			return names.Address(name), true
		},
		Accept: func(_, to netip.AddrPort) func(net.Conn) {
			host, named := names.Name(to.Addr())
			if !named {
				host = to.Addr().String()
			}
			return g.accept(ctx, agentapi.Destination{Host: host, Port: strconv.Itoa(int(to.Port()))})
		},
	})
	if err != nil {
		return // without its device, the sandbox has only the listeners
	}
	defer stack.Close()
	go func() {
		packets, sizes := [][]byte{make([]byte, sandbox.CaptureMTU)}, []int{0}
		for _, err := out.Read(packets, sizes, 0); err == nil; _, err = out.Read(packets, sizes, 0) {
			_, _ = device.Write(packets[0][:sizes[0]]) // a lost packet is sent again
		}
	}()
	deliver(device, stack)
}

// deliver keeps lookups, which wait for the gateway, from delaying other packets.
func deliver(device *os.File, stack *netstack.Stack) {
	const protocolAt, udp = 9, 17
	packet, lookups := make([]byte, sandbox.CaptureMTU), make(chan struct{}, maxLookups)
	for n, err := device.Read(packet); err == nil; n, err = device.Read(packet) {
		switch {
		case n <= protocolAt || packet[0]>>4 != 4: // the sandbox has no route for IPv6
		case packet[protocolAt] != udp:
			stack.Deliver(packet[:n])
		case len(lookups) < maxLookups:
			lookups <- struct{}{}
			go func(datagram []byte) {
				stack.Deliver(datagram)
				<-lookups
			}(slices.Clone(packet[:n]))
		}
	}
}

func (g *Gateway) route(ctx context.Context, to agentapi.Destination) (agentapi.Route, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return client.Call[agentapi.Route](ctx, g.api, agentapi.RoutePath, to)
}

// accept returns nil to refuse a connection.
func (g *Gateway) accept(ctx context.Context, to agentapi.Destination) func(net.Conn) {
	route, err := g.route(ctx, to)
	if err != nil {
		return nil
	}
	return func(conn net.Conn) {
		defer conn.Close()
		var gateway sandbox.Stream
		if route.Postgres {
			gateway, err = g.dial(ctx, g.postgres)
		} else {
			gateway, err = g.tunnel(ctx, net.JoinHostPort(to.Host, to.Port))
		}
		if err == nil {
			sandbox.Splice(conn.(sandbox.Stream), gateway)
		}
	}
}

// A bufferedStream keeps what was read past the proxy's answer.
type bufferedStream struct {
	sandbox.Stream
	reader *bufio.Reader
}

func (s bufferedStream) Read(p []byte) (int, error) { return s.reader.Read(p) }

// tunnel asks the proxy for a connection, as the program should have. The answer
// has no deadline, since it may wait for a person.
func (g *Gateway) tunnel(ctx context.Context, address string) (sandbox.Stream, error) {
	conn, err := g.dial(ctx, g.proxy)
	if err != nil {
		return nil, err
	}
	s := bufferedStream{Stream: conn}
	if g.proxyTLS != nil {
		s.Stream = tls.Client(conn, g.proxyTLS)
	}
	s.reader = bufio.NewReader(s.Stream)
	if _, err := fmt.Fprintf(s, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: Bearer %s\r\n\r\n", address, g.token()); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	response, err := http.ReadResponse(s.reader, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}
