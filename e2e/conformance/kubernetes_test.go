package conformance

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const podsPath = "/api/v1/namespaces/dev/pods"

func kubernetesCreate(t *testing.T) subject {
	return kubernetes(t, webRequest{verb: "create", path: podsPath, body: `{"metadata":{"name":"` + marker + `"}}`})
}

func kubernetesExec(t *testing.T) subject {
	return kubernetes(t, webRequest{verb: "exec", path: podsPath + "/web/exec?command=" + marker})
}

// kubernetes counts even a connection as reaching the server.
func kubernetes(t *testing.T, request webRequest) subject {
	var connected atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	server.Config.ConnState = func(net.Conn, http.ConnState) { connected.Store(true) }
	server.StartTLS()
	t.Cleanup(server.Close)
	kubeconfig := fmt.Sprintf(`{contexts: [{name: a, context: {cluster: a, user: a}}], users: [{name: a, user: {token: real-token}}],
		clusters: [{name: a, cluster: {server: %q, certificate-authority: %q}}]}`,
		server.URL, gatewaytest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	return subject{
		hcl:      fmt.Sprintf(`endpoint "kubernetes" "prod" { kubeconfig = %q }`, gatewaytest.File(t, kubeconfig)),
		endpoint: "prod", verb: request.verb, otherUse: "watch",
		connect: func(g *gatewaytest.Gateway) func() error {
			client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(g.ProxyURL("coder")), TLSClientConfig: &tls.Config{RootCAs: g.Roots()}}}
			t.Cleanup(client.CloseIdleConnections)
			return func() error { return request.send(client, "https://prod.k8s.wirelatch.internal") }
		},
		reached: connected.Load,
	}
}
