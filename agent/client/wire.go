package client

import (
	"cmp"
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

// Database leads to an endpoint through the gateway's Postgres listener. The URL
// leaves TLS to the caller.
func (c *Client) Database(outline *agentapi.Outline, endpoint string) (_ string, needsTLS bool) {
	address, needsTLS := outline.Postgres, outline.PostgresTLS
	if given := c.givenDatabase(); given != nil {
		address, needsTLS = given.Host, given.Query().Get("sslmode") != "disable"
	}
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(outline.Agent, c.token), Host: address, Path: endpoint, RawQuery: "sslmode=disable"}).String(), needsTLS
}

// givenDatabase knows where the listener is when seen from a sandbox or through a tunnel.
// It is nil for a URL without the agent's token, which would lead past the gateway.
func (c *Client) givenDatabase() *url.URL {
	given, err := url.Parse(cmp.Or(c.database, os.Getenv("DATABASE_URL")))
	if err != nil {
		return nil
	}
	if password, _ := given.User.Password(); password != c.token {
		return nil
	}
	return given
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
