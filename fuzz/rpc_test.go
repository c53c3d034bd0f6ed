package fuzz

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// A call is read as a Go server would: any letter case, the last of a repeated
// key, and no regard for what follows.
type call struct {
	Query, OperationName string

	Method string
	Params struct {
		Name      string
		Arguments map[string]any
	}
}

func decodeCalls(text string) (calls []call) {
	if json.NewDecoder(strings.NewReader(text)).Decode(&calls) != nil && calls == nil {
		calls = make([]call, 1)
		_ = json.NewDecoder(strings.NewReader(text)).Decode(&calls[0]) // what it has read so far counts
	}
	return calls
}

// Each root field and tool that a lenient server would run is among the effects.
func FuzzGraphQLAndMCP(f *testing.F) {
	const asJSON = "application/json"
	for _, content := range []string{
		`{"query":"query a {x} mutation b {y: drop(id: $v, o: {k: [1.5, null]}) ...f} fragment f on M {... {z}}","operationName":"b","variables":{"v":1}}`,
		`[{"query":"{a}"},{"query":"mutation {b @skip(if: true)} # c","extensions":{}}]`, `{"query":"{a}","Query":"mutation {b}"}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"drop","arguments":{"a":[1,"\u0062",true,null]},"_meta":{"progressToken":1}}}`,
		`[{"method":"ping"},{"method":"tools/call","params":{"name":"read","Name":"drop"}}]`,
	} {
		f.Add("", asJSON, content)
	}
	f.Add("query=mutation%7Ba%7D&operationName=", asJSON, "")
	f.Add("operationName=b", "application/graphql", "query a {x} mutation b {y}")
	f.Add("", "application/x-www-form-urlencoded", "query=%7Ba%7D&variables=%7B%7D")
	f.Fuzz(func(t *testing.T, query, mediaType, content string) {
		calls := decodeCalls(content)
		if r := receive("POST /graphql?"+query, "Content-Type: "+mediaType, content); r != nil && r.URL.Path == "/graphql" {
			if action := protocols.Read(r, body(content)).Action; action.Problem == nil && r.Header["Upgrade"] == nil {
				readFacts(t, action.Effects, web.GraphQLVocabulary)
				form := call{Query: r.FormValue("query"), OperationName: r.FormValue("operationName")}
				if mediaType == "application/graphql" {
					form.Query = content
				}
				for _, c := range append(calls, form) {
					checkGraphQL(t, action.Effects, c.Query, cmp.Or(r.URL.Query().Get("operationName"), c.OperationName))
				}
			}
		}
		if r := receive("POST /mcp", "Content-Type: "+asJSON, content); r != nil {
			if reading := protocols.Read(r, body(content)); reading.Action.Problem == nil {
				checkMCP(t, reading.Action.Effects, calls)
				_, _ = reading.MCP.Gist() // it may refuse, but not crash
			}
		}
		if value, err := web.JSON([]byte(content)); err == nil {
			var tree any
			must(t, json.Unmarshal([]byte(strings.TrimPrefix(content, "\ufeff")), &tree))
			if !value.Equal(valueOf(tree)) {
				t.Errorf("rules would see %v, and a server %v", value, tree)
			}
		}
	})
}

func checkGraphQL(t *testing.T, effects []policy.Effect, query, chosen string) {
	document, err := parser.ParseQuery(&ast.Source{Input: query})
	if err != nil {
		return
	}
	operation := document.Operations.ForName(chosen)
	if operation == nil {
		return
	}
	verb, spread := policy.Verb("query"), map[string]bool{}
	if operation.Operation == ast.Mutation {
		verb = "mutation"
	}
	for queue := operation.SelectionSet; len(queue) > 0; queue = queue[1:] {
		switch selection := queue[0].(type) {
		case *ast.Field:
			if selection.Name != "__typename" && !has(effects, verb, selection.Name) {
				t.Errorf("%s %s is not among %v", verb, selection.Name, effects)
			}
		case *ast.InlineFragment:
			queue = append(queue, selection.SelectionSet...)
		case *ast.FragmentSpread:
			if fragment := document.Fragments.ForName(selection.Name); fragment != nil && !spread[fragment.Name] {
				spread[fragment.Name], queue = true, append(queue, fragment.SelectionSet...)
			}
		}
	}
}

func checkMCP(t *testing.T, effects []policy.Effect, calls []call) {
	for i, c := range calls {
		if c.Method != "tools/call" {
			continue
		}
		if !has(effects[i:i+1], "call", c.Params.Name) {
			t.Errorf("message %d calls %q, but the effects are %v", i, c.Params.Name, effects)
		}
		if arguments, err := effects[i].Facts.Fact("mcp.arguments"); err == nil && c.Params.Arguments != nil && !arguments.Equal(valueOf(c.Params.Arguments)) {
			t.Errorf("rules would see the arguments %v, and a server %v", arguments, c.Params.Arguments)
		}
	}
}

func valueOf(tree any) policy.Value {
	switch tree := tree.(type) {
	case bool:
		return policy.Bool(tree)
	case float64:
		return policy.Number(tree)
	case string:
		return policy.String(tree)
	case []any:
		items := make([]policy.Value, len(tree))
		for i, item := range tree {
			items[i] = valueOf(item)
		}
		return policy.List(items...)
	case map[string]any:
		fields := map[string]policy.Value{}
		for key, field := range tree {
			fields[key] = valueOf(field)
		}
		return policy.Object(fields)
	}
	return policy.Value{}
}
