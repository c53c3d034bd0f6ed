package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
)

//go:embed https.hcl
var httpsPolicy string

const (
	benchToken = "bench-api-token-0123456789abcdef" //nolint:gosec // for a throwaway server
	mebibyte   = 1 << 20
)

// An httpWay is how a client reaches the API: directly or through the gateway.
type httpWay struct {
	name  string
	proxy *url.URL
	roots *x509.CertPool
	token string
}

func (w httpWay) transport() *http.Transport {
	return &http.Transport{Proxy: http.ProxyURL(w.proxy), TLSClientConfig: &tls.Config{RootCAs: w.roots}}
}

// serveAPI starts handler behind TLS with a gateway in front, and returns its
// URL and the two ways to it. The handler sees only requests with the real token.
func (b *bench) serveAPI(ctx context.Context, handler http.Handler) (base string, ways []httpWay, stop func(), err error) {
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+benchToken {
			http.Error(w, "not the real token", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	api.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	api.EnableHTTP2 = true
	api.StartTLS()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	g, err := b.startGateway(ctx, fmt.Sprintf(httpsPolicy, api.Listener.Addr()), map[string]string{"token": benchToken, "api.pem": string(certificate)})
	if err != nil {
		api.Close()
		return "", nil, nil, err
	}
	stop = func() {
		g.stop()
		api.Close()
	}
	direct := httpWay{name: "direct", roots: x509.NewCertPool(), token: benchToken}
	direct.roots.AddCert(api.Certificate())
	gated := httpWay{name: "Wirelatch", roots: x509.NewCertPool(), token: g.env["API_TOKEN"]}
	bundle, err := os.ReadFile(g.env["SSL_CERT_FILE"])
	if err == nil {
		gated.roots.AppendCertsFromPEM(bundle)
		gated.proxy, err = url.Parse(g.env["HTTPS_PROXY"])
	}
	if err != nil {
		stop()
	}
	return api.URL, []httpWay{direct, gated}, stop, err
}

func benchHTTPS(ctx context.Context, b *bench) error {
	content := make([]byte, 64*mebibyte)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // never fails
	base, ways, stop, err := b.serveAPI(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Query().Get("size"))
		w.Header().Set("Content-Length", strconv.Itoa(size))
		_, _ = w.Write(content[:size]) // the client checks the length
	}))
	if err != nil {
		return err
	}
	defer stop()
	for _, load := range []struct {
		work              string
		size, connections int
		reconnect         bool
		scale             float64
	}{
		{"1 KB, 1 connection (requests/s)", 1000, 1, false, 1},
		{"1 KB, 16 connections (requests/s)", 1000, 16, false, 1},
		{"1 KB, a new connection each (requests/s)", 1000, 1, true, 1},
		{"64 MiB download (MiB/s)", len(content), 1, false, 64},
	} {
		var routes []route
		for _, way := range ways {
			routes = append(routes, route{way.name, func(ctx context.Context) (float64, error) {
				var workers []func(context.Context) error
				for range load.connections {
					transport := way.transport()
					transport.DisableKeepAlives = load.reconnect
					defer transport.CloseIdleConnections()
					workers = append(workers, func(ctx context.Context) error {
						return fetch(ctx, transport, way.token, fmt.Sprintf("%s/files/report?size=%d", base, load.size), load.size)
					})
				}
				rate, err := b.repeat(ctx, workers...)
				return rate * load.scale, err
			}})
		}
		if err := b.compare(ctx, load.work, routes...); err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, transport http.RoundTripper, token, address string, size int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	received, err := io.Copy(io.Discard, response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || received != int64(size)) {
		err = fmt.Errorf("got %s with %d bytes", response.Status, received)
	}
	return err
}
