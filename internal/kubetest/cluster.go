package kubetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

const startTimeout = 2 * time.Minute

// A Cluster is an API server and its one node.
type Cluster struct {
	URL string

	// CAFile vouches for the server. It is also the client certificate of
	// [CertificateUser], whose key is in KeyFile.
	CAFile, KeyFile string

	Kubelet *Kubelet

	dir     string
	client  *http.Client
	servers []*exec.Cmd
	running sync.WaitGroup
	exited  chan error
}

func (c *Cluster) start(etcd, apiServer string) (err error) {
	if c.dir, err = os.MkdirTemp("", "kubetest"); err != nil {
		return err
	}
	c.CAFile, c.KeyFile, c.exited = filepath.Join(c.dir, "ca.pem"), filepath.Join(c.dir, "key.pem"), make(chan error, 2)
	tokens := filepath.Join(c.dir, "tokens.csv")
	port, portError := scratchpg.FreePort()
	if err := errors.Join(portError, c.writeCertificate(), os.WriteFile(tokens, []byte(Token+","+TokenUser+",1,system:masters\n"), 0o600)); err != nil {
		return err
	}
	c.URL = "https://127.0.0.1:" + strconv.Itoa(port)

	// etcd takes a socket's name in the form of a host and port.
	const store, peer = "unix://store:0", "unix://peer:0"
	err = errors.Join(
		c.run(etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=error", "--heartbeat-interval=10", "--election-timeout=100",
			"--listen-client-urls="+store, "--advertise-client-urls="+store,
			"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer),
		c.await(func() bool { _, err := os.Stat(filepath.Join(c.dir, "store:0")); return err == nil }),
		c.run(apiServer, "--etcd-servers="+store, "--cert-dir=.", "--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(port),
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24",
			"--tls-cert-file="+c.CAFile, "--tls-private-key-file="+c.KeyFile, "--client-ca-file="+c.CAFile,
			"--token-auth-file="+tokens, "--authorization-mode=RBAC", "--allow-privileged", "--kubelet-preferred-address-types=InternalIP",
			"--service-account-issuer="+c.URL, "--service-account-key-file="+c.KeyFile, "--service-account-signing-key-file="+c.KeyFile),
	)
	if err != nil {
		return err
	}
	if err := c.await(func() bool { status, _, _ := c.do("GET", "/readyz", ""); return status == http.StatusOK }); err != nil {
		return err
	}
	return c.addNode()
}

func (c *Cluster) run(program string, args ...string) error {
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.Command(program, args...)
	server.Dir, server.Env, server.Stdout, server.Stderr, server.SysProcAttr = c.dir, []string{"GOGC=400"}, log, log, endingWithParent()
	if err := server.Start(); err != nil {
		return err
	}
	c.servers = append(c.servers, server)
	c.running.Go(func() { c.exited <- errors.Join(fmt.Errorf("%s ended", program), server.Wait()) })
	return nil
}

func (c *Cluster) await(ready func() bool) error {
	for deadline := time.After(startTimeout); !ready(); {
		var err error
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-deadline:
			err = errors.New("the cluster did not become ready")
		case err = <-c.exited:
		}
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		return fmt.Errorf("%w; its log ends:\n%s", err, log[max(0, len(log)-4000):])
	}
	return nil
}

func (c *Cluster) addNode() error {
	c.Kubelet = startKubelet()
	return c.Create("/api/v1/nodes", fmt.Sprintf(`{"metadata":{"name":%q},"status":{
		"addresses":[{"type":"InternalIP","address":"127.0.0.1"}],"allocatable":{"cpu":"2","memory":"1Gi"},
		"daemonEndpoints":{"kubeletEndpoint":{"Port":%d}}}}`, Node, c.Kubelet.server.Listener.Addr().(*net.TCPAddr).Port))
}

// Create adds an object, given as JSON, to the collection at the path.
func (c *Cluster) Create(path, object string) error {
	status, reply, err := c.do("POST", path, object)
	if err == nil && status != http.StatusCreated {
		err = fmt.Errorf("POST %s: %s", path, reply)
	}
	return err
}

func (c *Cluster) stop() {
	for _, server := range c.servers {
		_ = server.Process.Kill() // it may have ended already
	}
	c.running.Wait()
	if c.Kubelet != nil {
		c.Kubelet.server.Close()
	}
	_ = os.RemoveAll(c.dir) // a temporary folder
}

// writeCertificate makes the one self-signed certificate that serves every purpose.
func (c *Cluster) writeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: CertificateUser, Organization: []string{"system:masters"}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"kubernetes"},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	keyBytes, err := x509.MarshalECPrivateKey(key)
	certificatePEM, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), x509.NewCertPool()
	roots.AppendCertsFromPEM(certificatePEM)
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: time.Minute}
	return errors.Join(err, os.WriteFile(c.CAFile, certificatePEM, 0o600),
		os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyBytes}), 0o600))
}
