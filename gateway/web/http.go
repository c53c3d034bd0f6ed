package web

import (
	"net/http"

	"github.com/wirelatch/wirelatch/gateway"
)

// HTTP is the dialect of endpoints of kind "http".
type HTTP struct{}

// Read implements [Dialect].
func (HTTP) Read(call *Call) Reading {
	read := call.Endpoint.HTTP.Read(call.Request, call.Body)
	if read.Action.Problem == nil {
		read.Action.Problem = read.CheckVerdicts(call.Config.Policy, call.Agent, call.Endpoint.Name)
	}
	reading := Reading{Action: read.Action, Protocol: read.Protocol}
	reading.Rewrite = func(out *http.Request) {
		out.Body = read.Guard(out.Body)
		if read.Git != nil {
			logInForGit(call.Endpoint.Credential, out)
		}
		if read.MCP != nil && read.MCP.ListsTools {
			out.Header.Set("Accept-Encoding", "identity")
		}
	}
	switch {
	case read.Git != nil:
		reading.Reject = gitAnswer{read.Git}.reject
	case read.MCP != nil:
		answer := mcpAnswer{read.MCP, call}
		reading.Reject = answer.reject
		reading.Describe = func(wait *gateway.Wait) (err error) {
			wait.Body, err = read.MCP.Gist()
			return err
		}
		if read.MCP.ListsTools {
			reading.Respond = answer.filterTools
		}
	case read.Protocol == "graphql":
		reading.Reject = rejectGraphQL
	default:
		reading.Reject = rejectAWS(call.Request)
	}
	return reading
}

// rejectGraphQL adds the list of errors that GraphQL clients look for.
func rejectGraphQL(w http.ResponseWriter, failure *Failure) {
	type graphqlError struct {
		Message string `json:"message"`
	}
	respond(w, failure.Status, "application/json", encodeJSON(struct {
		*Failure
		Errors []graphqlError `json:"errors"`
	}{failure, []graphqlError{{failure.Line()}}}))
}
