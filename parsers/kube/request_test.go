package kube_test

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/wirelatch/wirelatch/parsers/kube"
)

func TestEffects(t *testing.T) {
	const (
		named    = `{"metadata":{"name":"web"}}`
		apps     = "/apis/apps/v1/namespaces/dev"
		crds     = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
		everyPod = "exec */pods/*, attach */pods/*, portforward */pods/*"
	)
	for _, tt := range []struct {
		call
		want string
	}{
		// Reads.
		{call{line: "GET " + dev + "/pods/web"}, "get dev/pods/web"},
		{call{line: "HEAD " + dev + "/pods/web/"}, "get dev/pods/web"},
		{call{line: "GET " + dev + "/pods/web?watch=1"}, "get dev/pods/web"},
		{call{line: "GET " + dev + "/pods/web/log?follow=true"}, "get dev/pods/web/log"},
		{call{line: "GET " + dev + "/pods/web/log", header: asWebSocket}, "get dev/pods/web/log"},
		{call{line: "GET " + dev + "/%73ecrets/db"}, "get dev/secrets/db"},
		{call{line: "GET " + dev}, "get -/namespaces/dev"},
		{call{line: "GET " + dev + "/status"}, "get -/namespaces/dev/status"},
		{call{line: "GET " + dev + "/pods?watch=False&limit=many"}, "list dev/pods/*, (get dev/pods/*)"},
		{call{line: "GET /api/v1/secrets"}, "list */secrets/*, (get */secrets/*)"},
		{call{line: "GET /api/v1/nodes"}, "list -/nodes/*, (get -/nodes/*)"},
		{call{line: "GET /apis/example.com/v1/nodes"}, "list */nodes/*, (get */nodes/*)"},
		{call{line: "GET /apis/example.com/v1/widgets/a"}, "get -/widgets/a"},
		{call{line: "GET /api/v1/pods?fieldSelector=metadata.name%3Dweb"}, "list */pods/web, (get */pods/web)"},
		{call{line: "GET " + dev + "/pods?fieldSelector=metadata.name!%3Dweb"}, "list dev/pods/*, (get dev/pods/*)"},
		{call{line: "GET " + dev + "/pods?fieldSelector=&fieldSelector=metadata.name%3Dweb"}, "list dev/pods/*, (get dev/pods/*)"},
		{call{line: "GET " + dev + "/pods?watch"}, "watch dev/pods/*, (list dev/pods/*), (get dev/pods/*)"},
		{call{line: "GET " + dev + "/pods?watch=no", header: asWebSocket}, "watch dev/pods/*, (list dev/pods/*), (get dev/pods/*)"},
		{call{line: "GET /api/v1/watch/secrets"}, "watch */secrets/*, (list */secrets/*), (get */secrets/*)"},
		{call{line: "GET /api/v1/watch/namespaces/dev/pods/web"}, "watch dev/pods/web, (list dev/pods/web), (get dev/pods/web)"},

		// Paths that are no resource.
		{call{line: "GET /"}, "(get /)"},
		{call{line: "GET /apis/apps/v1/"}, "(get /apis/apps/v1)"},
		{call{line: "GET /openapi/v3/apis/apps/v1?hash=1"}, "(get /openapi/v3/apis/apps/v1)"},
		{call{line: "GET /version"}, "(get /version)"},
		{call{line: "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews"}, "(get /apis/authorization.k8s.io/v1/selfsubjectaccessreviews)"},
		{call{line: "POST /apis/authorization.k8s.io/v1/subjectaccessreviews", body: "{}"}, "create -/subjectaccessreviews/*"},
		{call{line: "POST /apis/example.com/v1/selfsubjectreviews", body: "{}"}, "create -/selfsubjectreviews/*"},
		{call{line: "GET /logs/audit.log"}, "get /logs/audit.log"},

		// Writes.
		{call{"POST " + dev + "/pods", "", named}, "create dev/pods/web"},
		{call{"POST " + dev + "/pods", asYAML, "metadata: {name: web} # a * is no alias"}, "create dev/pods/web"},
		{call{"POST " + dev + "/pods", "", `{"metadata":{"generateName":"web-","Name":"web"}}`}, "create dev/pods/*"},
		{call{"POST /api/v1/namespaces", "", named}, "create -/namespaces/web"},
		{call{"POST /apis/node.k8s.io/v1/runtimeclasses", asProtobuf, protobuf(t, "node.k8s.io/v1", "RuntimeClass",
			&meta.PartialObjectMetadata{ObjectMeta: meta.ObjectMeta{Name: "web"}})}, "create -/runtimeclasses/web"},
		{call{"POST " + dev + "/serviceaccounts/ci/token", "", named}, "create dev/serviceaccounts/ci/token"},
		{call{"POST " + dev + "/bindings", "", named}, "create dev/bindings/web, create dev/pods/web/binding"},
		{call{"PUT " + apps + "/deployments/web", "", named}, "update dev/deployments/web"},
		{call{"PUT " + dev + "/services/web", "", named}, "create dev/services/web, update dev/services/web"},
		{call{"PUT " + dev + "/services/web/status", "", named}, "create dev/services/web, update dev/services/web/status"},
		{call{"PUT " + dev + "/services/web", "", `{"metadata":{"uid":"1"}}`}, "update dev/services/web"},
		{call{"PUT /apis/example.com/v1/widgets/web", "", named}, "create -/widgets/web, update -/widgets/web"},
		{call{"PATCH " + dev + "/pods/web", asMerge + "; charset=utf-8", "{}"}, "patch dev/pods/web, (get dev/pods/web)"},
		{call{"PATCH " + dev + "/pods/web", asApply, named}, "create dev/pods/web, patch dev/pods/web, (get dev/pods/web)"},
		{call{"PATCH " + dev + "/secrets/db?dryRun=All", asJSONPatch, "[]"}, "patch dev/secrets/db, get dev/secrets/db"},
		{call{"PATCH " + dev + "/pods/web/ephemeralcontainers", asStrategic, "{}"},
			"patch dev/pods/web/ephemeralcontainers, exec dev/pods/web, (get dev/pods/web/ephemeralcontainers)"},

		// Deletes.
		{call{line: "DELETE " + dev + "/pods/web"}, "delete dev/pods/web, (get dev/pods/web)"},
		{call{line: "DELETE " + dev + "/pods?fieldSelector=metadata.name%3Dweb"}, "delete dev/pods/*, (get dev/pods/*)"},
		{call{line: "DELETE " + dev + "/secrets?dryRun=All"}, "delete dev/secrets/*, get dev/secrets/*"},
		{call{"POST " + dev + "/pods/web/eviction", "", named}, "delete dev/pods/web"},
		{call{line: "DELETE " + dev}, "delete -/namespaces/dev, delete dev/*/*, delete dev/secrets/*, (get -/namespaces/dev)"},
		{call{line: "DELETE " + crds + "/widgets.example.com"},
			"delete -/customresourcedefinitions/widgets.example.com, delete */widgets/*, (get -/customresourcedefinitions/widgets.example.com)"},
		{call{line: "DELETE " + crds}, "delete -/customresourcedefinitions/*, delete */*/*, (get -/customresourcedefinitions/*)"},

		// Ways into a workload.
		{call{line: "GET " + dev + "/pods/web/exec?command=ls", header: asWebSocket}, "exec dev/pods/web"},
		{call{line: "POST " + dev + "/pods/web/exec?command=ls", header: "Upgrade: SPDY/3.1"}, "exec dev/pods/web"},
		{call{line: "GET " + dev + "/pods/web/attach"}, "attach dev/pods/web"},
		{call{line: "GET /api/v1/watch/namespaces/dev/pods/web/portforward"}, "portforward dev/pods/web"},
		{call{line: "GET " + dev + "/services/https:db:443/proxy/a%2Fb//c?a;b"}, "proxy dev/services/db"},
		{call{line: "OPTIONS " + dev + "/pods/web:80/proxy/"}, "proxy dev/pods/web"},
		{call{line: "GET /api/v1/proxy/namespaces/dev/pods/web/log"}, "proxy dev/pods/web"},
		{call{line: "GET /apis/example.com/v1/namespaces/dev/machines/vm/console", header: asWebSocket}, "proxy dev/machines/vm"},
		{call{line: "GET /api/v1/nodes/n1/proxy/metrics/cadvisor"}, "proxy -/nodes/n1"},
		{call{line: "GET /api/v1/nodes/n1/proxy/containerLogs/dev/web/main"}, "proxy -/nodes/n1, (get */pods/*/log)"},
		{call{line: "POST /api/v1/nodes/n1:10250/proxy/run/dev/web/main"}, "proxy -/nodes/n1, " + everyPod},
		{call{line: "GET /api/v1/proxy/nodes/n1/exec/dev/web/main"}, "proxy -/nodes/n1, " + everyPod},
	} {
		t.Run(tt.line, func(t *testing.T) {
			if r := tt.read(t); effects(r) != tt.want {
				t.Errorf("got  %s (%v)\nwant %s", effects(r), r.Action.Problem, tt.want)
			}
		})
	}
}

func TestRefused(t *testing.T) {
	const get, post = "GET " + dev + "/pods", "POST " + dev + "/secrets"
	for _, tt := range []struct {
		call
		want string
	}{
		{call{line: get + "/../secrets"}, "write it plainly"},
		{call{line: get + "/%2e%2e/secrets"}, "write it plainly"},
		{call{line: get + "/web/proxy/../../db/proxy"}, "write it plainly"},
		{call{line: get + "/web%2Flog"}, "write it plainly"},
		{call{line: "GET /api/v1/namespaces//secrets"}, "write it plainly"},
		{call{line: "GET //api/v1/secrets"}, "write it plainly"},
		{call{line: "GET /version/../api/v1/secrets"}, "write it plainly"},
		{call{line: "GET /api/v1/namespaces/-/pods"}, "no namespace"},
		{call{line: "GET /api/v1/watch"}, "unable to determine"},
		{call{line: "DELETE " + dev + "/pods?a=#&dryRun=All"}, "write %20 or %23"},
		{call{line: get + "?a=1;watch=1"}, "query is malformed"},
		{call{line: get + "/a:b:c:d/proxy"}, "[scheme:]name[:port]"},
		{call{line: "DELETE /api/v1/watch/pods"}, "no DELETE here"},
		{call{line: "POST " + dev + "/pods/web/exec?command=sh", header: "Content-Length: 7"}, "has no body"},
		{call{line: "TRACE /api/v1/pods"}, "no TRACE here"},
		{call{line: "PUT /debug/flags/v"}, "only be read"},
		{call{line: "GET /version", header: "Upgrade: h2c"}, "only be read"},
		{call{line: get + "?watch=1", header: "Upgrade: h2c"}, "cannot be upgraded"},
		{call{line: get, header: "impersonate-user: admin"}, "someone else"},
		{call{line: get, header: "Impersonate-Extra-Scopes: all"}, "someone else"},
		{call{line: get, header: "X-Remote-Group: system:masters"}, "someone else"},
		{call{line: get, header: "Sec-WebSocket-Protocol: v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.aGk"}, "token of its own"},
		{call{post, "Content-Type: application/cbor", "\xa0"}, "send JSON"},
		{call{post, asMerge, "{}"}, "send JSON"},
		{call{post, "", `{"metadata":{"name":"a"},"metadata":{}}`}, "same key twice"},
		{call{post, "", `{"data": hunter2}`}, "not valid JSON"},
		{call{post, "", `{"metadata":{"name":1}}`}, "not valid JSON"},
		{call{post, asYAML, "data: !!int hunter2"}, "not valid YAML"},
		{call{post, asYAML, "a: &a text\nb: [*a]"}, "aliases"},
		{call{post, asProtobuf, protobuf(t, "v1", "Secret", &meta.PartialObjectMetadata{ObjectMeta: meta.ObjectMeta{Name: "\xff"}})}, "not UTF-8"},
		{call{post, asProtobuf, "{}"}, "not a valid Kubernetes protobuf"},
		{call{post, asProtobuf, envelope(t, "v1", "Secret", []byte(strings.Repeat("\x0a\x00", 60_000)))}, "more than 50000 parts"},
		{call{post, "", strings.Repeat(" ", kube.MaxBody+1)}, "limit of 3 MiB"},
	} {
		t.Run(tt.line+" "+tt.want, func(t *testing.T) {
			action := tt.read(t).Action
			if action.Problem == nil || !strings.Contains(action.Problem.Error(), tt.want) || strings.Contains(action.Problem.Error(), "hunter2") {
				t.Errorf("the problem is %v, want one with %q", action.Problem, tt.want)
			}
		})
	}
}

// Whatever tidies or decodes a path on its way must not change what was judged.
func TestTidiedPathHasTheSameEffects(t *testing.T) {
	words := strings.Fields("api apis v1 apps watch proxy namespaces dev pods secrets nodes web exec log status . .. %2e %2F a%2Fb %70ods")
	read := func(method string, u *url.URL) *kube.Request {
		return kube.Read(&http.Request{Method: method, URL: u}, func() ([]byte, error) { return nil, nil })
	}
	rapid.Check(t, func(t *rapid.T) {
		method := rapid.SampledFrom([]string{"GET", "POST", "DELETE"}).Draw(t, "method")
		start := rapid.SampledFrom([]string{"/", "/api/v1/", dev + "/", dev + "/pods/web/"}).Draw(t, "start")
		u, err := url.ParseRequestURI(start + strings.Join(rapid.SliceOfN(rapid.SampledFrom(append(words, "")), 0, 6).Draw(t, "rest"), "/"))
		if err != nil {
			t.Fatal(err)
		}
		first, tidied := read(method, u), read(method, &url.URL{Path: path.Clean(u.Path)})
		if first.Action.Problem == nil && (effects(first) == "" || effects(first) != effects(tidied)) {
			t.Fatalf("%s is %s, but tidied it is %s", u, effects(first), effects(tidied))
		}
	})
}

func BenchmarkRead(b *testing.B) {
	r := &http.Request{Method: "GET", URL: &url.URL{Path: dev + "/pods", RawQuery: "limit=500"}}
	for b.Loop() {
		kube.Read(r, nil)
	}
}
