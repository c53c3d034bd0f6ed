package web

import (
	"net/http"

	"github.com/wirelatch/wirelatch/policy"
)

// Connect is the verb of anything that the gateway cannot see into.
const Connect policy.Verb = "connect"

var methodVerbs = map[string]policy.Verb{
	http.MethodGet: "get", http.MethodHead: "head", http.MethodOptions: "options",
	http.MethodPost: "post", http.MethodPut: "put", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// Vocabulary is what rules can say about plain HTTP.
var Vocabulary = &policy.Vocabulary{
	Name: "http",
	Verbs: []policy.VerbSpec{
		{Verb: "get", Class: policy.Read, Syntax: Paths, Doc: "A GET request."},
		{Verb: "head", Class: policy.Read, Syntax: Paths, Doc: "A HEAD request."},
		{Verb: "options", Class: policy.Read, Syntax: Paths, Doc: "An OPTIONS request."},
		{Verb: "post", Class: policy.Write, Syntax: Paths, Doc: "A POST request, which every gRPC call is."},
		{Verb: "put", Class: policy.Write, Syntax: Paths, Doc: "A PUT request."},
		{Verb: "patch", Class: policy.Write, Syntax: Paths, Doc: "A PATCH request."},
		{Verb: "delete", Class: policy.Write, Syntax: Paths, Doc: "A DELETE request."},
		{Verb: Connect, Syntax: Paths, Doc: "An upgrade, such as to a WebSocket."},
	},
	Facts: httpFactTable.Specs(),
}

// Vocabularies are what rules can say about an endpoint with these protocols.
func (p *Protocols) Vocabularies() []*policy.Vocabulary {
	return []*policy.Vocabulary{Vocabulary}
}
