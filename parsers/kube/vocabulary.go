// Package kube reads a request to the Kubernetes API as effects and facts.
//
// [Read] does no I/O of its own. It takes the API server's own reading of the
// URL, adds whatever else the request would do, and refuses a request that the
// server could read in another way.
package kube

import "github.com/wirelatch/wirelatch/policy"

// The verbs of a Kubernetes endpoint.
const (
	Get         policy.Verb = "get"
	List        policy.Verb = "list"
	Watch       policy.Verb = "watch"
	Create      policy.Verb = "create"
	Update      policy.Verb = "update"
	Patch       policy.Verb = "patch"
	Delete      policy.Verb = "delete"
	Exec        policy.Verb = "exec"
	Attach      policy.Verb = "attach"
	PortForward policy.Verb = "portforward"
	Proxy       policy.Verb = "proxy"
)

// Vocabulary is what rules may say about a Kubernetes endpoint.
var Vocabulary = &policy.Vocabulary{
	Name: "kubernetes",
	Verbs: []policy.VerbSpec{
		verb(Get, policy.Read, "Read one object, its log, or a path such as /metrics."),
		verb(List, policy.Read, "Read a collection."),
		verb(Watch, policy.Read, "Follow changes."),
		verb(Create, policy.Write, "Create an object, by POST, server-side apply or a PUT that may."),
		verb(Update, policy.Write, "Replace an object."),
		verb(Patch, policy.Write, "Change part of an object."),
		verb(Delete, policy.Write, "Delete or evict."),
		verb(Exec, policy.ByName, "Run a command in a pod, or add an ephemeral container."),
		verb(Attach, policy.ByName, "Attach to a running container."),
		verb(PortForward, policy.ByName, "Open a tunnel to a pod's ports."),
		verb(Proxy, policy.ByName, "Send anything to a pod, service or node through the API server."),
	},
	Facts: factTable.Specs(),
}

func verb(name policy.Verb, class policy.Class, doc string) policy.VerbSpec {
	return policy.VerbSpec{Verb: name, Class: class, Syntax: syntaxOf(name), Doc: doc}
}

// connects reports whether the verb opens a way into a workload. Each such verb
// is named after its subresource.
func connects(verb policy.Verb) bool {
	return verb == Exec || verb == Attach || verb == PortForward || verb == Proxy
}
