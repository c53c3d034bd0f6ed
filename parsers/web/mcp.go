package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	verbList policy.Verb = "list"
	verbCall policy.Verb = "call"

	methodCall = "tools/call"
	methodList = "tools/list"
)

var (
	// These carry a session and do nothing else, so they need no rule. A listing
	// of tools shows only those that some rule lets the agent call.
	sessionMethods = []string{
		"initialize", "ping", "server/discover", "logging/setLevel", "subscriptions/listen", methodList,
		"tasks/get", "tasks/result", "tasks/list", "tasks/cancel",
	}
	readingMethods = []string{
		"resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "resources/unsubscribe",
		"prompts/list", "prompts/get", "completion/complete",
	}
)

// An MCPRequest is the JSON-RPC in one HTTP request.
type MCPRequest struct {
	// IDs are those of the messages that await an answer.
	IDs     []jsontext.Value
	IsBatch bool

	ListsTools bool

	messages []envelope
}

type mcpMessage struct {
	method, tool string
	body         Body

	rawParams, rawArguments jsontext.Value
	params, arguments       lazyValue
}

func mcpPart(f *facts) *mcpMessage { return f.mcp }

var mcpFacts = policy.FactTable[*facts]{
	textFact("mcp.method", "The JSON-RPC method, such as tools/call.", mcpPart, func(m *mcpMessage) string { return m.method }),
	textFact("mcp.tool", "The tool that is called.", mcpPart, func(m *mcpMessage) string { return m.tool }),
	valueFact("mcp.arguments", "The tool's arguments.", mcpPart, func(m *mcpMessage) (policy.Value, error) {
		return m.value(&m.arguments, m.rawArguments)
	}),
	valueFact("mcp.params", "All the message's parameters, such as a resource's uri.", mcpPart, func(m *mcpMessage) (policy.Value, error) {
		return m.value(&m.params, m.rawParams)
	}),
}

func (m *mcpMessage) value(cache *lazyValue, data jsontext.Value) (policy.Value, error) {
	return cache.get(func() (policy.Value, error) {
		if data == nil {
			return policy.Value{}, nil
		}
		if err := reserveParsed(m.body, data); err != nil {
			return policy.Value{}, err
		}
		return JSON(data)
	})
}

// readMCP adds an effect for each message. It reports whether the request is
// one of MCP's own.
func readMCP(f *facts, reading *Reading) (bool, error) {
	if f.upgrades() { // what is sent over a WebSocket is not seen
		reading.add(policy.Effect{Verb: verbList, Target: everyName(), Facts: unseen{f}}, policy.Effect{Verb: verbCall, Target: everyName(), Facts: unseen{f}})
		return false, nil
	}
	data, err := Whole(f.Request, f.body)
	if err != nil {
		return false, err
	}
	if len(data) == 0 && f.Method != http.MethodPost { // opening a session's stream, or ending the session
		reading.add(policy.Effect{Verb: verbList, Target: policy.Word.Target("session"), Implied: true, Facts: f})
		return f.Method == http.MethodGet || f.Method == http.MethodDelete, nil
	}
	if mediaType, err := MediaType(f.Header); err != nil {
		return false, err
	} else if !isJSON(mediaType) {
		return false, errors.New("MCP messages need Content-Type: application/json")
	}
	request := &MCPRequest{}
	if request.messages, request.IsBatch, err = readBatch(data); err != nil {
		return false, err
	}
	reading.MCP = request
	for _, message := range request.messages {
		if message["method"] != nil && message["id"] != nil {
			request.IDs = append(request.IDs, message["id"])
		}
	}
	for _, message := range request.messages {
		facts := *f
		if facts.mcp, err = readMCPMessage(message, f.body); err != nil {
			return false, err
		}
		if err := checkNames(facts.mcp.method, facts.mcp.tool); err != nil {
			return false, err
		}
		request.ListsTools = request.ListsTools || facts.mcp.method == methodList
		effect := facts.mcp.effect()
		effect.Facts = &facts
		reading.add(effect)
	}
	return f.Method == http.MethodPost, nil
}

func readMCPMessage(message envelope, body Body) (_ *mcpMessage, err error) {
	if err := message.only("jsonrpc", "id", "method", "params", "result", "error"); err != nil {
		return nil, err
	}
	m := &mcpMessage{body: body, rawParams: message["params"]}
	if m.method, err = message.text("method"); err != nil {
		return nil, err
	}
	if m.method != methodCall {
		if policy.FoldKey(m.method) == methodCall {
			return nil, errSpelling(methodCall, m.method)
		}
		return m, nil
	}
	params, err := message.inner("params")
	if err != nil {
		return nil, err
	}
	if m.tool, err = params.text("name"); err != nil {
		return nil, err
	}
	if m.tool == "" || m.tool != strings.TrimSpace(m.tool) {
		return nil, fmt.Errorf("%.80q is not the name of a tool", m.tool)
	}
	m.rawArguments, err = params.get("arguments")
	return m, err
}

func (m *mcpMessage) effect() policy.Effect {
	switch {
	case m.method == methodCall:
		return policy.Effect{Verb: verbCall, Target: policy.Word.Target(m.tool)}
	case m.method == "": // an answer to the server
		return policy.Effect{Verb: verbList, Target: policy.Word.Target("session"), Implied: true}
	case slices.Contains(sessionMethods, m.method), strings.HasPrefix(m.method, "notifications/"):
		return policy.Effect{Verb: verbList, Target: policy.Word.Target(m.method), Implied: true}
	case slices.Contains(readingMethods, m.method):
		return policy.Effect{Verb: verbList, Target: policy.Word.Target(m.method)}
	default: // a server's own method may do anything
		return policy.Effect{Verb: verbCall, Target: policy.Word.Target(m.method)}
	}
}

// Gist is the messages without their ids and progress tokens, which a retry of
// the same call would change.
func (r *MCPRequest) Gist() ([]byte, error) {
	var gist []byte
	for _, message := range r.messages {
		message = message.without("id")
		if params, _ := message.inner("params"); params["_meta"] != nil {
			meta, err := params.inner("_meta")
			if err != nil {
				return nil, err
			}
			if params["_meta"], err = meta.without("progressToken").encode(); err != nil {
				return nil, err
			}
			if message["params"], err = params.encode(); err != nil {
				return nil, err
			}
		}
		text, err := message.encode()
		if err != nil {
			return nil, err
		}
		gist = append(append(gist, text...), '\n')
	}
	return gist, nil
}

func (e envelope) encode() (jsontext.Value, error) { return json.Marshal(e, json.Deterministic(true)) }
