package conformance

import (
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A webRequest is a POST to an endpoint of kind http.
type webRequest struct {
	plain, http2 bool
	attributes   string // of the endpoint
	verb         string
	path, body   string
	contentType  string // JSON by default
}

func plainHTTP(t *testing.T) subject {
	return webRequest{plain: true, verb: "post", body: marker}.start(t)
}
func httpsOne(t *testing.T) subject { return webRequest{verb: "post", body: marker}.start(t) }
func httpsTwo(t *testing.T) subject {
	return webRequest{http2: true, verb: "post", body: marker}.start(t)
}

// start counts even a connection as reaching the upstream.
func (w webRequest) start(t *testing.T) subject {
	var connected atomic.Bool
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	upstream.Config.ConnState = func(net.Conn, http.ConnState) { connected.Store(true) }
	t.Cleanup(upstream.Close)
	if w.plain {
		upstream.Start()
	} else {
		upstream.StartTLS()
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})
		w.attributes += fmt.Sprintf("\nca_file = %q", gatewaytest.File(t, string(certificate)))
	}
	return subject{
		hcl: fmt.Sprintf("endpoint \"http\" \"api\" {\n hosts = [%q]\n %s\n}", upstream.URL, w.attributes), endpoint: "api", verb: w.verb, otherUse: "head",
		connect: func(g *gatewaytest.Gateway) func() error {
			transport := &http.Transport{Proxy: http.ProxyURL(g.ProxyURL("coder")), TLSClientConfig: &tls.Config{RootCAs: g.Roots()}, ForceAttemptHTTP2: w.http2}
			t.Cleanup(transport.CloseIdleConnections)
			return func() error { return w.send(&http.Client{Transport: transport}, upstream.URL) }
		},
		reached: connected.Load,
	}
}

func (w webRequest) send(client *http.Client, base string) error {
	response, err := client.Post(base+w.path, cmp.Or(w.contentType, "application/json"), strings.NewReader(w.body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusNoContent || response.ProtoAtLeast(2, 0) != w.http2) {
		err = fmt.Errorf("%s %s: %s", response.Proto, response.Status, reply)
	}
	return err
}
