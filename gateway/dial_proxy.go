package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/replay"
)

// ErrUpstreamProxy means that the endpoint's upstream_proxy opened no tunnel.
var ErrUpstreamProxy = errors.New("the upstream proxy opened no tunnel")

// dial connects to a declared host, by way of the endpoint's proxy if it has one.
func (p *Permit) dial(ctx context.Context, host config.Host, exact bool) (net.Conn, error) {
	if p.endpoint.HTTP == nil || p.endpoint.HTTP.Proxy == nil {
		return p.gate.Dialer.dial(ctx, host, exact)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout+handshakeTimeout)
	defer cancel()
	target := host.Address()
	addresses, err := p.gate.Dialer.permitted(ctx, host, exact)
	switch {
	case errors.Is(err, ErrForbiddenAddress), err != nil && !exact:
		return nil, err
	case !exact:
		// The agent chose this name, and could have it resolve otherwise for the proxy.
		target = addresses[0].String()
	}
	conn, err := p.tunnel(ctx, p.endpoint.HTTP.Proxy, target)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUpstreamProxy, err)
	}
	return conn, nil
}

func (p *Permit) tunnel(ctx context.Context, proxy *config.Proxy, target string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{"User-Agent": {"wirelatch"}}}
	if credential := proxy.Credential; credential != nil {
		login, err := credential.Database.Login(ctx, &p.gate.keeper, proxy.Address())
		if err != nil {
			return nil, err
		}
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.User+":"+login.Password.Reveal())))
	}
	settings, err := p.UpstreamTLS(proxy.Host)
	if err != nil {
		return nil, err
	}
	raw, err := p.gate.Dialer.dial(ctx, proxy.Host, true)
	if err != nil {
		return nil, err
	}
	conn := raw
	if !proxy.Plain {
		conn = tls.Client(raw, settings)
	}
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn, err = askForTunnel(conn, request)
	if !keep() || err != nil {
		raw.Close()
		return nil, errors.Join(ctx.Err(), err)
	}
	return conn, nil
}

func askForTunnel(conn net.Conn, request *http.Request) (net.Conn, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case reader.Buffered() > 0: // a gRPC server speaks first
		early, _ := reader.Peek(reader.Buffered())
		return &replay.Conn{Conn: conn, Ahead: early}, nil
	}
	return conn, nil
}
