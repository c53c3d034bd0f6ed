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
	Facts: httpFacts.Specs(),
}

var passthroughVocabulary = &policy.Vocabulary{
	Name:  "passthrough",
	Verbs: []policy.VerbSpec{{Verb: Connect, Syntax: Paths, Doc: "A TLS connection that the gateway does not open."}},
	Facts: httpFacts[:1].Specs(),
}

// GraphQLVocabulary is what an endpoint's graphql path adds.
var GraphQLVocabulary = &policy.Vocabulary{
	Name: "graphql",
	Verbs: []policy.VerbSpec{
		{Verb: verbQuery, Class: policy.Read, Syntax: policy.Word, Doc: "A root field of a query or subscription."},
		{Verb: verbMutation, Class: policy.Write, Syntax: policy.Word, Doc: "A root field of a mutation."},
	},
	Facts: graphqlFacts.Specs(),
}

// MCPVocabulary is what an endpoint's mcp path adds.
var MCPVocabulary = &policy.Vocabulary{
	Name: "mcp",
	Verbs: []policy.VerbSpec{
		{Verb: verbList, Class: policy.Read, Syntax: policy.Word, Doc: "Listing tools, or listing and reading resources and prompts."},
		{Verb: verbCall, Class: policy.Write, Syntax: policy.Word, Doc: "Calling a tool."},
	},
	Facts: mcpFacts.Specs(),
}

// GitVocabulary is what an endpoint's git traffic adds.
var GitVocabulary = &policy.Vocabulary{
	Name: "git",
	Verbs: []policy.VerbSpec{
		{Verb: verbFetch, Class: policy.Read, Syntax: refs, Doc: "Cloning, fetching, or listing a repository's refs."},
		{Verb: verbPush, Class: policy.Write, Syntax: refs, Doc: "Any change to a ref."},
		{Verb: ForcePush, Syntax: refs, Doc: "Moving a tag, or a branch in a way that the push does not show to be a fast-forward."},
		{Verb: verbDeleteRef, Syntax: refs, Doc: "Deleting a branch or tag."},
	},
	Facts: gitFacts.Specs(),
}

// Vocabularies are what rules can say about an endpoint with these protocols.
func (p *Protocols) Vocabularies() []*policy.Vocabulary {
	if p.Passthrough {
		return []*policy.Vocabulary{passthroughVocabulary}
	}
	vocabularies := []*policy.Vocabulary{Vocabulary}
	if p.GraphQL != nil {
		vocabularies = append(vocabularies, GraphQLVocabulary)
	}
	if p.MCP != nil {
		vocabularies = append(vocabularies, MCPVocabulary)
	}
	if p.Git {
		vocabularies = append(vocabularies, GitVocabulary)
	}
	return vocabularies
}
