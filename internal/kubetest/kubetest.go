// Package kubetest gives each test its own namespace on a real kube-apiserver
// and etcd, with a stand-in kubelet for exec, logs and port-forward. All of it
// is on loopback. No controller runs, so nothing happens to an object by itself.
package kubetest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// The cluster's logins, both of which may do anything.
const (
	Token           = "kubetest-real-admin-token"
	TokenUser       = "token-admin"
	CertificateUser = "certificate-admin"
)

// Node is the stand-in kubelet's.
const Node = "node-1"

var (
	shared     Cluster
	starting   sync.Once
	startError error
	namespaces atomic.Int64
)

// Main runs a package's tests, then stops the cluster if any of them used it.
func Main(m *testing.M) {
	code := m.Run()
	Stop()
	os.Exit(code)
}

// Stop is for a TestMain that has other servers to stop too.
func Stop() { shared.stop() }

// Start returns the cluster, which it starts the first time.
func Start(etcd, apiServer string) (*Cluster, error) {
	starting.Do(func() { startError = shared.start(etcd, apiServer) })
	return &shared, startError
}

// A Namespace belongs to one test.
type Namespace struct {
	*Cluster
	Name string
}

// New creates a namespace, on a cluster that it starts the first time.
func New(t testing.TB) Namespace {
	t.Helper()
	if _, err := Start(program(t, "etcd"), program(t, "kube-apiserver")); err != nil {
		t.Fatal(err)
	}
	ns := Namespace{&shared, fmt.Sprintf("test%d", namespaces.Add(1))}
	ns.Must(t, "POST", "/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":%q}}`, ns.Name))
	ns.Must(t, "POST", ns.Path("serviceaccounts"), `{"metadata":{"name":"default"}}`)
	return ns
}

// Path is the URL path of something of the core group, such as "pods/web".
func (ns Namespace) Path(rest string) string { return "/api/v1/namespaces/" + ns.Name + "/" + rest }

// RunPod creates a pod that is ready on [Node]. It has no address, so nothing
// can be dialled in its name.
func (ns Namespace) RunPod(t testing.TB, name string) {
	t.Helper()
	ns.Must(t, "POST", ns.Path("pods"), fmt.Sprintf(
		`{"metadata":{"name":%q,"labels":{"app":%[1]q}},"spec":{"nodeName":%q,"containers":[{"name":"main","image":"none"}]}}`, name, Node))
	ns.Must(t, "PATCH", ns.Path("pods/"+name+"/status"), `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
}

// Exists reports whether the server has an object at the path.
func (c *Cluster) Exists(t testing.TB, path string) bool {
	t.Helper()
	status, reply := c.Do(t, "GET", path, "")
	if status != http.StatusOK && status != http.StatusNotFound {
		t.Fatalf("GET %s: %d %s", path, status, reply)
	}
	return status == http.StatusOK
}

// Must is [Cluster.Do] for a request that has to succeed.
func (c *Cluster) Must(t testing.TB, method, path, body string) string {
	t.Helper()
	status, reply := c.Do(t, method, path, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	return reply
}

// Do sends JSON, or a merge patch, straight to the API server.
func (c *Cluster) Do(t testing.TB, method, path, body string) (status int, reply string) {
	t.Helper()
	status, reply, err := c.do(method, path, body)
	if err != nil {
		t.Fatal(err)
	}
	return status, reply
}

func (c *Cluster) do(method, path, body string) (int, string, error) {
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+Token)
	request.Header.Set("Content-Type", cmp.Or(map[string]string{"PATCH": "application/merge-patch+json"}[method], "application/json"))
	response, err := c.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	var reply bytes.Buffer
	_, err = io.Copy(&reply, response.Body)
	return response.StatusCode, reply.String(), err
}

// Transport trusts the API server, and adds no login.
func (c *Cluster) Transport() http.RoundTripper { return c.client.Transport }
