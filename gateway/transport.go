package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/http1"
)

const (
	handshakeTimeout = 10 * time.Second

	// Below the minute after which most load balancers drop an idle connection.
	idleUpstreamTimeout = 50 * time.Second
	idleUpstreamsKept   = 256

	// How much of an HTTP/2 response may arrive before the agent has read it.
	wideWindow, narrowWindow = 1 << 20, 64 << 10
)

// Room is the memory that a response may take.
type Room struct {
	// WideWindow lets HTTP/2 run 1 MiB ahead of the reader, and not just 64 KiB.
	WideWindow bool

	// WholeBody says that all of the request's body is in memory.
	WholeBody bool

	Reserve scrub.Budget
}

// RoundTrip sends a request to the endpoint, with its real credential. It is
// the only way upstream for HTTP, and may change the request.
func (p *Permit) RoundTrip(request *http.Request, room Room) (*http.Response, error) {
	pooled, ok := p.gate.pools.Load(p.endpoint.Definition)
	if !ok {
		pooled, _ = p.gate.pools.LoadOrStore(p.endpoint.Definition, newPool(*p))
	}
	pool := pooled.(*pool)
	var transport http.RoundTripper = &pool.narrow
	switch {
	case p.holdID != "" || request.Header["Upgrade"] != nil:
		transport = &pool.unshared
	case room.WholeBody && request.ProtoMajor == 1 && 0 <= request.ContentLength && request.ContentLength <= http1.MaxBody:
		transport = &pool.small
	case room.WideWindow:
		transport = &pool.wide
	}
	return p.exchange(request, transport, room.Reserve)
}

// dropPools closes the connections of endpoints that have changed or gone.
func (g *Gate) dropPools() {
	for definition, pooled := range g.pools.Range {
		if pool := pooled.(*pool); !sameEndpoint(pool.permit.endpoint, g.Config()) {
			g.pools.Delete(definition)
			pool.wide.closeIdle()
			pool.narrow.closeIdle()
			pool.small.CloseIdleConnections()
		}
	}
}

// A pool keeps one endpoint's connections.
type pool struct {
	// permit is the first that was given. All permits of one endpoint dial alike.
	permit   Permit
	sessions tls.ClientSessionCache

	wide, narrow versions
	small        http1.Client

	// A GET that a kept connection fails to answer is sent again. What a person
	// has approved once, or starts a session, so gets a connection of its own.
	unshared versions
}

type versions struct{ http1, http2, plainHTTP2 *http.Transport }

func (v *versions) closeIdle() {
	v.http1.CloseIdleConnections()
	v.http2.CloseIdleConnections()
	v.plainHTTP2.CloseIdleConnections()
}

func newPool(permit Permit) *pool {
	var only1, http2, plainHTTP2 http.Protocols
	only1.SetHTTP1(true)
	http2.SetHTTP1(true)
	http2.SetHTTP2(true)
	plainHTTP2.SetUnencryptedHTTP2(true)
	p := &pool{permit: permit, sessions: tls.NewLRUClientSessionCache(0)}
	windowless := p.transport(&only1, 0, "http/1.1")
	withWindow := func(window int) versions {
		return versions{windowless, p.transport(&http2, window, "h2", "http/1.1"), p.transport(&plainHTTP2, window)}
	}
	p.wide, p.narrow = withWindow(wideWindow), withWindow(narrowWindow)
	p.unshared = versions{p.transport(&only1, 0, "http/1.1"), p.transport(&http2, narrowWindow, "h2", "http/1.1"), p.transport(&plainHTTP2, narrowWindow)}
	p.unshared.http1.DisableKeepAlives, p.unshared.http2.DisableKeepAlives, p.unshared.plainHTTP2.DisableKeepAlives = true, true, true
	p.small.MaxIdle, p.small.IdleTimeout = idleUpstreamsKept, idleUpstreamTimeout
	p.small.Dial = func(r *http.Request) (*http1.Conn, error) {
		conn, _, err := p.dial(r.Context(), config.HostOf(r.URL.Host, r.URL.Scheme == "http"), []string{"http/1.1"})
		return conn, err
	}
	return p
}

func (p *pool) transport(protocols *http.Protocols, window int, offered ...string) *http.Transport {
	dial := func(plain bool) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, secured, err := p.dial(ctx, config.HostOf(address, plain), offered)
			switch {
			case err != nil:
				return nil, err
			case secured != nil && secured.ConnectionState().NegotiatedProtocol == "h2":
				return secured, nil // net/http finds HTTP/2 only in this type
			}
			return conn, nil
		}
	}
	return &http.Transport{
		Protocols:              protocols,
		DialContext:            dial(true),
		DialTLSContext:         dial(false),
		DisableCompression:     true,
		MaxIdleConns:           idleUpstreamsKept,
		MaxIdleConnsPerHost:    idleUpstreamsKept,
		IdleConnTimeout:        idleUpstreamTimeout,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: http.DefaultMaxHeaderBytes,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: window},
	}
}

// RoundTrip speaks the version that the agent chose, since upgrades need
// HTTP/1.1 and gRPC needs HTTP/2.
func (v *versions) RoundTrip(request *http.Request) (*http.Response, error) {
	// On the strength of these, as it spells them, net/http would send a write twice.
	for name, respelled := range idempotencyHeaders {
		if values, ok := request.Header[name]; ok {
			delete(request.Header, name)
			request.Header[respelled] = values
		}
	}
	switch {
	case request.ProtoMajor < 2:
		return v.http1.RoundTrip(request)
	case request.URL.Scheme == "http":
		return v.plainHTTP2.RoundTrip(request)
	default:
		return v.http2.RoundTrip(request)
	}
}

var idempotencyHeaders = map[string]string{"Idempotency-Key": "idempotency-key", "X-Idempotency-Key": "x-idempotency-key"}

func (p *pool) dial(ctx context.Context, host config.Host, offered []string) (*http1.Conn, *tls.Conn, error) {
	settings, err := p.settingsFor(host, offered)
	if err != nil {
		return nil, nil, err
	}
	socket, err := p.permit.Dial(ctx, host)
	if err != nil {
		return nil, nil, err
	}
	conn, secured := http1.NewConn(socket, settings)
	if secured != nil {
		ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
		defer cancel()
		if err := secured.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, nil, err
		}
	}
	return conn, secured, nil
}

// settingsFor returns nil for a host without TLS.
func (p *pool) settingsFor(host config.Host, offered []string) (*tls.Config, error) {
	if host.Plain {
		return nil, nil
	}
	settings, err := p.permit.UpstreamTLS(host)
	settings.NextProtos = offered
	if credential := p.permit.endpoint.Credential; credential != nil && credential.Certificate != nil {
		settings.GetClientCertificate = func(asked *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return credential.Certificate(asked.Context(), &p.permit.gate.keeper)
		}
	} else {
		settings.ClientSessionCache = p.sessions // a resumed session would outlive a rotated certificate
	}
	return settings, err
}
