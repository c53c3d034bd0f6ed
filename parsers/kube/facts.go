package kube

import (
	"errors"
	"net/url"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// facts describe one effect. A request's effects may be on different resources.
type facts struct {
	place  place
	isPath bool
	dryRun bool

	written *written // nil unless the effect stores an object

	session       url.Values // the options of an exec or attach
	hiddenSession bool       // it runs something that its options do not show
}

func (f *facts) Fact(name string) (policy.Value, error) { return factTable.Read(f, name) }

var factTable = policy.FactTable[*facts]{
	{Name: "k8s.group", Type: policy.TypeString, Doc: `The API group, as in "apps"; "" for the core group.`,
		Read: func(f *facts) (policy.Value, error) { return f.ofResource(f.place.resource.group) }},
	{Name: "k8s.resource", Type: policy.TypeString, Doc: `The resource, as in "deployments".`,
		Read: func(f *facts) (policy.Value, error) { return f.ofResource(f.place.resource.name) }},
	{Name: "k8s.subresource", Type: policy.TypeString, Doc: `The subresource, as in "scale", or "".`,
		Read: func(f *facts) (policy.Value, error) { return policy.String(f.place.subresource), nil }},
	{Name: "k8s.dry_run", Type: policy.TypeBool, Doc: "Whether the server will only try the write, and store nothing.",
		Read: func(f *facts) (policy.Value, error) { return policy.Bool(f.dryRun), nil }},
	{Name: "k8s.command", Type: policy.TypeList, Doc: "The words of an exec's command; otherwise empty.",
		Read: func(f *facts) (policy.Value, error) { return f.ofSession(policy.Strings(f.session["command"])) }},
	{Name: "k8s.stdin", Type: policy.TypeBool, Doc: "Whether an exec or attach takes input, which no rule can see.",
		Read: func(f *facts) (policy.Value, error) { return f.ofSession(policy.Bool(isSet(f.session, "stdin"))) }},
	{Name: "k8s.object", Type: policy.TypeDynamic, Doc: "The object that is written, or null. A patch's result is not known.",
		Read: func(f *facts) (policy.Value, error) {
			if f.written == nil {
				return policy.Value{}, nil
			}
			return f.written.object()
		}},
	{Name: "k8s.containers", Type: policy.TypeList, Doc: "Every container that is written: init and ephemeral ones too, in a pod or any template.",
		Read: (*facts).containers},
	{Name: "k8s.containers_known", Type: policy.TypeBool, Doc: "False where k8s.containers cannot be known, as for a patch that changes one.",
		Read: func(f *facts) (policy.Value, error) {
			_, err := f.containers()
			return policy.Bool(err == nil), nil
		}},
}

func (f *facts) ofResource(text string) (policy.Value, error) {
	if f.place.resource.name == "" && !f.isPath {
		return policy.Value{}, errors.New("this deletes objects of every resource and group")
	}
	return policy.String(text), nil
}

func (f *facts) ofSession(value policy.Value) (policy.Value, error) {
	if f.hiddenSession {
		return policy.Value{}, errors.New("the command is known only for kubectl exec")
	}
	return value, nil
}

func (f *facts) containers() (policy.Value, error) {
	if f.written == nil {
		return policy.List(), nil
	}
	return f.written.containers()
}

// isSet reads a flag as the API server does: anything but 0 and false is true.
func isSet(query url.Values, name string) bool {
	return query.Has(name) && query.Get(name) != "0" && !strings.EqualFold(query.Get(name), "false")
}
