package agentenv

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/internal/config"
)

// bundleVariables tell clients whom to trust.
var bundleVariables = []string{
	"SSL_CERT_FILE", // Go, Python, Ruby and whatever else follows OpenSSL
	"CURL_CA_BUNDLE",
	"GIT_SSL_CAINFO",
	"REQUESTS_CA_BUNDLE",
	"PIP_CERT",
	"NODE_EXTRA_CA_CERTS",
	"AWS_CA_BUNDLE",
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundles are where systems keep their roots.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian, Alpine, Arch
	"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",                  // macOS, the BSDs
}

// gatewayMark comes between the system's roots and the gateway's CA.
const gatewayMark = "\n# Wirelatch\n"

func addProxy(b *builder) {
	const origin = "the proxy"
	address, needsTLS := b.config.Gateway.AgentAddress(b.config.Gateway.Proxy)
	proxy := url.URL{Scheme: "http", Host: address}
	if needsTLS {
		proxy.Scheme = "https"
	}
	b.set(origin, proxy.String(), "WIRELATCH_URL")
	b.set(origin, b.token, tokenVariable)
	proxy.User = b.login()
	b.set(origin, proxy.String(), "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
	b.set(origin, strings.Join(append(ownHosts(b.config), address), ","), "NO_PROXY", "no_proxy")
	b.set(origin, "1", "NODE_USE_ENV_PROXY")
	b.Unset = append(b.Unset, "ALL_PROXY", "all_proxy")

	// Most of these replace a client's roots, which it still needs for any host
	// that the gateway passes through.
	bundle := b.writeFile("bundle.pem", Bundle(b.caPEM), public)
	b.set(origin, bundle, bundleVariables...)
	if needsTLS {
		// git and curl keep separate roots for a proxy, and curl has no variable for them.
		b.set(origin, b.caFile, "GIT_PROXY_SSL_CAINFO")
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(b.caFile)
		b.writeFile(".curlrc", fmt.Appendf(nil, "proxy-cacert = \"%s\"\n", quoted), public)
		b.set(origin, b.dir, "CURL_HOME")
	}
}

// ownHosts lets an agent reach the servers that it starts itself, unless an
// endpoint is on loopback too: not every client can tell the two apart by port.
func ownHosts(cfg *config.Config) []string {
	for _, endpoint := range cfg.Endpoints {
		if endpoint.HTTP != nil && slices.ContainsFunc(endpoint.Hosts, func(host config.Host) bool {
			return config.IsLoopback(host.Name) || strings.HasSuffix(host.Name, ".localhost")
		}) {
			return nil
		}
	}
	return []string{"localhost", "127.0.0.1", "::1"}
}

type parsedRoots struct{ text, certificates []byte }

// lastRoots saves each call of a tool the milliseconds that parsing takes.
var lastRoots atomic.Pointer[parsedRoots]

// systemRoots returns the PEM that this machine trusts. SSL_CERT_FILE may be an
// earlier bundle of ours, whose CA is left out.
func systemRoots() []byte {
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...) {
		if content, err := os.ReadFile(path); err == nil {
			roots, _, _ := bytes.Cut(content, []byte(gatewayMark))
			known := lastRoots.Load()
			if known == nil || !bytes.Equal(known.text, roots) {
				known = &parsedRoots{roots, certificatesOf(roots)}
				lastRoots.Store(known)
			}
			return known.certificates
		}
	}
	return nil
}

// certificatesOf leaves out any key that shares their file: the bundle is public.
// Decoding them all would take an eighth of the command's time.
func certificatesOf(text []byte) (certificates []byte) {
	const begin, end, dashes = "-----BEGIN CERTIFICATE-----", "END CERTIFICATE-----", "-----"
	for _, block := range bytes.Split(text, []byte(begin))[1:] {
		if body, rest, _ := bytes.Cut(block, []byte(dashes)); bytes.HasPrefix(rest, []byte(end)) {
			certificates = fmt.Appendf(certificates, "%s%s%s\n", begin, bytes.ReplaceAll(body, []byte("\r"), nil), dashes+end)
		}
	}
	return certificates
}
