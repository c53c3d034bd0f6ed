package deploy_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testnet"
)

// A cluster is the real API server, for which the test plays the kubelet.
type cluster struct {
	*testing.T
	*kubetest.Cluster
}

func (c cluster) kubectl(input string, args ...string) *exec.Cmd {
	login := []string{"--server", c.URL, "--certificate-authority", c.CAFile, "--token", kubetest.Token, "--warnings-as-errors"}
	cmd := kubetest.Kubectl(c.T, []string{"HOME=" + c.TempDir()}, append(login, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return cmd
}

func get[T any](c cluster, path string) (object T) {
	c.Helper()
	must(c.T, json.Unmarshal([]byte(c.Must(c.T, "GET", path, "")), &object))
	return object
}

// data is what a Secret or a ConfigMap holds.
func (c cluster) data(namespace, kind, name string) map[string]string {
	path := fmt.Sprintf("/api/v1/namespaces/%s/%s/%s", namespace, kind, name)
	if kind == "configmaps" {
		return get[core.ConfigMap](c, path).Data
	}
	data := map[string]string{}
	for key, value := range get[core.Secret](c, path).Data {
		data[key] = string(value)
	}
	return data
}

// project writes files as the kubelet does: links into a folder that one rename replaces.
func project(t *testing.T, dir string, files map[string]string) string {
	version, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	must(t, os.Chmod(version, 0o755)) //nolint:gosec // containers run as other users
	for name, text := range files {
		write(t, filepath.Join(version, name), text)
		if err := os.Symlink("..data/"+name, filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	return dir
}

// create prepares a pod's container, and returns the folders of its volumes.
func (c cluster) create(namespace string, pod core.PodSpec, names ...string) (*container, map[string]string) {
	for _, alias := range pod.HostAliases {
		names = append(names, alias.Hostnames...)
	}
	made, folders := newContainer(c.T, int(*pod.SecurityContext.RunAsUser), names...), map[string]string{}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			folders[volume.Name] = project(c.T, folder(c.T, 0, 0, 0o755), c.data(namespace, "configmaps", volume.ConfigMap.Name))
		} else if volume.Secret != nil {
			folders[volume.Name] = project(c.T, folder(c.T, 0, 0, 0o755), c.data(namespace, "secrets", volume.Secret.SecretName))
		}
	}
	for _, mount := range pod.Containers[0].VolumeMounts {
		if folders[mount.Name] == "" {
			folders[mount.Name] = folder(c.T, 0, int(*pod.SecurityContext.FSGroup), 0o775|os.ModeSetgid)
		}
		made.mount(folders[mount.Name], mount.MountPath, mount.ReadOnly)
	}
	for _, source := range pod.Containers[0].EnvFrom {
		for name, value := range c.data(namespace, "secrets", source.SecretRef.Name) {
			made.env = append(made.env, name+"="+value)
		}
	}
	return made, folders
}

// startShopWithTLS returns a file of roots that vouch for it.
func startShopWithTLS(t *testing.T, name string) string {
	authority, err := credentials.OpenAuthority(t.TempDir())
	must(t, err)
	leaf, err := authority.Leaf(name)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	must(t, err)
	startShop(t, scratchpg.Options{Settings: []string{"ssl=on"}, Files: map[string][]byte{
		"server.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Certificate[0]}),
		"server.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}})
	return write(t, filepath.Join(t.TempDir(), "roots"), read(t, systemRoots)+string(authority.CertificatePEM()))
}

const systemRoots = "/etc/ssl/certs/ca-certificates.crt"

// The steps are those of docs/deploy.md.
func TestKubernetes(t *testing.T) {
	c := cluster{t, kubetest.New(t).Cluster}
	succeeds(t, c.kubectl("", "apply", "--validate=strict", "-k", "kubernetes"))
	succeeds(t, c.kubectl("", "-n", "wirelatch", "create", "secret", "generic", "upstreams", "--from-literal=db-password="+dbPassword))

	// Pod Security has no quarrel with the gateway's template, or it would have warned.
	template := get[struct {
		Spec struct{ Template core.PodTemplateSpec }
	}](c, "/apis/apps/v1/namespaces/wirelatch/statefulsets/gateway").Spec.Template
	for namespace, account := range map[string]string{"wirelatch": "gateway", "wirelatch-agents": "agent"} {
		_, reply := c.Do(t, "POST", "/api/v1/namespaces/"+namespace+"/pods",
			`{"metadata":{"name":"lax"},"spec":{"serviceAccountName":"`+account+`","containers":[{"name":"a","image":"a"}]}}`)
		has(t, reply, `violates PodSecurity \"restricted`)
	}
	service := get[core.Service](c, "/api/v1/namespaces/wirelatch/services/gateway")
	checkNetwork(c, template, service)

	gateway, volumes := c.create("wirelatch", template.Spec, "db.example.com")
	gateway.env = append(gateway.env, imageConfig)
	gateway.mount(startShopWithTLS(t, "db.example.com"), systemRoots, true)
	spec := template.Spec.Containers[0]
	gateway.start(t, append([]string{"wirelatch"}, spec.Args...)...)
	for _, probe := range []*core.Probe{spec.StartupProbe, spec.LivenessProbe, spec.ReadinessProbe} {
		url := fmt.Sprintf("http://%s:%d%s", testnet.Host4, port(t, spec, probe.HTTPGet.Port.StrVal), probe.HTTPGet.Path)
		gatewaytest.Eventually(t, url, func() bool { return exec.Command("curl", "-f", "--noproxy", "*", url).Run() == nil })
	}

	for range 2 { // the second renews the token
		login := succeeds(t, gateway.command(t, "wirelatch", "env", "agent", "--format", "kubernetes"))
		succeeds(t, c.kubectl(login, "-n", "wirelatch-agents", "apply", "--server-side", "-f", "-"))
	}
	succeeds(t, c.kubectl(strings.ReplaceAll(read(t, "kubernetes/agent.yaml"), "GATEWAY_IP", service.Spec.ClusterIP), "apply", "--validate=strict", "-f", "-"))
	pod := get[core.Pod](c, "/api/v1/namespaces/wirelatch-agents/pods/agent").Spec
	if len(pod.Volumes) != 1 {
		t.Errorf("the agent has more than its files, such as a token for the cluster: %+v", pod.Volumes)
	}
	agent, _ := c.create("wirelatch-agents", pod)
	has(t, strings.Join(agent.env, "\n"), "PGSSLMODE=verify-full", "HTTPS_PROXY=https://")
	has(t, succeeds(t, agent.command(t, pod.Containers[0].Command...)), "paid", "(2 rows)")
	has(t, fails(t, agent.command(t, "curl", "-fsS", "http://undeclared.test/")), "403")

	project(t, volumes["policy"], map[string]string{"wirelatch.hcl": read(t, "kubernetes/wirelatch.hcl") + `deny "closed" { endpoints = [endpoint.shop] }`})
	gatewaytest.Eventually(t, "a changed ConfigMap to be in force", func() bool {
		output, _ := agent.command(t, pod.Containers[0].Command...).CombinedOutput()
		return strings.Contains(string(output), `"closed"`)
	})
}

func port(t *testing.T, spec core.Container, name string) int32 {
	at := slices.IndexFunc(spec.Ports, func(port core.ContainerPort) bool { return port.Name == name })
	if at < 0 {
		t.Fatalf("the gateway has no port %q", name)
	}
	return spec.Ports[at].ContainerPort
}

// checkNetwork reads the policy as the server has stored it. Only a network plugin could enforce it.
func checkNetwork(c cluster, gateway core.PodTemplateSpec, service core.Service) {
	var ports []string
	for _, offered := range service.Spec.Ports {
		ports = append(ports, fmt.Sprintf(`{"port":%d,"protocol":"TCP"}`, port(c.T, gateway.Spec.Containers[0], offered.TargetPort.StrVal)))
	}
	labels, err := json.Marshal(gateway.Labels)
	must(c.T, err)
	want := fmt.Sprintf(`{"egress":[{"ports":[%s],"to":[{"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"wirelatch"}},`+
		`"podSelector":{"matchLabels":%s}}]}],"podSelector":{},"policyTypes":["Ingress","Egress"]}`, strings.Join(ports, ","), labels)
	if got := succeeds(c.T, c.kubectl("", "-n", "wirelatch-agents", "get", "networkpolicies", "-o", "jsonpath={.items[*].spec}")); got != want {
		c.Errorf("the agents' policies are\n%s\nwant\n%s", got, want)
	}
}
