package tool

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/sandbox"
	"github.com/wirelatch/wirelatch/resources/tool/bridge"
)

const maxConnections = 64

// A Way leads from a tool back to the gateway, where it is the agent that called it.
type Way struct {
	// Address is the proxy's, as agents know it.
	Address string
	TLS     bool

	Token string
	CA    []byte

	// Placeholders are variables, as NAME=value.
	Placeholders []string
}

// useProxy tells the tool of its proxy, and of the file that has the authorities.
func (l *launch) useProxy(address, bundle string) {
	l.spec.Env = append(append(l.spec.Env, l.way.Placeholders...), agentenv.ForTool(l.call.Agent, l.way.Token, address, bundle)...)
}

func (l *launch) listenOnHost(ctx context.Context, bundle string) (string, error) {
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	if runtime.GOOS == "linux" {
		address.IP = bridge.Host[:]
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return "", err
	}
	l.inBackground(ctx, func(ctx context.Context) { l.forward(ctx, listener) })
	l.useProxy(listener.Addr().String(), bundle)
	return listener.Addr().String(), os.WriteFile(bundle, agentenv.Bundle(l.way.CA), 0o600)
}

// inBackground ends work, and waits for it, once the tool has run.
func (l *launch) inBackground(ctx context.Context, work func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	l.afterwards(func() {
		cancel()
		<-done
	})
}

// forward joins each of the tool's connections to one with the gateway, until ctx ends.
func (l *launch) forward(ctx context.Context, listener *net.TCPListener) {
	context.AfterFunc(ctx, func() { listener.Close() })
	var connections errgroup.Group
	connections.SetLimit(maxConnections)
	defer connections.Wait() //nolint:errcheck // the tool hears of a failure by its connection's end
	for {
		inside, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		connections.Go(func() error {
			defer inside.Close()
			outside, err := l.dialGateway(ctx)
			if err != nil {
				return err
			}
			defer context.AfterFunc(ctx, func() {
				inside.Close()
				outside.Close()
			})()
			sandbox.Splice(inside, outside)
			return nil
		})
	}
}

func (l *launch) dialGateway(ctx context.Context) (sandbox.Stream, error) {
	address := l.way.Address
	if backend := l.call.Config.Backend; backend != nil {
		address = backend.Gateway // and nowhere else, whatever the gateway says
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if !l.way.TLS {
		return conn.(*net.TCPConn), nil
	}
	settings := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	settings.RootCAs.AppendCertsFromPEM(l.way.CA)
	settings.ServerName, _, _ = net.SplitHostPort(l.way.Address)
	return tls.Client(conn, settings), nil
}
