package web_test

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

var postGraphQL = line("POST /graphql", asJSON)

func graphql(query string, more ...string) message {
	return postGraphQL.with(fmt.Sprintf(`{"query": %q%s}`, query, strings.Join(append([]string{""}, more...), ", ")))
}

func TestGraphQLEffects(t *testing.T) {
	const two = "query Read { viewer } mutation Write { drop }"
	persisted := func(query string) string {
		return fmt.Sprintf(`"extensions": {"persistedQuery": {"version": 1, "sha256Hash": "%x"}}`, sha256.Sum256([]byte(query)))
	}
	checkEffects(t, []effectCase{
		{graphql("{ viewer { login } repository(name: 1) { id } }"), "query viewer, query repository"},
		{graphql("mutation { addComment: drop { id } __typename }"), "mutation drop, (query __typename)"},
		{graphql("mutation { ...A } fragment A on M { ... on M { ...B ...A } } fragment B on M { drop @skip(if: true) }"), "mutation drop"},
		{graphql("# mutation\r{ a }"), "query a"},
		{graphql("subscription { events }"), "query events"},
		{graphql(two, `"operationName": "Read"`, `"variables": null`), "query viewer"},
		{graphql(two, `"operationName": "Other"`), "query viewer, mutation drop"},
		{graphql(two), "query viewer, mutation drop"},
		{graphql("query A { a } mutation A { drop }", `"operationName": "A"`), "query a, mutation drop"},
		{line("POST /graphql?operationName=Write", asJSON).with(graphql(two, `"operationName": "Read"`).body), "query viewer, mutation drop"},
		{postGraphQL.with(`[{"query": "{a}"}, {"query": "mutation {drop}"}]`), "query a, mutation drop"},
		{line("GET /graphql?query=" + url.QueryEscape("mutation {drop}")), "mutation drop"},
		{line("POST /graphql", "Content-Type: application/graphql").with("mutation {drop}"), "mutation drop"},
		{line("POST /graphql", asForm).with("query=mutation{drop}&variables="), "mutation drop"},
		{line("POST /graphql", asForm).with(`{"query": "{a}"}`), "query a"},
		{graphql("{a}", persisted("{a}")), "query a"},

		{line("GET /graphql"), "get /graphql"},
		{line("POST /graphql/", asJSON).with(`{"query": "{a}"}`), "query a"},
		{line("POST /GraphQL/x", asJSON).with(`{"query": "mutation {drop}"}`), "mutation drop, post /GraphQL/x"},
		{line("POST /graphql.json", asJSON).with(`{"query": "mutation {drop}"}`), "mutation drop, post /graphql.json"},
		{line("POST //graphql", asJSON).with(`{"query": "mutation {drop}"}`), "post //graphql, mutation drop"},
		{line("PUT /graphql", asJSON).with(`{"query": "{a}"}`), "query a, put /graphql"},
		{line("POST /graphqlish", asJSON).with(`{}`), "post /graphqlish"},
		{line("GET /graphql", "Connection: Upgrade", "Upgrade: websocket"), "query *, mutation *, connect /graphql, (get /graphql)"},

		{postGraphQL.with(`{"query": "{a}", "query": "mutation {drop}"}`), "!duplicate"},
		{graphql("{a}", `"Query": "mutation {drop}"`), `!take "Query"`},
		{graphql("{a}", `"_json": [{"query": "mutation {drop}"}]`), `!"_json"`},
		{graphql("{a}", persisted("mutation {drop}")), "!SHA-256"},
		{postGraphQL.with(`{"id": "42"}`), "!persisted query"},
		{line("POST /graphql?query=mutation{drop}", asJSON).with(`{"query": "{a}"}`), "!in one place"},
		{line("GET /graphql?query={a}&query=mutation{drop}"), "!more than once"},
		{line("POST /graphql", asForm).with(`{"query": "{a}#&query=mutation{drop}"}`), "!application/json"},
		{line("POST /graphql"), "!no query text"},
		{postGraphQL.with(`[]`), "!empty"},
		{postGraphQL.with(`{"query": 1}`), "!must be a string"},
		{postGraphQL.with(`{"query": "{a}"} {"query": "mutation {drop}"}`), "!more follows"},
		{postGraphQL.with("[" + strings.Repeat(`{"query": "{a}"},`, 100) + "{}]"), "!more than 100"},
		{graphql("{" + strings.Repeat("a", 600) + "}"), "!longer than"},
		{graphql("{a"), "!cannot be read"},
		{graphql("{...A}"), "!not defined"},
		{graphql("{...A} fragment A on Q {...A}"), "!asks for nothing"},
		{graphql("{...A} fragment A on Q {a} fragment A on Q {b}"), "!twice"},
		{graphql(strings.Repeat("{a", 100_000)), "!depth"},
		{graphql("{a{" + strings.Repeat("b ", 100_000) + "}}"), "!token limit"},
		{graphql("{" + strings.Repeat("a ", 3000) + "}"), "!root fields"},
	})
}

func TestGraphQLFacts(t *testing.T) {
	const public = `graphql.arguments.input.visibility == "PUBLIC"`
	checkFacts(t, []factCase{
		{`graphql.field == "b" && graphql.operation == "Op"`, graphql("query Op { a x: b }"), "true"},
		{public, graphql("mutation { m(input: {visibility: PUBLIC}) }"), "true"},
		{public, graphql("mutation { m(input: {visibility: PRIVATE}) other }"), "false"},
		{public, graphql("mutation($i: I) { m(input: $i) }", `"variables": {"i": {"visibility": "PUBLIC"}}`), "true"},
		{public, graphql("mutation($v: V = PUBLIC) { m(input: {visibility: $v}) }"), "true"},
		{public, graphql("mutation($v: V = PUBLIC) { m(input: {visibility: $v}) }", `"variables": {"v": "PRIVATE"}`), "false"},
		{public, graphql("mutation { m(input: {visibility: PRIVATE, visibility: PUBLIC}) }"), "more than once"},
		{public, graphql("mutation($i: I) { m(input: $i) }", `"variables": "{}"`), "must be a JSON object"},
		{`graphql.arguments.n[1] == 2 && graphql.arguments.on`, graphql("{ a(n: [1, 2], on: true) }"), "true"},
		{public, line("GET /graphql", "Connection: Upgrade", "Upgrade: websocket"), "not known in advance"},
	})
}
