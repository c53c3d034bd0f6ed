package web

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wirelatch/wirelatch/policy"
)

// FilterTools returns a server's JSON-RPC message, or batch of them, with only
// the tools that keep accepts. Anything but a listing comes back as it is.
func FilterTools(data []byte, keep func(tool string) bool) []byte {
	messages, isBatch, err := readBatch(data)
	if err != nil {
		return data
	}
	changed := false
	for _, message := range messages {
		changed = filterListing(message, keep) || changed
	}
	if !changed {
		return data
	}
	filtered, err := messages[0].encode()
	if isBatch {
		filtered, err = json.Marshal(messages, json.Deterministic(true))
	}
	if err != nil {
		return data
	}
	return filtered
}

func filterListing(message envelope, keep func(string) bool) bool {
	var tools []jsontext.Value
	result, _ := message.inner("result")
	if json.Unmarshal(result["tools"], &tools) != nil {
		return false
	}
	kept := slices.DeleteFunc(tools, func(tool jsontext.Value) bool {
		fields, _ := readEnvelope(tool)
		name, _ := fields.text("name")
		return !keep(name)
	})
	listing, err := json.Marshal(kept)
	if err != nil || len(kept) == len(tools) {
		return false
	}
	result["tools"] = listing
	message["result"], err = result.encode()
	return err == nil
}

// Callable reports whether some call of the tool might be allowed or held.
func Callable(rules *policy.Set, agent, endpoint, tool string, profiles ...string) bool {
	call := &anyCall{tool: tool}
	finding := rules.Explain(&policy.Action{
		Agent: agent, Endpoint: endpoint, Profiles: profiles,
		Effects: []policy.Effect{{Verb: verbCall, Target: policy.Word.Target(tool), Facts: call}},
	})[0]
	if finding.Verdict != policy.Deny || !call.undecided {
		return finding.Verdict != policy.Deny
	}
	granted := slices.ContainsFunc(finding.Matched, func(rule *policy.Rule) bool { return rule.Verdict != policy.Deny })
	forbidden := slices.ContainsFunc(finding.Matched, func(rule *policy.Rule) bool { return rule.Verdict == policy.Deny && rule.When == nil })
	return granted && !forbidden
}

// anyCall has the facts that all calls of a tool share, and notes when a rule
// asks for another.
type anyCall struct {
	tool      string
	undecided bool
}

func (c *anyCall) Fact(name string) (policy.Value, error) {
	switch name {
	case "mcp.tool":
		return policy.String(c.tool), nil
	case "mcp.method":
		return policy.String(methodCall), nil
	}
	c.undecided = true
	return policy.Value{}, errors.New("it differs from call to call")
}
