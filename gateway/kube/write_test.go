package kube_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
)

const (
	ordinary   = `"image":"api"`
	privileged = `"image":"api","securityContext":{"privileged":true}`
)

func TestWritesAreJudgedByName(t *testing.T) {
	a := start(t, allowRead, rule("allow", "own", `verbs = ["@write"]`, `targets = ["NS/*/mine*/**", "-/namespaces/*"]`))
	a.ns.RunPod(t, "theirs")

	a.can("create deployment mine --image=api", "created") // as protobuf
	a.can("scale deployment mine --replicas=2", "scaled")
	a.succeeds(a.begin("apply --server-side -f -", deployment("mine-too", ordinary)), "applied")
	a.can("delete deployment mine-too", "deleted")
	a.cannot("create configmap theirs", "create NS/configmaps/theirs")
	a.cannot("delete --raw "+a.ns.Path("pods"), "delete NS/pods/*")
	a.cannot("delete namespace "+a.ns.Name, "delete NS/*/*")
	a.cannot("debug theirs --image=busybox", "NS/pods/theirs")
	a.fails(a.begin("create --raw "+a.ns.Path("pods/theirs/eviction")+" -f -", `{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"theirs"}}`),
		"denied delete NS/pods/theirs")

	a.has("the deployment", a.ns.Must(t, "GET", a.deployments()+"/mine", ""), `"replicas":2`)
	a.lacks("the pod", a.ns.Must(t, "GET", a.ns.Path("pods/theirs"), ""), "deletionTimestamp", "busybox")
}

func TestPrivilegedContainersAreRefusedHoweverTheyCome(t *testing.T) {
	a := start(t, allowAll, rule("deny", "privileged", `when = anytrue(k8s.containers[*].securityContext.privileged)`))
	a.succeeds(a.begin("apply -f -", deployment("api", ordinary)), "created")
	a.can("rollout restart deployment/api", "restarted")

	const forbidden, unknown = "the policy forbids it", "cannot be known from the patch"
	a.cannot("run root --image=api --privileged", forbidden)
	a.fails(a.begin("replace -f -", deployment("api", privileged)), forbidden)
	a.fails(a.begin("apply --server-side -f -", deployment("api", privileged)), forbidden)
	a.fails(a.begin("apply -f -", deployment("api", privileged)), unknown)
	a.cannot(`patch deployment api --type=json -p [{"op":"add","path":"/spec/template/spec/containers/0/securityContext","value":{"privileged":true}}]`, unknown)
	_, reply := a.send("POST", a.ns.Path("pods"), "metadata: {name: root}\nspec:\n  containers:\n  - {name: a, image: a, securityContext: {privileged: yes}}", "Content-Type", "application/yaml")
	a.has("the reply", reply, forbidden)

	a.lacks("the cluster", a.ns.Must(t, "GET", a.deployments(), "")+a.ns.Must(t, "GET", a.ns.Path("pods"), ""), "privileged")
}

func TestOnlyWhatStoresNothingIsADryRun(t *testing.T) {
	a := start(t, allowRead, rule("allow", "try", `verbs = ["@write"]`, `when = k8s.dry_run`))
	a.ns.RunPod(t, "web")
	a.can("delete pod web --dry-run=server", "server dry run")
	a.can("create configmap new --dry-run=server", "server dry run")
	if status, reply := a.send("DELETE", a.ns.Path("pods/web?dryRun=All"), "{}"); status != http.StatusForbidden {
		t.Errorf("a delete whose body overrides its query got %d %s", status, reply)
	}
	a.lacks("the pod", a.ns.Must(t, "GET", a.ns.Path("pods/web"), ""), "deletionTimestamp")
}

func TestSecretValuesAreNeverShown(t *testing.T) {
	const value = "correct-horse-battery"
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	a := start(t, allowRead, rule("allow", "read-secrets", `verbs = ["@read"]`, `targets = ["NS/secrets/*"]`),
		rule("hold", "secrets", `verbs = ["@write"]`, `targets = ["NS/secrets/*"]`))
	manifest := `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"applied"},"stringData":{%q:"` + value + `"}}`

	for _, tt := range []struct{ line, input, shown string }{
		{"create secret generic typed --from-literal=first=" + value, "", `"first": "[hidden]"`},
		{"apply -f -", fmt.Sprintf(manifest, "second"), `"second": "[hidden]"`},
		{"apply -f -", fmt.Sprintf(manifest, "third"), `"third": "[hidden]"`},
	} {
		done := a.begin(tt.line, tt.input)
		card := a.answer(true)
		a.succeeds(done)
		a.has("the card", card, tt.shown)
		a.lacks("the card and logs", card+a.AuditText()+a.Logs(), value, encoded)
	}
	a.has("the secret", a.ns.Must(t, "GET", a.ns.Path("secrets/typed"), ""), encoded)

	// The two cards look alike, but an approval of one is not for the other.
	a.begin("create secret generic twin --from-literal=key=one", "")
	a.begin("create secret generic twin --from-literal=key=two", "")
	gatewaytest.Eventually(t, "a hold each", func() bool { return len(a.Pending()) == 2 })
}

func TestBodyThatCannotBeShownIsNotHeld(t *testing.T) {
	a := start(t, rule("hold", "all", `verbs = ["@write"]`))
	status, reply := a.send("POST", a.ns.Path("pods"), "k8s\x00", "Content-Type", "application/vnd.kubernetes.protobuf")
	if status != http.StatusForbidden || !strings.Contains(reply, "send it as JSON") {
		t.Errorf("got %d %s", status, reply)
	}
}

func TestExample(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile("../../examples/kubernetes.hcl")
	if err != nil {
		t.Fatal(err)
	}
	dev, shop := kubetest.New(t), kubetest.New(t)
	shop.RunPod(t, "web")
	a := startWith(t, dev, strings.NewReplacer(
		"~/.kube/config", operatorKubeconfig(t, dev, "token: "+kubetest.Token), `"dev`, `"`+dev.Name, `"shop`, `"`+shop.Name,
	).Replace(string(example)))

	a.can("get pods -A", "web")
	a.succeeds(a.begin("apply -f -", deployment("api", ordinary)), "created")
	a.can("scale deployment api --replicas=0", "scaled")
	a.cannot("get secrets")
	a.cannot("create role reader --verb=get --resource=secrets", "platform team")
	a.cannot("run root --image=api --privileged", "unprivileged")
	for line, effect := range map[string]string{
		"set image deployment/api main=new":                 "patch NS/deployments/api",
		"delete pod web --wait=false -n " + shop.Name:       "delete " + shop.Name + "/pods/web",
		"exec web -n " + shop.Name + " -- echo from inside": "exec " + shop.Name + "/pods/web",
	} {
		done := a.begin(line, "")
		a.has("the card", a.answer(true), effect)
		a.succeeds(done)
	}
}
