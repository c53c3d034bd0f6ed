package credentials

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// maxAnswer bounds what is read from a command, from Vault or from a token service.
const maxAnswer = 1 << 20

// Egress is how the gateway reaches the places that its secrets come from. It
// honours the process's proxy variables unless they lead to a gateway, as they do
// in a shell that has run `wirelatch env`.
type Egress struct {
	// Self is each host:port that the gateway's own proxy is known by.
	Self []string

	// Roots, if set, returns the authorities to trust; nil means the system's.
	Roots func() (*x509.CertPool, error)
}

func (e Egress) isGateway(proxy *url.URL) bool {
	password, _ := proxy.User.Password()
	return slices.Contains(e.Self, strings.ToLower(proxy.Host)) || (password != "" && password == os.Getenv("WIRELATCH_TOKEN"))
}

// proxy is never one for loopback.
func (e Egress) proxy(request *http.Request) (*url.URL, error) {
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(request.URL)
	if proxy == nil || e.isGateway(proxy) {
		return nil, err
	}
	return proxy, nil
}

// Client follows no redirect, which could carry a secret to another host.
func (e Egress) Client() (_ *http.Client, err error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if e.Roots != nil {
		settings.RootCAs, err = e.Roots()
	}
	return &http.Client{
		Transport:     &http.Transport{Proxy: e.proxy, TLSClientConfig: settings, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       fetchTimeout,
	}, err
}

// environment is the process's, for a command.
func (e Egress) environment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		_, rest, _ := strings.Cut(value, "://")
		proxy, err := url.Parse("//" + cmp.Or(rest, value))
		return slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy"}, strings.ToLower(name)) && err == nil && e.isGateway(proxy)
	})
}

// IsSafeServiceURL reports whether a secret sent there is encrypted or stays on this machine.
func IsSafeServiceURL(text string) bool {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.User != nil {
		return false
	}
	local := address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
	return address.Scheme == "https" || (address.Scheme == "http" && local)
}
