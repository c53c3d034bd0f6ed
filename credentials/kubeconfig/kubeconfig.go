// Package kubeconfig logs in to a Kubernetes cluster as an operator's kubeconfig
// says. Like every credential it reads nothing until it is handed a keeper, and
// the keeper learns each token, so that none is logged or passed back.
package kubeconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	api "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/wirelatch/wirelatch/credentials"
)

// A File is one context of a kubeconfig. Changes to it take effect by themselves.
type File struct {
	Path string

	// Context may be empty if the file has only one. Its current-context is never
	// followed, or kubectl config use-context would point the policy at another cluster.
	Context string

	// Egress is for an exec plugin.
	Egress credentials.Egress

	latest atomic.Pointer[Cluster]
}

// A Cluster is where a context leads.
type Cluster struct {
	Server *url.URL

	// ServerName is the name in the server's certificate.
	ServerName string

	// Authority is PEM, or nil for the system's roots.
	Authority []byte

	text   string // of the file that it was read from
	dir    string
	egress credentials.Egress
	user   api.AuthInfo
	exec   *plugin
}

// ParseServer reads the address of an API server, which may have a path.
func ParseServer(text string) (*url.URL, error) {
	server, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || server.Hostname() == "" || *server != (url.URL{Scheme: "https", Host: server.Host, Path: server.Path}) {
		return nil, errors.New(`a server is written "https://k8s.internal:6443"`)
	}
	return server, nil
}

// Address points a request at an API server, below the server's own path.
func Address(request *http.Request, server *url.URL) {
	request.Host, request.URL.Host = server.Host, server.Host
	request.URL.Path, request.URL.RawPath = server.Path+request.URL.Path, server.EscapedPath()+request.URL.EscapedPath()
}

// Open returns the cluster that the file names now. It runs no plugin.
func (f *File) Open(ctx context.Context, keeper *credentials.Keeper) (*Cluster, error) {
	text, err := keeper.Read(ctx, credentials.File(f.Path))
	if err != nil {
		return nil, err
	}
	cluster := f.latest.Load()
	if cluster == nil || cluster.text != text.Reveal() {
		if cluster, err = f.parse(text.Reveal()); err != nil {
			return nil, fmt.Errorf("kubeconfig %s: %w", f.Path, err)
		}
		f.latest.Store(cluster)
	}
	_, err = cluster.storedToken(ctx, keeper)
	return cluster, err
}

func (f *File) parse(text string) (*Cluster, error) {
	var file api.Config
	if yaml.Unmarshal([]byte(text), &file) != nil {
		// The parser's own error may quote a token.
		return nil, errors.New("it is not a valid kubeconfig; kubectl config view --kubeconfig FILE says why")
	}
	var names []string
	for _, named := range file.Contexts {
		names = append(names, named.Name)
	}
	chosen := slices.Index(names, f.Context)
	if f.Context == "" && len(names) == 1 {
		chosen = 0
	}
	if chosen < 0 {
		return nil, fmt.Errorf("set the endpoint's context to one of %q", names)
	}
	pair := file.Contexts[chosen].Context
	cluster := slices.IndexFunc(file.Clusters, func(c api.NamedCluster) bool { return c.Name == pair.Cluster })
	user := slices.IndexFunc(file.AuthInfos, func(u api.NamedAuthInfo) bool { return u.Name == pair.AuthInfo })
	if cluster < 0 || user < 0 {
		return nil, fmt.Errorf("it must have both the cluster %q and the user %q; kubectl config view --flatten --minify writes such a file", pair.Cluster, pair.AuthInfo)
	}
	c := &Cluster{text: text, dir: filepath.Dir(f.Path), egress: f.Egress, user: file.AuthInfos[user].AuthInfo}
	return c, c.complete(&file.Clusters[cluster].Cluster)
}

func (c *Cluster) complete(cluster *api.Cluster) (err error) {
	switch {
	case cluster.InsecureSkipTLSVerify:
		return errors.New("insecure-skip-tls-verify would hand the login to anyone; give certificate-authority instead")
	case cluster.ProxyURL != "":
		return errors.New("proxy-url is not followed; remove it, and if this is an agent's kubeconfig, name the real one")
	case c.user.AuthProvider != nil || c.user.Username != "":
		return errors.New("auth-provider and username are not supported; use a token, a client certificate or an exec plugin")
	}
	if c.Server, err = ParseServer(cluster.Server); err != nil {
		return err
	}
	c.ServerName = cmp.Or(cluster.TLSServerName, c.Server.Hostname())
	if c.Authority = cluster.CertificateAuthorityData; len(c.Authority) == 0 && cluster.CertificateAuthority != "" {
		if c.Authority, err = os.ReadFile(c.resolve(cluster.CertificateAuthority)); err != nil {
			return err
		}
	}
	if c.user.Exec != nil {
		c.exec, err = newPlugin(c, cluster)
	}
	return err
}

// resolve starts a relative path at the kubeconfig, as kubectl does.
func (c *Cluster) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir, path)
}
