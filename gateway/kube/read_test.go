package kube_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
	"github.com/wirelatch/wirelatch/parsers/kube"
)

// define adds a custom resource, and waits until it is served.
func define(t *testing.T, ns kubetest.Namespace, plural, group, version, kind string) {
	t.Helper()
	// With -count, it is there already.
	ns.Do(t, "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{
		"metadata":{"name":"%[1]s.%[2]s","annotations":{"api-approved.kubernetes.io":"unapproved, for a test"}},
		"spec":{"group":%[2]q,"scope":"Namespaced","names":{"plural":%[1]q,"kind":%[4]q},"versions":[{"name":%[3]q,"served":true,"storage":true,
		"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`, plural, group, version, kind))
	gatewaytest.Eventually(t, plural, func() bool {
		return ns.Exists(t, "/apis/"+group+"/"+version+"/"+plural) && strings.Contains(ns.Must(t, "GET", "/apis", ""), group)
	})
}

func TestOrdinaryReadsPass(t *testing.T) {
	a := start(t, allowRead, rule("deny", "no-writes", `verbs = ["@write"]`), rule("deny", "no-secrets", `targets = ["*/secrets/**"]`))
	a.ns.RunPod(t, "web")
	a.ns.Must(t, "POST", a.deployments(), deployment("api", `"image":"api"`))
	a.ns.Must(t, "PATCH", a.deployments()+"/api/status", `{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`)
	define(t, a.ns, "pods", "metrics.k8s.io", "v1beta1", "PodMetrics") // in the place of a metrics server
	a.ns.Must(t, "POST", "/apis/metrics.k8s.io/v1beta1/namespaces/"+a.ns.Name+"/pods",
		`{"apiVersion":"metrics.k8s.io/v1beta1","kind":"PodMetrics","metadata":{"name":"web"},"containers":[{"name":"main","usage":{"cpu":"7m"}}]}`)

	for line, want := range map[string]string{
		"get all":                            "deployment.apps/api",
		"get pods,nodes -A -o wide":          kubetest.Node,
		"describe pod web":                   "Running",
		"describe deployment api":            "RollingUpdate",
		"describe node":                      "Non-terminated Pods",
		"logs -l app=web":                    "log of web",
		"top pod":                            "7m",
		"explain pod.spec.containers":        "securityContext",
		"api-resources":                      "statefulsets",
		"auth can-i delete pods":             "yes",
		"auth can-i --list":                  "Verbs",
		"auth whoami":                        kubetest.TokenUser,
		"version":                            "Server Version",
		"cluster-info":                       alias,
		"rollout status deployment/api":      "successfully rolled out",
		"events":                             "No events",
		"wait --for=condition=Ready pod/web": "condition met",
		"get --raw /readyz":                  "ok",
	} {
		a.can(line, want)
	}
	a.lacks("the audit log", a.AuditText(), `"deny"`)
	a.can("describe serviceaccount", "default") // which looks for Secrets, and does without
}

func TestRefusalsAreStatuses(t *testing.T) {
	a := start(t, allowRead, rule("deny", "keys", `targets = ["NS/configmaps/keys"]`, `reason = "Ask the platform team"`))
	a.ns.RunPod(t, "web")
	a.ns.Must(t, "POST", a.ns.Path("secrets"), `{"metadata":{"name":"db"}}`)

	a.cannot("get configmaps -A", `Error from server (Forbidden): wirelatch denied list */configmaps/* (rule "keys"): Ask the platform team.`, "Audit id ")
	a.cannot("get secret db", "get NS/secrets/db")
	a.cannot("delete pod web", "delete NS/pods/web")
	a.cannot("create token default", "create NS/serviceaccounts/default/token")
	a.cannot("exec web -- echo hi", "exec NS/pods/web")
	a.cannot("port-forward web :80", "portforward NS/pods/web")
	a.cannot("get --raw "+a.ns.Path("pods/web/proxy/"), "proxy NS/pods/web")
	a.cannot("get --raw /debug/pprof/", "get /debug/pprof")
	a.cannot("get --raw /api/v1/pods --as admin", "someone else")
	a.cannot("get --raw /api/v1/pods --token mine", "placeholder")
	if sessions := a.ns.Kubelet.Sessions(a.ns.Name); sessions != nil || !a.ns.Exists(t, a.ns.Path("pods/web")) {
		t.Errorf("something got through: %q", sessions)
	}
	if status, reply := a.send("POST", a.ns.Path("pods"), "\xa0", "Content-Type", "application/cbor"); status != http.StatusUnsupportedMediaType {
		t.Errorf("CBOR got %d %s, so its client would not fall back to JSON", status, reply)
	}
}

func TestStreamsArriveAtOnce(t *testing.T) {
	a := start(t, allowRead)
	a.ns.RunPod(t, "first")
	pods, log := a.follow("get pods --watch -o name"), a.follow("logs -f first")
	a.next(pods, "pod/first")
	a.next(log, "log of first")
	a.ns.RunPod(t, "second")
	a.next(pods, "pod/second")

	a.Reconfigure(tokenEndpoint(t, a.ns, a.ns.URL) + rule("allow", "less", `verbs = ["list"]`))
	for log.Scan() { // until the gateway ends it, or the test times out
	}
	gatewaytest.Eventually(t, "the stream's end on record", func() bool { return strings.Contains(a.AuditText(), "wirelatch denied") })
}

// The parser's table says what a URL cannot. The server has the last word on it.
func TestBuiltInResourcesAreAsTheParserThinks(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	read := func(method, path string) *kube.Request {
		request, err := http.NewRequest(method, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		return kube.Read(request, func() ([]byte, error) { return nil, nil })
	}
	var groups meta.APIGroupList
	unmarshal(t, ns.Must(t, "GET", "/apis", ""), &groups)
	versions, checked := []string{"/api/v1"}, 0
	for _, group := range groups.Groups {
		if !strings.HasSuffix(group.Name, "example.com") && group.Name != "metrics.k8s.io" { // other tests' own
			versions = append(versions, "/apis/"+group.PreferredVersion.GroupVersion)
		}
	}
	for _, version := range versions {
		var list meta.APIResourceList
		unmarshal(t, ns.Must(t, "GET", version, ""), &list)
		for _, resource := range list.APIResources {
			name, subresource, _ := strings.Cut(resource.Name, "/")
			scope, path := "-/", version+"/"+name+"/missing"
			if resource.Namespaced {
				scope, path = "*/", version+"/namespaces/"+ns.Name+"/"+name+"/missing"
			}
			if target := read("GET", version+"/"+name).Action.Effects[0].Target.String(); slices.Contains(resource.Verbs, "list") && !strings.HasPrefix(target, scope) {
				t.Errorf("all %s are %s, want %s…", name, target, scope)
			}
			if !slices.Contains(resource.Verbs, "update") || subresource == "proxy" {
				continue
			}
			checked++
			path = strings.TrimSuffix(path+"/"+subresource, "/") + "?dryRun=All"
			// Any answer but "not found" means that it went on to create one.
			status, reply := ns.Do(t, "PUT", path, `{"metadata":{"name":"missing"}}`)
			if creates := read("PUT", path).Action.Effects[0].Verb == kube.Create; creates != (status != http.StatusNotFound) {
				t.Errorf("PUT %s: creates is %v, but the server says %d %.200s", path, creates, status, reply)
			}
			if status, _ := ns.Do(t, "PUT", path, `{"metadata":{"name":"missing","uid":"1"}}`); status != http.StatusNotFound && status != http.StatusConflict {
				t.Errorf("PUT %s with a UID: %d", path, status)
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d resources were checked", checked)
	}
}

func unmarshal[T any](t *testing.T, text string, into *T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), into); err != nil {
		t.Fatal(err)
	}
}
