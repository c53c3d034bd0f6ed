package config

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/wirelatch/wirelatch/credentials/kubeconfig"
	"github.com/wirelatch/wirelatch/parsers/kube"
	"github.com/wirelatch/wirelatch/policy"
)

// kubernetesDomain ends the names that agents know clusters by. They lead
// nowhere but through the gateway.
const kubernetesDomain = ".k8s.wirelatch.internal"

// kubernetesLogins are the kinds of credential that an API server can take.
var kubernetesLogins = []string{"token", "client_certificate", "oauth2", "google_service_account"}

// Kubernetes is what an endpoint of kind "kubernetes" adds. It has either a
// Server, which is also its one host, or a Kubeconfig and no hosts.
type Kubernetes struct {
	// Alias is the server in the agent's kubeconfig.
	Alias Host

	Server     *url.URL
	Kubeconfig *kubeconfig.File

	// Namespace is where the agent's kubectl starts. It limits nothing.
	Namespace string

	// Impersonate, if set, is whom the gateway's login acts as.
	Impersonate       string
	ImpersonateGroups []string
}

// ServerHost is the host that an API server's URL leads to.
func ServerHost(server *url.URL) Host {
	return NewHost(server.Hostname(), cmp.Or(server.Port(), "443"))
}

func decodeKubernetes(b *block, e *Endpoint) {
	e.CAFile = b.path("ca_file", "")
	e.Vocabularies = []*policy.Vocabulary{kube.Vocabulary}
	e.Kubernetes = &Kubernetes{
		Alias:             NewHost(e.Name+kubernetesDomain, "443"),
		Namespace:         b.text("namespace", "default"),
		Impersonate:       b.text("impersonate", ""),
		ImpersonateGroups: b.strings("impersonate_groups"),
	}
	if b.has("impersonate_groups") {
		b.require("impersonate", `"USER", since groups alone cannot be impersonated`)
	}
	if other := b.config.routes[e.Kubernetes.Alias]; other != nil {
		b.fail(b.TypeRange, "endpoint %q at %s already claims %s; rename one", other.Name, Position(other.At), e.Kubernetes.Alias.Name)
	}
	b.config.routes[e.Kubernetes.Alias] = e

	e.Credential = b.credential("credential", e, func(c *Credential) bool { return slices.Contains(kubernetesLogins, c.Kind) })
	server, path, context := b.text("server", ""), b.path("kubeconfig", ""), b.text("context", "")
	if b.has("kubeconfig") {
		b.useKubeconfig(e, &kubeconfig.File{Path: path, Context: context, Egress: b.egress(nil)})
	} else {
		b.useServer(e, server)
	}
}

func (b *block) useKubeconfig(e *Endpoint, file *kubeconfig.File) {
	for _, name := range []string{"server", "ca_file", "credential"} {
		if b.has(name) {
			b.fail(b.at(name), "the kubeconfig gives the %s; remove one or the other", name)
		}
	}
	e.Kubernetes.Kubeconfig = file
	// No declared credential can have a dot in its name.
	e.Credential = &Credential{Credential: file.Credential("kubeconfig." + e.Name), Kind: "kubeconfig", At: b.at("kubeconfig")}
}

func (b *block) useServer(e *Endpoint, text string) {
	b.require("server", `"https://k8s.internal:6443", or kubeconfig = "PATH"`)
	if b.has("context") {
		b.fail(b.at("context"), `a context is part of a kubeconfig; add kubeconfig = "PATH", or remove it`)
	}
	if text == "" {
		return
	}
	b.require("credential", "credential.NAME")
	server, err := kubeconfig.ParseServer(text)
	if err != nil {
		b.fail(b.at("server"), "%v", err)
		return
	}
	host := ServerHost(server)
	if !validHostName(host.Name) || !validPort(host.Port) {
		b.fail(b.at("server"), "server must name one host, and a port from 1 to 65535")
	}
	e.Kubernetes.Server, e.Hosts = server, []Host{host}
}
