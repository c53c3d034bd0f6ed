package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

//go:embed https.hcl
var httpsPolicy string

const pinnedHostPolicy = `
endpoint "http" "api" {
  hosts       = ["%s"]
  passthrough = true
}
allow "pinned" {
  endpoints = [endpoint.api]
  verbs     = ["connect"]
}`

const (
	benchToken = "bench-api-token-0123456789abcdef" //nolint:gosec // for a throwaway server
	mebibyte   = 1 << 20
)

// An httpWay is how a client reaches the API: directly or through a proxy.
type httpWay struct {
	name    string
	base    string
	dial    string // an address to use whatever base names
	proxy   *url.URL
	roots   *x509.CertPool
	token   string
	environ []string // for a program
	pid     pid      // of the gateway
}

func (w httpWay) transport(ctx context.Context) *http.Transport {
	transport := &http.Transport{Proxy: http.ProxyURL(w.proxy), TLSClientConfig: &tls.Config{RootCAs: w.roots}}
	if w.dial != "" {
		transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, w.dial)
		}
	}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	return transport
}

func readRoots(path string) (*x509.CertPool, error) {
	bundle, err := os.ReadFile(path)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	return roots, err
}

// gatewayToAPI puts a gateway in front of the server, and returns the ways around and through it.
func (b *bench) gatewayToAPI(ctx context.Context, policy string, server runningAPI) (direct, gated httpWay, err error) {
	g, err := b.startGateway(ctx, fmt.Sprintf(policy, server.Address), map[string]string{"token": benchToken, "api.pem": server.Authority})
	if err != nil {
		return direct, gated, err
	}
	authority := filepath.Join(g.dir, "api.pem")
	direct = httpWay{name: "direct", base: server.base(), token: benchToken, environ: []string{"GIT_SSL_CAINFO=" + authority}}
	gated = httpWay{name: "Wirelatch", base: server.base(), environ: g.environ(), pid: g.pid}
	gated.token = cmp.Or(g.env["API_TOKEN"], g.env["AWS_ACCESS_KEY_ID"], benchToken) // passthrough swaps nothing
	var errs [3]error
	direct.roots, errs[0] = readRoots(authority)
	gated.roots, errs[1] = readRoots(g.env["SSL_CERT_FILE"])
	gated.roots.AppendCertsFromPEM([]byte(server.Authority)) // for passthrough
	gated.proxy, errs[2] = url.Parse(g.env["HTTPS_PROXY"])
	return direct, gated, errors.Join(errs[:]...)
}

// serveAPI starts the server with a gateway in front, and returns the direct way and then the gateway's.
func (b *bench) serveAPI(ctx context.Context, policy string, a api) (runningAPI, []httpWay, error) {
	server, err := b.startAPI(ctx, a)
	if err != nil {
		return server, nil, err
	}
	direct, gated, err := b.gatewayToAPI(ctx, policy, server)
	return server, []httpWay{direct, gated}, err
}

// A load is one row of a table. Its rate is steps a second, times scale.
type load struct {
	work  string
	scale float64

	// open returns a step for each worker. What it opens ends with the context.
	open func(context.Context, httpWay) ([]step, error)
}

func (b *bench) httpRoute(load load, way httpWay) route {
	return route{way.name, func(ctx context.Context) (float64, error) {
		steps, err := load.open(ctx, way)
		if err != nil {
			return 0, err
		}
		rate, err := b.repeat(ctx, steps...)
		return rate * load.scale, err
	}}
}

func (b *bench) compareWays(ctx context.Context, ways []httpWay, loads ...load) error {
	for _, load := range loads {
		var routes []route
		for _, way := range ways {
			routes = append(routes, b.httpRoute(load, way))
		}
		if err := b.compare(ctx, load.work, routes...); err != nil {
			return err
		}
	}
	return nil
}

// compareAPI measures the loads against the server, behind the policy.
func (b *bench) compareAPI(ctx context.Context, policy string, server api, loads ...load) error {
	_, ways, err := b.serveAPI(ctx, policy, server)
	if err != nil {
		return err
	}
	return b.compareWays(ctx, ways, loads...)
}

var noise = sync.OnceValue(func() []byte {
	content := make([]byte, 64*mebibyte)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // never fails
	return content
})

func serveFile(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.URL.Query().Get("size"))
	w.Header().Set("Content-Length", strconv.Itoa(size))
	_, _ = w.Write(noise()[:size]) // the client checks the length
}

func file(size int) call {
	return call{method: http.MethodGet, path: "/files/report?size=" + strconv.Itoa(size), answer: size}
}

func benchHTTPS(ctx context.Context, b *bench) error {
	server, ways, err := b.serveAPI(ctx, httpsPolicy, api{Name: "files"})
	if err != nil {
		return err
	}
	if b.ironProxy != "" {
		peer, err := b.ironToAPI(ctx, server)
		if err != nil {
			return err
		}
		ways = slices.Insert(ways, 1, peer)
	}
	multiplexed, large := file(1000), file(64*mebibyte)
	multiplexed.http2, large.http2 = true, true
	return b.compareWays(ctx, ways, append(httpsLoads(),
		load{"HTTP/2, 1 KB, 16 streams (requests/s)", 1, multiplexed.from(16)},
		load{"HTTP/2, 64 MiB download (MiB/s)", 64, large.from(1)},
	)...)
}

func httpsLoads() []load {
	reconnecting := file(1000)
	reconnecting.reconnect = true
	return []load{
		{"1 KB, 1 connection (requests/s)", 1, file(1000).from(1)},
		{"1 KB, 16 connections (requests/s)", 1, file(1000).from(16)},
		{"1 KB, a new connection each (requests/s)", 1, reconnecting.from(1)},
		{"64 MiB download (MiB/s)", 64, file(64 * mebibyte).from(1)},
	}
}

func benchPassthrough(ctx context.Context, b *bench) error {
	return b.compareAPI(ctx, pinnedHostPolicy, api{Name: "files"},
		load{"1 KB, 1 connection (requests/s)", 1, file(1000).from(1)},
		load{"64 MiB download (MiB/s)", 64, file(64 * mebibyte).from(1)},
	)
}

// A call is a request, and the size of its right answer.
type call struct {
	method, path, contentType string
	body                      []byte
	answer                    int
	http2, reconnect          bool

	sign func(httpWay, *http.Request) error // in place of a bearer token
}

// from has the workers make the call. In HTTP/2 they share a connection.
func (c call) from(workers int) func(context.Context, httpWay) ([]step, error) {
	return func(ctx context.Context, way httpWay) (steps []step, _ error) {
		var transport *http.Transport
		for range workers {
			if transport == nil || !c.http2 {
				transport = way.transport(ctx)
				transport.ForceAttemptHTTP2, transport.DisableKeepAlives = c.http2, c.reconnect
			}
			own := transport
			steps = append(steps, func(ctx context.Context) error { return c.make(ctx, way, own) })
		}
		return steps, nil
	}
}

func (c call) make(ctx context.Context, way httpWay, transport http.RoundTripper) error {
	response, err := c.send(ctx, way, transport)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	received, err := io.Copy(io.Discard, response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || received != int64(c.answer) || c.http2 != (response.ProtoMajor == 2)) {
		err = fmt.Errorf("got %s %s with %d bytes", response.Proto, response.Status, received)
	}
	return err
}

func (c call) send(ctx context.Context, way httpWay, transport http.RoundTripper) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, c.method, way.base+c.path, bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	if c.contentType != "" {
		request.Header.Set("Content-Type", c.contentType)
	}
	if c.sign != nil {
		if err := c.sign(way, request); err != nil {
			return nil, err
		}
	} else if way.token != "" {
		request.Header.Set("Authorization", "Bearer "+way.token)
	}
	return transport.RoundTrip(request)
}

func post(path, body string, answer int) call {
	return call{method: http.MethodPost, path: path, contentType: "application/json", body: []byte(body), answer: answer}
}
