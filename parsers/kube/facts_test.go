package kube_test

import (
	"encoding/json"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/wirelatch/wirelatch/policy"
)

// encodings gives the object as a create in each, and as a server-side apply.
func encodings(t *testing.T, resource, kind string, object interface{ Marshal() ([]byte, error) }) []call {
	t.Helper()
	asJSON, err := json.Marshal(object)
	if err != nil {
		t.Fatal(err)
	}
	text, err := yaml.JSONToYAML(asJSON)
	if err != nil {
		t.Fatal(err)
	}
	path := dev + "/" + resource
	return []call{
		{"POST " + path, "", string(asJSON)},
		{"POST " + path, asYAML, string(text)},
		{"POST " + path, asProtobuf, protobuf(t, "v1", kind, object)},
		{"PATCH " + path + "/web", asApply, string(text)},
	}
}

func TestObjectIsAlikeInEveryEncoding(t *testing.T) {
	pod := &core.Pod{
		TypeMeta: meta.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta.ObjectMeta{Name: "web"},
		Spec: core.PodSpec{Containers: []core.Container{{
			Name: "main", Ports: []core.ContainerPort{{ContainerPort: 80}}, SecurityContext: &core.SecurityContext{Privileged: new(true)},
		}}},
	}
	var first policy.Value
	for i, c := range encodings(t, "pods", "Pod", pod) {
		object, err := c.read(t).Action.Effects[0].Facts.Fact("k8s.object")
		if i == 0 {
			first = object
		}
		if err != nil || !object.Equal(first) {
			t.Errorf("%s: the object differs from JSON's (%v)", c.header, err)
		}
		deny := rule(t, policy.Deny, "create", "", `k8s.object.kind == "Pod" && k8s.object.spec.containers[0].securityContext.privileged`)
		if got := c.decide(t, deny); got.Reason != "the policy forbids it" {
			t.Errorf("%s: %v, as %s", c.header, got.Verdict, got.Reason)
		}
	}
}

func TestFacts(t *testing.T) {
	const (
		unknown    = "cannot be known"
		privileged = "anytrue(k8s.containers[*].securityContext.privileged)"
		container  = `[{"securityContext":{"privileged":true}}]`
		deployment = "PATCH /apis/apps/v1/namespaces/dev/deployments/web"
		pods       = "POST " + dev + "/pods"
		dryDelete  = "DELETE " + dev + "/pods/web?dryRun=All"
	)
	for _, tt := range []struct {
		call
		when, want string // want is true, false or part of the error
	}{
		{call{deployment + "/scale", asMerge, "{}"}, `k8s.group == "apps" && k8s.resource == "deployments" && k8s.subresource == "scale"`, "true"},
		{call{line: "DELETE " + dev}, `k8s.group == "apps"`, "every resource and group"},
		{call{line: "GET /apis/apps/v1"}, `k8s.group == "apps"`, "false"},
		{call{line: "GET " + dev + "/pods/web/exec?command=sh&command=-c&stdin=0"}, `k8s.command == ["sh", "-c"] && !k8s.stdin`, "true"},
		{call{line: "GET " + dev + "/pods/web/attach?stdin"}, `k8s.stdin`, "true"},
		{call{"PATCH " + dev + "/pods/web/ephemeralcontainers", asMerge, "{}"}, `contains(k8s.command, "sh")`, "only for kubectl exec"},
		{call{line: "POST /api/v1/nodes/n1/proxy/run/dev/web/main?cmd=sh"}, `contains(k8s.command, "sh")`, "only for kubectl exec"},

		{call{pods + "?dryRun=All", "", "{}"}, "k8s.dry_run", "true"},
		{call{line: dryDelete}, "k8s.dry_run", "true"},
		{call{dryDelete, "", "{}"}, "k8s.dry_run", "false"},
		{call{dryDelete, "", `{"DryRun":["All"]}`}, "k8s.dry_run", "false"},
		{call{dryDelete, asProtobuf, protobuf(t, "v1", "DeleteOptions", &meta.DeleteOptions{DryRun: []string{"All"}})}, "k8s.dry_run", "true"},
		{call{line: "GET " + dev + "/pods/web/exec?dryRun=All"}, "k8s.dry_run", "false"},
		{call{"POST " + dev + "/serviceaccounts/ci/token?dryRun=All", "", "{}"}, "k8s.dry_run", "false"},

		{call{line: "GET " + dev + "/pods"}, "k8s.object == null && length(k8s.containers) == 0", "true"},
		{call{pods, "", `{"apiVersion":"v1"}`}, `k8s.object.kind == "Pod"`, "must state its kind"},
		{call{pods, "", `{"apiVersion":"v1","kind":"Other","Kind":"Pod"}`}, `k8s.object.kind == "Pod"`, "must state its kind"},
		{call{pods, asProtobuf, envelope(t, "", "", nil)}, privileged, "send it as JSON"},
		{call{deployment, asMerge, "{}"}, "k8s.object.spec.paused", unknown},
		{call{deployment, asApply, "{kind: Deployment, apiVersion: apps/v1}"}, "k8s.object.spec.paused", unknown},
		{call{deployment + "/scale", asMerge, `{"spec":{"replicas":3}}`}, "k8s.object.spec.replicas == 3", "true"},
		{call{deployment + "/scale", asJSONPatch, `[{"op":"add","path":"/spec/replicas","value":3}]`}, "k8s.object.spec.replicas == 3", unknown},

		{call{pods, "", `{"spec":{"containers":[{}]}}`}, privileged, "false"},
		{call{pods, "", `{"spec":{"containers":[{}],"initContainers":` + container + `}}`}, privileged, "true"},
		{call{pods, "", `{"spec":{"jobTemplate":{"spec":{"template":{"spec":{"containers":` + container + `}}}}}}`}, privileged, "true"},
		{call{deployment, asStrategic, `{"metadata":{"labels":{"containers":"two"}}}`}, privileged, "false"},
		{call{deployment, asStrategic, `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"new"}]}}}}`}, privileged, unknown},
		{call{deployment, asJSONPatch, `[{"op":"copy","from":"/a","path":"/spec"}]`}, privileged, unknown},
		{call{deployment, asJSONPatch, `[]`}, "k8s.containers_known && " + privileged, "false"},
	} {
		t.Run(tt.line+" "+tt.when, func(t *testing.T) {
			allow := rule(t, policy.Allow, "@read @write exec attach portforward proxy", "** */*/*/token", "")
			decision := tt.decide(t, allow, rule(t, policy.Deny, "", "", tt.when))
			got := map[string]string{"the policy forbids it": "true", "": "false"}[decision.Reason]
			if got != tt.want && (got != "" || !strings.Contains(decision.Reason, tt.want)) {
				t.Errorf("got %v (%s), want %s", decision.Verdict, decision.Reason, tt.want)
			}
		})
	}
}

func TestCardHidesSecretValues(t *testing.T) {
	const value, encoded = "hunter2", "aHVudGVyMg"
	secret := &core.Secret{
		TypeMeta:   meta.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: meta.ObjectMeta{Name: "web", Annotations: map[string]string{"kubectl.kubernetes.io/last-applied-configuration": encoded}},
		Data:       map[string][]byte{"password": []byte(value)}, StringData: map[string]string{"again": value},
	}
	for _, c := range append(encodings(t, "secrets", "Secret", secret),
		call{"PATCH " + dev + "/secrets/web", asMerge, `{"data":{"password":"` + encoded + `"}}`},
		call{"PATCH " + dev + "/secrets/web", asJSONPatch, `[{"op":"test","path":"/data/password","value":"` + encoded + `"}]`},
		call{"POST " + dev + "/secrets", "", `{"StringData":{"password":"hunter2"}}`},
		call{"POST /apis/authentication.k8s.io/v1/tokenreviews", "", `{"metadata":{"name":"password"},"spec":{"token":"hunter2"}}`},
		call{"POST /apis/example.com/v1/templates", "", `{"objects":[{"kind":"Secret","stringData":{"password":"hunter2"}}],
			"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"hunter2"}}}`},
	) {
		body, err := c.read(t).Body()
		if text := string(body); err != nil || !json.Valid(body) || !strings.Contains(text, "password") || strings.Contains(text, value) || strings.Contains(text, encoded) {
			t.Errorf("%s %s shows (%v):\n%s", c.line, c.header, err, body)
		}
	}
}

func TestCardShowsEverythingElse(t *testing.T) {
	configMap := &core.ConfigMap{Data: map[string]string{"script": "a && b"}}
	for _, c := range append(encodings(t, "configmaps", "ConfigMap", configMap),
		call{"PATCH " + dev + "/configmaps/web", asStrategic, `{"kind":"Secret","data":{"script":"a && b"}}`},
	) {
		if body, err := c.read(t).Body(); err != nil || !strings.Contains(string(body), `"script": "a && b"`) {
			t.Errorf("%s %s shows (%v):\n%s", c.line, c.header, err, body)
		}
	}
	token := call{"POST " + dev + "/secrets", "", `{"metadata":{"annotations":{"kubernetes.io/service-account.name":"admin"}}}`}
	if body, err := token.read(t).Body(); err != nil || !strings.Contains(string(body), "admin") {
		t.Errorf("a Secret does not show whose token it asks for (%v):\n%s", err, body)
	}
	if _, err := (call{"POST " + dev + "/pods", asProtobuf, envelope(t, "", "", nil)}).read(t).Body(); err == nil {
		t.Error("a body that cannot be decoded was shown")
	}
	deep := `{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}"
	if body, err := (call{"POST " + dev + "/pods", "", deep}).read(t).Body(); err != nil || len(body) > 2*len(deep) {
		t.Errorf("a deep body of %d bytes is shown in %d (%v)", len(deep), len(body), err)
	}
}
