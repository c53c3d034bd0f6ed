package kube_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wirelatch/wirelatch/parsers/kube"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	dev = "/api/v1/namespaces/dev"

	asYAML      = "Content-Type: application/yaml"
	asProtobuf  = "Content-Type: application/vnd.kubernetes.protobuf"
	asApply     = "Content-Type: application/apply-patch+yaml"
	asMerge     = "Content-Type: application/merge-patch+json"
	asStrategic = "Content-Type: application/strategic-merge-patch+json"
	asJSONPatch = "Content-Type: application/json-patch+json"
	asWebSocket = "Upgrade: websocket"
)

// A call is a request line without its version, one header and a body.
type call struct{ line, header, body string }

func (c call) read(t testing.TB) *kube.Request {
	t.Helper()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(c.line + " HTTP/1.1\r\n" + c.header + "\r\n\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	return kube.Read(r, func() ([]byte, error) { return []byte(c.body), nil })
}

// effects prints them in order, the implied ones in brackets.
func effects(r *kube.Request) string {
	var texts []string
	for _, effect := range r.Action.Effects {
		if effect.Implied {
			texts = append(texts, "("+effect.String()+")")
		} else {
			texts = append(texts, effect.String())
		}
	}
	return strings.Join(texts, ", ")
}

func located(words string) (list []policy.Located) {
	for word := range strings.FieldsSeq(words) {
		list = append(list, policy.Located{Text: word})
	}
	return list
}

func rule(t testing.TB, verdict policy.Verdict, verbs, targets, when string) *policy.Rule {
	t.Helper()
	r := &policy.Rule{Verdict: verdict, Name: "rule", Scope: policy.Scope{Endpoints: located("prod"), Verbs: located(verbs), Targets: located(targets)}}
	if when != "" {
		expression, problems := hclsyntax.ParseExpression([]byte(when), "when", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		r.When = expression
	}
	return r
}

func compile(rules ...*policy.Rule) (*policy.Set, hcl.Diagnostics) {
	return policy.Compile([]policy.Endpoint{{Name: "prod", Vocabularies: []*policy.Vocabulary{kube.Vocabulary}}}, rules)
}

func (c call) decide(t testing.TB, rules ...*policy.Rule) policy.Decision {
	t.Helper()
	set, problems := compile(rules...)
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	action := c.read(t).Action
	action.Agent, action.Endpoint = "coder", "prod"
	return set.Decide(&action)
}

func protobuf(t testing.TB, apiVersion, kind string, object interface{ Marshal() ([]byte, error) }) string {
	t.Helper()
	raw, err := object.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return envelope(t, apiVersion, kind, raw)
}

func envelope(t testing.TB, apiVersion, kind string, raw []byte) string {
	t.Helper()
	wrapped, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kind}, Raw: raw}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return "k8s\x00" + string(wrapped)
}
