package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Proxy returns a transport that sends every request through the gateway,
// whatever the proxy variables say.
func (c *Client) Proxy(outline *agentapi.Outline) (*http.Transport, error) {
	proxy, err := url.Parse(c.url)
	if err != nil {
		return nil, fmt.Errorf("%w; correct WIRELATCH_URL", err)
	}
	proxy.User = url.UserPassword(outline.Agent, c.token)
	return &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: Trusting(outline.CA), DisableKeepAlives: true}, nil
}

// DatabaseURL leads to an endpoint through the gateway's Postgres listener. It
// leaves TLS to the caller.
func (c *Client) DatabaseURL(outline *agentapi.Outline, endpoint string) string {
	address := outline.Postgres
	// An environment with the same token knows best where the listener is seen from here.
	if given, err := url.Parse(os.Getenv("DATABASE_URL")); err == nil {
		if password, _ := given.User.Password(); password == c.token {
			address = given.Host
		}
	}
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(outline.Agent, c.token), Host: address, Path: endpoint, RawQuery: "sslmode=disable"}).String()
}

// Trusting adds a CA, in PEM, to the system's roots.
func Trusting(ca string) *tls.Config {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(ca))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}
