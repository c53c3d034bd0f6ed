package kube_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
)

// operatorKubeconfig has the context prod, whose user is given as YAML fields.
// Its current context is another, which has no login.
func operatorKubeconfig(t testing.TB, ns kubetest.Namespace, user string) string {
	t.Helper()
	return gatewaytest.File(t, fmt.Sprintf(`
current-context: other
contexts: [{name: other, context: {cluster: real, user: nobody}}, {name: prod, context: {cluster: real, user: admin}}]
clusters: [{name: real, cluster: {server: %q, certificate-authority: %q, tls-server-name: kubernetes}}]
users: [{name: nobody, user: {}}, {name: admin, user: {%s}}]
`, ns.URL, ns.CAFile, user))
}

func kubeconfigEndpoint(ns kubetest.Namespace, path string) string {
	return endpoint(ns, fmt.Sprintf("kubeconfig = %q", path), `context = "prod"`)
}

// plugin prints the status, and adds its input as a line to the file that it returns.
func plugin(t *testing.T, status map[string]string) (user, runs string) {
	t.Helper()
	printed, err := json.Marshal(map[string]map[string]string{"status": status})
	if err != nil {
		t.Fatal(err)
	}
	runs = filepath.Join(t.TempDir(), "runs")
	return fmt.Sprintf(`exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, provideClusterInfo: true,
		args: [-c, 'echo "$KUBERNETES_EXEC_INFO" >> "$RUNS"; cat "$0"', %q], env: [{name: RUNS, value: %q}]}`, gatewaytest.File(t, string(printed)), runs), runs
}

func content(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (a *agent) whoami() string {
	a.t.Helper()
	_, reply := a.send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
	return reply
}

func TestLogins(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	certificate, key := content(t, ns.CAFile), content(t, ns.KeyFile)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	as := func(user string) string { return kubeconfigEndpoint(ns, operatorKubeconfig(t, ns, user)) }
	issuer, _ := plugin(t, map[string]string{"clientCertificateData": certificate, "clientKeyData": key})
	for name, tt := range map[string]struct{ hcl, want string }{
		"client certificate": {fmt.Sprintf("credential \"client_certificate\" \"prod\" {\n certificate = file(%q)\n key = file(%q)\n}\n", ns.CAFile, ns.KeyFile) +
			endpoint(ns, fmt.Sprintf("server = %q\n ca_file = %q\n credential = credential.prod", ns.URL, ns.CAFile)), kubetest.CertificateUser},
		"impersonation":                {tokenEndpoint(t, ns, ns.URL, `impersonate = "agent"`, `impersonate_groups = ["a", "b"]`), `"username":"agent","groups":["a","b",`},
		"kubeconfig token file":        {as("tokenFile: " + gatewaytest.File(t, kubetest.Token+"\r\n")), kubetest.TokenUser},
		"kubeconfig certificate files": {as("client-certificate: " + ns.CAFile + ", client-key: " + ns.KeyFile), kubetest.CertificateUser},
		"kubeconfig certificate data":  {as("client-certificate-data: " + encode(certificate) + ", client-key-data: " + encode(key)), kubetest.CertificateUser},
		"kubeconfig impersonation":     {as("token: " + kubetest.Token + ", as: agent, as-groups: [a], as-user-extra: {a/b: [c]}"), `"extra":{"a/b":["c"]}`},
		"plugin certificate":           {as(issuer), kubetest.CertificateUser},
	} {
		t.Run(name, func(t *testing.T) {
			a := startWith(t, ns, tt.hcl+allowRead)
			a.has("the review", a.whoami(), tt.want)
			if name == "client certificate" { // an upgrade has a connection of its own
				ns.RunPod(t, "web")
				startWith(t, ns, tt.hcl+allowAll).can("exec web -- echo inside", "inside")
			}
			if status, reply := a.send("GET", "/version", "", "Authorization", "Bearer mine"); status != http.StatusForbidden {
				t.Errorf("a token of the agent's own got %d %s", status, reply)
			}
		})
	}
}

func TestPluginTokenIsCachedAndHidden(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	ns.Must(t, "POST", ns.Path("configmaps"), `{"metadata":{"name":"leak"},"data":{"token":"`+kubetest.Token+`"}}`)
	user, runs := plugin(t, map[string]string{"token": kubetest.Token, "expirationTimestamp": time.Now().Add(time.Hour).Format(time.RFC3339)})
	a := startWith(t, ns, kubeconfigEndpoint(ns, operatorKubeconfig(t, ns, user))+allowRead)

	a.can("get configmap leak -o yaml", "token: wirelatch-placeholder-")
	a.send("GET", ns.Path("configmaps/"+kubetest.Token), "") // which the audit log must not repeat
	a.has("the plugin's input", content(t, runs), `"kind":"ExecCredential"`, `"server":"`+ns.URL, `"interactive":false`)
	if n := strings.Count(content(t, runs), "\n"); n != 1 {
		t.Errorf("the plugin ran %d times", n)
	}
}

func TestExpiredPluginTokenIsRenewed(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	user, runs := plugin(t, map[string]string{"token": kubetest.Token, "expirationTimestamp": time.Now().Format(time.RFC3339)})
	a := startWith(t, ns, kubeconfigEndpoint(ns, operatorKubeconfig(t, ns, user))+allowRead)
	gatewaytest.Eventually(t, "a second run", func() bool {
		time.Sleep(100 * time.Millisecond)
		return strings.Contains(a.whoami(), kubetest.TokenUser) && strings.Count(content(t, runs), "\n") > 1
	})
}

func TestFailingPluginSendsNothing(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	a := startWith(t, ns, kubeconfigEndpoint(ns, operatorKubeconfig(t, ns, "exec: {command: sh, args: [-c, 'exit 3']}"))+allowRead)
	a.fails(a.begin("get --raw /version", ""), "ServiceUnavailable", "could not apply its credential", "Nothing was sent")
	a.has("the operator's log", a.Logs(), "exit status 3")
}

func TestChangedKubeconfigIsFollowed(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	path := operatorKubeconfig(t, ns, "token: "+kubetest.Token)
	a := startWith(t, ns, kubeconfigEndpoint(ns, path)+allowRead)
	a.has("the review", a.whoami(), kubetest.TokenUser)

	moved := front(t, ns, func(*http.Request) bool { return false })
	if err := os.Rename(gatewaytest.File(t, strings.Replace(content(t, path), ns.URL, moved, 1)), path); err != nil {
		t.Fatal(err)
	}
	gatewaytest.Eventually(t, "the new server", func() bool {
		time.Sleep(100 * time.Millisecond)
		return strings.Contains(a.whoami(), "not through here")
	})
}

func TestUnusableKubeconfigIsNotPutInForce(t *testing.T) {
	a := start(t, allowRead)
	a.WriteConfig(endpoint(a.ns, fmt.Sprintf("kubeconfig = %q", operatorKubeconfig(t, a.ns, ""))) + allowRead)
	gatewaytest.Eventually(t, "the operator to be told", func() bool { return strings.Contains(a.Logs(), "set the endpoint's context") })
	a.has("the review", a.whoami(), kubetest.TokenUser)
}

func TestAgentKubeconfigIsPublicAndHoldsNoToken(t *testing.T) {
	a := start(t, allowRead)
	path := strings.TrimPrefix(a.environ[0], "KUBECONFIG=")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o644 {
		t.Errorf("the kubeconfig is %v (%v)", info, err)
	}
	_, token, _ := strings.Cut(a.environ[1], "coder:")
	token, _, _ = strings.Cut(token, "@")
	a.lacks("the kubeconfig", content(t, path), token, kubetest.Token, a.ns.URL)
}
