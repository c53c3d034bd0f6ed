package agentenv

import (
	api "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/wirelatch/wirelatch/credentials"
)

// addKubeconfig gives each cluster a context that is named after its endpoint.
// It leaves the proxy, and so the token, to HTTPS_PROXY: any user may read it.
func addKubeconfig(b *builder) {
	file := api.Config{APIVersion: "v1", Kind: "Config"}
	for _, endpoint := range b.endpoints {
		cluster, name := endpoint.Kubernetes, endpoint.Name
		if cluster == nil {
			continue
		}
		file.Clusters = append(file.Clusters, api.NamedCluster{Name: name, Cluster: api.Cluster{
			Server: "https://" + cluster.Alias.Name, CertificateAuthorityData: b.caPEM,
		}})
		// Without a token of some kind, kubectl would ask for a password.
		file.AuthInfos = append(file.AuthInfos, api.NamedAuthInfo{Name: name, AuthInfo: api.AuthInfo{Token: credentials.Placeholder(endpoint.Credential.Name)}})
		file.Contexts = append(file.Contexts, api.NamedContext{Name: name, Context: api.Context{Cluster: name, AuthInfo: name, Namespace: cluster.Namespace}})
	}
	if file.Contexts == nil {
		return
	}
	file.CurrentContext = file.Contexts[0].Name
	text, err := yaml.Marshal(file)
	b.problems = append(b.problems, err)
	b.set("the kubeconfig", b.writeFile("wirelatch-kubeconfig-"+b.agent, text, public), "KUBECONFIG")
}
