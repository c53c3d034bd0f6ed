package agentenv

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	api "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/wirelatch/wirelatch/credentials"
)

const (
	private fs.FileMode = 0o600 // for a file with the agent's token in it

	// A kubeconfig is named after its token and when that expires, so that no
	// later environment changes the token of an agent that is running.
	kubeconfigPrefix = "wirelatch-kubeconfig-"
	kubeconfigName   = kubeconfigPrefix + "%d-%s"
)

// addKubeconfig gives each cluster a context that is named after its endpoint.
// It repeats the proxy, so that it works without the rest of the environment.
func addKubeconfig(b *builder) {
	file := api.Config{APIVersion: "v1", Kind: "Config"}
	for _, endpoint := range b.endpoints {
		cluster, name := endpoint.Kubernetes, endpoint.Name
		if cluster == nil {
			continue
		}
		file.Clusters = append(file.Clusters, api.NamedCluster{Name: name, Cluster: api.Cluster{
			Server: "https://" + cluster.Alias.Name, CertificateAuthorityData: b.caPEM, ProxyURL: b.Get("HTTPS_PROXY"),
		}})
		// Without a token of some kind, kubectl would ask for a password.
		file.AuthInfos = append(file.AuthInfos, api.NamedAuthInfo{Name: name, AuthInfo: api.AuthInfo{Token: credentials.Placeholder(endpoint.Credential.Name)}})
		file.Contexts = append(file.Contexts, api.NamedContext{Name: name, Context: api.Context{Cluster: name, AuthInfo: name, Namespace: cluster.Namespace}})
	}
	if file.Contexts == nil {
		if strings.HasPrefix(filepath.Base(os.Getenv("KUBECONFIG")), kubeconfigPrefix) {
			b.Unset = append(b.Unset, "KUBECONFIG") // it has another agent's token
		}
		return
	}
	file.CurrentContext = file.Contexts[0].Name
	text, err := yaml.Marshal(file)
	claims, tokenError := b.claims()
	b.problems = append(b.problems, err, tokenError)
	removeExpiredKubeconfigs(b.dir)
	b.set("the kubeconfig", b.writeFile(fmt.Sprintf(kubeconfigName, claims.Expires.Unix(), claims.ID), text, private), "KUBECONFIG")
}

func (b *builder) claims() (credentials.Claims, error) {
	signer, err := credentials.OpenSigner(b.config.Gateway.StateDir)
	if err != nil {
		return credentials.Claims{}, err
	}
	return signer.Verify(b.token)
}

// removeExpiredKubeconfigs only tidies, so it passes over what it cannot remove.
func removeExpiredKubeconfigs(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		var expires int64
		if _, err := fmt.Sscanf(file.Name(), kubeconfigName, &expires, new(string)); err == nil && expires < time.Now().Unix() {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
