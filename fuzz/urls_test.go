package fuzz

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/wirelatch/wirelatch/parsers/kube"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

var protocols = &web.Protocols{GraphQL: web.Mount{"graphql"}, MCP: web.Mount{"mcp"}, Git: true}

// A body gives no more than is asked for.
type body string

func (b body) Peek(n int) ([]byte, error) { return []byte(b[:min(n, len(b))]), nil }
func (body) Reserve(int) error            { return nil }

// receive reads "METHOD target" and header lines as the proxy does, or returns nil.
func receive(line, headers, content string) *http.Request {
	return receiveBytes(fmt.Sprintf("%s HTTP/1.1\r\nContent-Length: %d\r\n%s\r\n\r\n%s", line, len(content), headers, content))
}

func receiveBytes(message string) *http.Request {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(message)))
	if err != nil || r.URL.Opaque != "" { // which the proxy refuses unread
		return nil
	}
	r.URL.Scheme, r.URL.Host, r.Host = "https", "api.example.com", ""
	web.Normalize(r)
	return r
}

// forwarded is the request as the upstream gets it, or nil if it cannot be sent.
func forwarded(t *testing.T, r *http.Request, content string) *http.Request {
	var wire strings.Builder
	if r.Body = io.NopCloser(strings.NewReader(content)); content == "" {
		r.Body = nil
	}
	if r.Write(&wire) != nil {
		return nil
	}
	arrived := receiveBytes(wire.String())
	if arrived == nil {
		t.Fatalf("a server cannot read %q", &wire)
	}
	return arrived
}

// What is judged of a request is what arrives, as net/http and as the Kubernetes
// API server read it.
func FuzzURLs(f *testing.F) {
	const dev = "/api/v1/namespaces/dev"
	for _, line := range []string{
		"GET /a/b", "GET /a//b/", "GET /a%2Fb", "GET /a/%2562;x/c%20.", `DELETE /a\b|é?x=%zz`, "POST /a?_method=delete", "GET /a/%2e%2e/b", "GET http://x", "GET /a.git/info/refs?service=git-upload-pack",
		"GET " + dev + "/pods?watch=1&fieldSelector=metadata.name%3Da", "GET /api/v1/watch/secrets", "GET /apis/apps/v1/deployments?limit=1", "DELETE " + dev, "DELETE " + dev + "/pods",
		"POST " + dev + "/pods/a/exec?command=id", "GET /api/v1/nodes/https:n:1/proxy/run/a", "GET " + dev + "/pods/a/log", "GET /metrics",
	} {
		f.Add(line, "", "")
	}
	f.Add("POST /a", "X-HTTP-Method-Override: PUT\r\nConnection: upgrade, x\r\nUpgrade: websocket", "")
	f.Add("POST /a", "Content-Type: application/x-www-form-urlencoded", "a[b]=1&_method=patch")
	f.Add("POST /a", "Content-Type: multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nput\r\n--b--")
	f.Add("POST "+dev+"/pods", "Content-Type: application/json", `{"metadata":{"name":"a","labels":{"b":"c"}},"spec":{"containers":[{"image":"i"}]}}`)
	f.Add("POST "+dev+"/pods?dryRun=All", "Content-Type: application/yaml", "metadata:\n  <<: {name: b}\n  name: a\nspec: {hostPID: yes}")
	f.Add("POST "+dev+"/pods", "Content-Type: application/vnd.kubernetes.protobuf", "k8s\x00\n\t\n\x02v1\x12\x03Pod\x12\x05\n\x03\n\x01a")
	f.Add("PATCH "+dev+"/secrets/a", "Content-Type: application/json-patch+json", `[{"op":"add","path":"/data/a","value":"b"}]`)
	scheme := runtime.NewScheme()
	must(f, core.AddToScheme(scheme))
	decoders := serializer.NewCodecFactory(scheme).SupportedMediaTypes()
	f.Fuzz(func(t *testing.T, line, headers, content string) {
		r := receive(line, headers, content)
		if r == nil || r.ContentLength != int64(len(content)) {
			return
		}
		plain := protocols.Read(r, body(content)).Action
		cluster := kube.Read(r, func() ([]byte, error) { return []byte(content), nil }).Action
		if plain.Problem == nil {
			readFacts(t, plain.Effects, protocols.Vocabularies()...)
			checkPlain(t, plain.Effects, forwarded(t, r, content), content)
		}
		if cluster.Problem == nil {
			readFacts(t, cluster.Effects, kube.Vocabulary)
			checkKubernetes(t, cluster.Effects, forwarded(t, r, content), content, decoders)
		}
	})
}

func checkPlain(t *testing.T, effects []policy.Effect, arrived *http.Request, content string) {
	if arrived == nil {
		return
	}
	again := protocols.Read(arrived, body(content))
	if again.Action.Problem != nil || !slices.EqualFunc(effects, again.Action.Effects, policy.Effect.Equal) {
		t.Errorf("%v was judged, but %v (%v) arrives", effects, again.Action.Effects, again.Action.Problem)
	}
	if again.Protocol != "http" {
		return
	}
	names := strings.Split(path.Clean(arrived.URL.Path)[1:], "/")
	methods := []string{arrived.Method, arrived.Header.Get("X-Http-Method-Override"), arrived.URL.Query().Get("_method")}
	if arrived.Method == http.MethodPost {
		methods = append(methods, arrived.PostFormValue("_method"))
	}
	for _, method := range methods {
		if verb := policy.Verb(strings.ToLower(method)); !has(effects, verb, names...) && !has(effects, verb, append(names, "")...) {
			t.Errorf("a server would %s %q, which is not among %v", verb, names, effects)
		}
	}
}

func checkKubernetes(t *testing.T, effects []policy.Effect, arrived *http.Request, content string, decoders []runtime.SerializerInfo) {
	if arrived == nil {
		return
	}
	factory := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	info, err := factory.NewRequestInfo(arrived)
	must(t, err)
	if !info.IsResourceRequest || strings.HasPrefix(info.Resource, "selfsubject") {
		return
	}
	if decoder, ok := runtime.SerializerInfoForMediaType(decoders, arrived.Header.Get("Content-Type")); ok && info.Verb == "create" && info.Name == "" {
		var pod core.Pod
		if _, _, err := decoder.Serializer.Decode([]byte(content), nil, &pod); err == nil && info.Resource == "pods" {
			info.Name = pod.Name
		} else {
			return
		}
	} else if info.Verb == "create" && info.Name == "" {
		return
	}
	verb, names := policy.Verb(strings.TrimSuffix(info.Verb, "collection")), []string{info.Namespace, info.Resource, info.Name}
	if info.Namespace == "" || info.Resource == "namespaces" {
		names[0] = "-"
	}
	switch sub := info.Subresource; {
	case sub == "proxy" || verb == kube.Proxy || has(effects, kube.Proxy, names...):
		verb, names[2] = kube.Proxy, effects[0].Target.Segments[2].Name // without its scheme and port
	case sub == "exec" || sub == "attach" || sub == "portforward":
		verb = policy.Verb(sub)
	case sub == "eviction" && verb == kube.Create && info.Resource == "pods" && info.APIGroup == "":
		verb = kube.Delete
	case sub != "":
		names = append(names, sub)
	}
	if !has(effects, verb, names...) {
		t.Errorf("the server would %s %q, which is not among %v", verb, names, effects)
	}
}
