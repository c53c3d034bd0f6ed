package kube_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
)

var holdWrites = rule("hold", "writes", `verbs = ["@read", "@write"]`, `targets = ["NS/*/**", "NS/secrets/*", "-/*/**", "*/gears/**"]`, `when = effect.verb != "get" && effect.verb != "list"`)

const (
	merge   = "application/merge-patch+json"
	apply   = "application/apply-patch+yaml"
	changed = "has changed since the approver saw it"
)

// held sends a request, and calls meanwhile before it approves.
func (a *agent) held(method, path, contentType, body string, meanwhile func()) (preview, reply string) {
	a.t.Helper()
	done := make(chan string, 1)
	go func() {
		defer close(done)
		status, text := a.send(method, path, body, "Content-Type", contentType)
		done <- fmt.Sprint(status, " ", text)
	}()
	hold := a.AwaitHold()
	if meanwhile != nil {
		meanwhile()
	}
	a.Settle(hold, true, "")
	return hold.Preview.String(), <-done
}

// edit replaces text in an object, or in its status, behind the gateway's back.
func (a *agent) edit(path, old, replacement string) {
	a.t.Helper()
	a.ns.Must(a.t, "PUT", path, strings.Replace(a.ns.Must(a.t, "GET", path, ""), old, replacement, 1))
}

func (a *agent) create(path, object string) (uid string) {
	a.t.Helper()
	var created meta.PartialObjectMetadata
	if err := json.Unmarshal([]byte(a.ns.Must(a.t, "POST", path, object)), &created); err != nil {
		a.t.Fatal(err)
	}
	return string(created.UID)
}

func configMap(name, more string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q%s},"data":{"mode":"old"}}`, name, more)
}

func TestCardShowsTheDryRun(t *testing.T) {
	a := start(t, allowRead, holdWrites)
	api := a.deployments() + "/api"
	for _, tt := range []struct{ line, input, shown string }{
		{"apply --server-side -f -", deployment("api", ordinary), "+  replicas: 1"}, // which only the server knows
		{"scale deployment api --replicas=3", "", "-  replicas: 1\n+  replicas: 3"},
		{"set image deployment/api main=newer", "", "-      - image: api\n+      - image: newer"},
		{"replace -f -", deployment("api", ordinary), "-  replicas: 3\n+  replicas: 1"},
	} {
		_, before := a.ns.Do(t, "GET", api, "")
		done := a.begin(tt.line, tt.input)
		hold := a.AwaitHold()
		if _, now := a.ns.Do(t, "GET", api, ""); now != before {
			t.Errorf("the preview of %s changed the object to %s", tt.line, now)
		}
		a.has("the preview", hold.Preview.Text, tt.shown)
		a.lacks("the preview", hold.Preview.Text, "managedFields", "resourceVersion")
		a.Settle(hold, true, "")
		a.succeeds(done)
	}
	preview, reply := a.held("PATCH", api, merge, `{"spec":{"replicas":-1}}`, nil)
	a.has("the preview", preview, "dry run failed", "must be greater than or equal to 0")
	a.has("the reply", reply, "422")

	proxy, err := url.Parse(strings.TrimPrefix(a.environ[1], "HTTPS_PROXY="))
	if err != nil {
		t.Fatal(err)
	}
	token, _ := proxy.User.Password()
	done := a.begin("annotate deployment api own="+token, "")
	hold := a.AwaitHold()
	a.has("the preview", hold.Preview.Text, "+  annotations:")
	a.lacks("the preview", hold.Preview.Text, token)
	a.Settle(hold, false, "")
	a.fails(done)

	_, reply = a.held("PATCH", api+"/scale", merge, `{"spec":{"replicas":5}}`, func() {
		a.edit(api+"/status", `"status":{}`, `"status":{"replicas":1}`)
	})
	a.has("the reply after a new status", reply, "200", `"replicas":5`, `"replicas":1`)
}

func TestDiffHidesSecretValues(t *testing.T) {
	a := start(t, allowRead, holdWrites, rule("allow", "secrets", `verbs = ["get"]`, `targets = ["NS/secrets/*"]`))
	a.create(a.ns.Path("secrets"), `{"metadata":{"name":"db"},"stringData":{"kept":"value-one","turned":"value-two","lost":"value-three"}}`)
	preview, _ := a.held("PATCH", a.ns.Path("secrets/db"), merge, `{"data":{"lost":null},"stringData":{"turned":"value-four","added":"value-five"}}`, nil)
	a.has("the preview", preview, "+  added: '[hidden]'", "\n   kept: '[hidden]'", "-  lost: '[hidden]'", "+  turned: '[hidden, changed]'")
	failed, _ := a.held("PATCH", a.ns.Path("secrets/db"), merge, `{"data":{"bad":["value-six"]}}`, nil)
	a.has("the preview", failed, "dry run failed")
	a.lacks("the previews and logs", preview+failed+a.AuditText()+a.Logs(), "value-", base64.StdEncoding.EncodeToString([]byte("value-")))
}

func protobufConfigMap(t *testing.T, name string) string {
	t.Helper()
	raw, err := (&core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: name}, Data: map[string]string{"mode": "new"}}).Marshal()
	if err == nil {
		raw, err = (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Raw: raw}).Marshal()
	}
	if err != nil {
		t.Fatal(err)
	}
	return "k8s\x00" + string(raw)
}

// startRacing puts a relay before the API server, which runs the stored function
// once, just before the next real write: after the gateway's own last look.
func startRacing(t *testing.T) (*agent, *atomic.Pointer[func()]) {
	t.Helper()
	t.Parallel()
	ns, race := kubetest.New(t), new(atomic.Pointer[func()])
	server, err := url.Parse(ns.URL)
	if err != nil {
		t.Fatal(err)
	}
	relay := httptest.NewTLSServer(&httputil.ReverseProxy{Transport: ns.Transport(), Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(server); r.In.Method != http.MethodGet && !r.In.URL.Query().Has("dryRun") {
			if run := race.Swap(nil); run != nil {
				(*run)()
			}
		}
	}})
	t.Cleanup(relay.Close)
	declared := strings.Replace(tokenEndpoint(t, ns, relay.URL), ns.CAFile, gatewaytest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: relay.Certificate().Raw}))), 1)
	return startWith(t, ns, declared+strings.ReplaceAll(allowRead+holdWrites, "NS", ns.Name)), race
}

func TestApprovalIsTiedToTheVersion(t *testing.T) {
	a, race := startRacing(t)
	path, next := a.ns.Path("configmaps/app"), strings.Replace(configMap("app", ""), "old", "new", 1)
	for _, tt := range []struct{ method, query, contentType, body string }{
		{"PATCH", "", merge, `{"data":{"mode":"new"}}`},
		{"PATCH", "", "application/strategic-merge-patch+json", `{"metadata":{"resourceVersion":null},"data":{"mode":"new"}}`},
		{"PATCH", "", "application/json-patch+json", `[{"op":"remove","path":"/metadata/resourceVersion"},{"op":"add","path":"/data/mode","value":"new"}]`},
		{"PATCH", "?fieldManager=a&force=true", apply, next},
		{"PUT", "", "application/yaml", next},
		{"PUT", "", "application/vnd.kubernetes.protobuf", protobufConfigMap(t, "app")},
		{"DELETE", "?gracePeriodSeconds=0", "", ""},
	} {
		a.ns.Do(t, "DELETE", path, "")
		a.create(a.ns.Path("configmaps"), configMap("app", ""))
		_, reply := a.held(tt.method, path+tt.query, tt.contentType, tt.body, func() { a.edit(path, `"old"`, `"theirs"`) })
		a.has("the reply to "+tt.contentType, reply, "409", changed)

		race.Store(new(func() { a.edit(path, `"theirs"`, `"raced"`) }))
		_, reply = a.held(tt.method, path+tt.query, tt.contentType, tt.body, nil)
		a.has("the raced reply to "+tt.contentType, reply, "409", changed)
		a.has("the object", a.ns.Must(t, "GET", path, ""), `"raced"`)

		_, reply = a.held(tt.method, path+tt.query, tt.contentType, tt.body, nil)
		_, stored := a.ns.Do(t, "GET", path, "")
		a.has("the last reply to "+tt.contentType, reply, "200 ")
		a.lacks("the object", stored, `"raced"`)
	}

	race.Store(new(func() { a.create(a.ns.Path("configmaps"), configMap("app", "")) }))
	_, reply := a.held("PATCH", path+"?fieldManager=a&force=true", apply, next, nil)
	a.has("the reply to an apply that was to create", reply, "409", changed)

	race.Store(new(func() { a.ns.Must(t, "DELETE", path, "") }))
	_, reply = a.held("PATCH", path+"?fieldManager=a&force=true", apply, next, nil)
	a.has("the reply to an apply that was to change", reply, "409", changed)

	_, reply = a.held("PUT", "/apis/coordination.k8s.io/v1/namespaces/"+a.ns.Name+"/leases/new", "application/json", `{"metadata":{"name":"new"}}`, nil)
	a.has("the reply to an update that creates", reply, "201 ")

	api := a.deployments() + "/api"
	a.create(a.deployments(), deployment("api", ordinary))
	race.Store(new(func() { a.edit(api+"/status", `"status":{}`, `"status":{"replicas":1}`) }))
	_, reply = a.held("PATCH", api, merge, `{"spec":{"replicas":5}}`, nil)
	a.has("the reply after a race with a status", reply, "200", `"replicas":5`, `"status":{"replicas":1}`)

	a.create(a.ns.Path("configmaps"), configMap("first", ""))
	_, reply = a.held("DELETE", a.ns.Path("configmaps"), "", "", func() { a.create(a.ns.Path("configmaps"), configMap("second", "")) })
	a.has("the reply to a delete of more", reply, "409", changed)
	race.Store(new(func() { a.create(a.ns.Path("configmaps"), configMap("third", "")) }))
	_, reply = a.held("DELETE", a.ns.Path("configmaps"), "", "", nil)
	a.has("the reply to a delete of the same", reply, "200 ")
	left := a.ns.Must(t, "GET", a.ns.Path("configmaps"), "")
	a.has("what is left", left, "third")
	a.lacks("what is left", left, "first", "second")
}

func TestDeleteListsWhatGoesWithIt(t *testing.T) {
	a := start(t, allowRead, holdWrites)
	maps := a.ns.Path("configmaps")
	owned := func(uids ...string) string {
		var owners []string
		for _, uid := range uids {
			owners = append(owners, `{"apiVersion":"v1","kind":"ConfigMap","name":"any","uid":"`+uid+`"}`)
		}
		return `,"ownerReferences":[` + strings.Join(owners, ",") + "]"
	}
	root, other := a.create(a.deployments(), deployment("api", ordinary)), a.create(maps, configMap("other", ""))
	child := a.create(maps, configMap("child", owned(root)))
	a.create(a.ns.Path("secrets"), `{"metadata":{"name":"grandchild"`+owned(root, child)+`}}`)
	a.create(maps, configMap("shared", owned(root, other)))
	for i := range 101 {
		a.create(maps, configMap(fmt.Sprint("many-", i), `,"labels":{"many":"yes"}`))
	}
	for line, want := range map[string][]string{
		"delete deployment api":                           {"the object and configmaps (1), secrets (1).\nconfigmaps NS/child\nsecrets NS/grandchild"},
		"delete deployment api --cascade=orphan":          {"nothing else", "left behind"},
		"delete --raw " + maps + "?labelSelector=many":    {"It deletes configmaps (101).", "configmaps NS/many-0\n", "1 more are not shown"},
		"delete namespace " + a.ns.Name + " --wait=false": {"configmaps (104)", "deployments.apps (1)", "secrets (1)"},
	} {
		done := a.begin(line, "")
		hold := a.AwaitHold()
		a.has("the preview of "+line, hold.Preview.String(), want...)
		a.lacks("the preview of "+line, hold.Preview.String(), "There may be more", "not tied")
		a.Settle(hold, false, "")
		a.fails(done)
	}
}

func TestCustomResourcesArePreviewedUnlessAnExtensionServesThem(t *testing.T) {
	a := start(t, allowRead, holdWrites)
	const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	group := a.ns.Name + ".example.com"
	a.create(definitions, `{"metadata":{"name":"gears.`+group+`"},"spec":{"group":"`+group+`","scope":"Namespaced","names":{"plural":"gears","kind":"Gear"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`)
	gears := "/apis/" + group + "/v1/namespaces/" + a.ns.Name + "/gears"
	gatewaytest.Eventually(t, "the definition", func() bool {
		return a.ns.Exists(t, "/apis/apiregistration.k8s.io/v1/apiservices/v1."+group) && strings.Contains(a.ns.Must(t, "GET", "/apis", ""), group) && a.ns.Exists(t, gears)
	})
	preview, reply := a.held("PATCH", gears+"/big?fieldManager=a", apply, "{apiVersion: "+group+"/v1, kind: Gear, metadata: {name: big}, spec: {teeth: 9}}", nil)
	a.has("the preview and reply", preview+reply, "creates the object", "+  teeth: 9", "201 ")

	preview, _ = a.held("PATCH", "/apis/unknown.example.com/v1/namespaces/"+a.ns.Name+"/gears/big", merge, "{}", nil)
	a.has("the preview", preview, "an extension may serve this resource")

	preview, reply = a.held("DELETE", definitions+"/gears."+group, "", "", nil)
	a.has("the preview and reply", preview+reply, "gears."+group+" NS/big", "200 ")
}

func TestADeleteOfMoreThanIsListedSaysSo(t *testing.T) {
	a := start(t, allowRead, holdWrites)
	preview := func() string {
		done := a.begin("delete namespace "+a.ns.Name+" --wait=false", "")
		hold := a.AwaitHold()
		a.Settle(hold, false, "")
		a.fails(done)
		return hold.Preview.String()
	}
	for i := range 500 {
		a.create(a.ns.Path("configmaps"), configMap(fmt.Sprint("many-", i), ""))
	}
	whole := preview()
	a.has("the preview at the limit", whole, "configmaps (500)")
	a.lacks("the preview at the limit", whole, "There may be more")
	a.create(a.ns.Path("configmaps"), configMap("more", ""))
	a.has("the preview past it", preview(), "There may be more", "configmaps (over 500)")
}
