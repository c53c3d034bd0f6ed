package run

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"

	"github.com/wirelatch/wirelatch/internal/netstack"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// connect has the gateway's listeners answer inside the sandbox, at the addresses
// and under the names that the agent's variables give.
func (g *Gateway) connect(spec *sandbox.Spec) error {
	listeners, err := g.listeners()
	if err != nil {
		return err
	}
	machine, err := os.Hostname()
	if err != nil {
		return err
	}
	hosts := "127.0.0.1 localhost\n::1 localhost\n127.0.0.1 " + machine + "\n"
	for inside, outside := range listeners {
		host, portText, _ := net.SplitHostPort(inside)
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil {
			return fmt.Errorf("the gateway's address %q: %w", inside, err)
		}
		address, err := netip.ParseAddr(host)
		if err != nil {
			address, hosts = netip.AddrFrom4([4]byte{127, 0, 0, 1}), hosts+"127.0.0.1 "+host+"\n"
		}
		spec.Listeners = append(spec.Listeners, sandbox.Listener{
			Address: netip.AddrPortFrom(address.Unmap(), uint16(port)),
			Serve: func(ctx context.Context, conn *net.TCPConn) {
				defer conn.Close()
				if gateway, err := g.dial(ctx, outside); err == nil {
					sandbox.Splice(conn, gateway)
				}
			},
		})
	}
	spec.Paths = append(spec.Paths,
		sandbox.Path{Name: "/etc/hosts", Access: sandbox.Replaced, Text: hosts},
		sandbox.Path{Name: "/etc/resolv.conf", Access: sandbox.Replaced, Text: "nameserver " + netstack.Gateway().String() + "\n"})
	return nil
}

func (g *Gateway) dial(ctx context.Context, address string) (*net.TCPConn, error) {
	conn, err := g.open(ctx, address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
