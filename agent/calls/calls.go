// Package calls is what an agent can ask for by name, over MCP or in a batch. Each
// call is made of ordinary requests to the gateway, which judges every one of them.
// Nothing here decides, and nothing here holds more than the agent's own token.
package calls

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/skills"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// A Reach is the most that a tool can do.
type Reach int

const (
	Destroys Reach = iota // it may overwrite or delete
	Adds
	Reads
)

// A Tool is one kind of call.
type Tool struct {
	Name, Description string
	Reach             Reach

	// Usable reports whether the gateway could let any such call through.
	Usable func(*agentapi.Outline) bool

	// Schema describes the arguments.
	Schema func() (*jsonschema.Schema, error)

	run    func(*Runner, context.Context, json.RawMessage) Result
	unkept bool // it keeps to the client's limit by itself
}

func newTool[Arguments any](name string, reach Reach, usable func(*agentapi.Outline) bool, run func(*Runner, context.Context, Arguments) Result, description string) Tool {
	schema := func() (*jsonschema.Schema, error) { return jsonschema.For[Arguments](nil) }
	return Tool{Name: name, Description: description, Reach: reach, Usable: usable, Schema: schema,
		run: func(r *Runner, ctx context.Context, text json.RawMessage) Result {
			arguments, err := decode[Arguments](text)
			if err != nil {
				return failed("The arguments of %s cannot be used: %.500v. Correct them; it takes %s.", name, err, strings.Join(namesOf(schema), ", "))
			}
			return run(r, ctx, arguments)
		}}
}

func always(*agentapi.Outline) bool { return true }

func needs(kind string, verbs ...string) func(*agentapi.Outline) bool {
	return func(o *agentapi.Outline) bool { return o.Allows(kind, verbs...) }
}

// A Runner makes calls for one agent. It is safe for concurrent use.
type Runner struct {
	Tools []Tool

	client   *client.Client
	patience time.Duration
	outline  atomic.Pointer[agentapi.Outline]
	kept     keptCalls
}

// NewRunner returns a runner whose calls come back with an id once they have taken
// as long as patience. With no patience, they wait to the end.
func NewRunner(c *client.Client, patience time.Duration) *Runner {
	whatMayIDo := newTool("what_may_i_do", Reads, always, (*Runner).whatMayIDo,
		"Lists the endpoints that you can use, with what is allowed, what needs a person's approval and what is denied on each. Call it first, and after a refusal.")
	return &Runner{client: c, patience: patience, Tools: slices.Concat(
		[]Tool{whatMayIDo}, fileTools(), programTools(), httpTools(), sqlTools(), []Tool{pipelineTool()}, batchTools(), []Tool{retryTool()},
	)}
}

func (r *Runner) tool(name string) *Tool {
	if i := slices.IndexFunc(r.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return &r.Tools[i]
	}
	return nil
}

// Call makes one call. A result that failed says what to try instead.
func (r *Runner) Call(ctx context.Context, name string, arguments json.RawMessage) Result {
	tool := r.tool(name)
	switch {
	case tool == nil:
		var names []string
		for _, known := range r.Tools {
			names = append(names, known.Name)
		}
		return failed("There is no tool %.100q. Use one of %s.", name, strings.Join(names, ", "))
	case tool.unkept || r.patience == 0:
		return tool.run(r, ctx, arguments)
	}
	return r.patiently(ctx, tool, arguments)
}

// Outline asks the gateway what the agent may do now.
func (r *Runner) Outline(ctx context.Context) (*agentapi.Outline, error) {
	outline, err := r.client.Outline(ctx)
	if err == nil {
		r.outline.Store(outline)
	}
	return outline, err
}

func (r *Runner) whatMayIDo(ctx context.Context, _ struct{}) Result {
	outline, err := r.Outline(ctx)
	if err != nil {
		return failure(err)
	}
	return done("%s", skills.Describe(outline))
}

// decode checks the arguments against their schema, so that a missing one is not taken for empty.
func decode[Arguments any](text json.RawMessage) (arguments Arguments, err error) {
	if len(text) == 0 || string(text) == "null" {
		text = []byte("{}")
	}
	schema, err := jsonschema.For[Arguments](nil)
	if err != nil {
		return arguments, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return arguments, err
	}
	var generic any
	if err := json.Unmarshal(text, &generic); err != nil {
		return arguments, err
	}
	if err := resolved.Validate(generic); err != nil {
		return arguments, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return arguments, decoder.Decode(&arguments)
}

func namesOf(describe func() (*jsonschema.Schema, error)) []string {
	if schema, err := describe(); err == nil && len(schema.PropertyOrder) > 0 {
		return schema.PropertyOrder
	}
	return []string{"none"}
}
