package calls

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
)

const maxBatch = 50

// An Item is one call of a batch.
type Item struct {
	Label     string         `json:"label,omitempty" jsonschema:"names its result; the default is its number"`
	Tool      string         `json:"tool" jsonschema:"the name of another tool of this server"`
	Arguments map[string]any `json:"arguments,omitempty"`
}

type batchArguments struct {
	Calls []Item `json:"calls"`
}

func batchTools() []Tool {
	tools := []Tool{
		newTool("batch", Destroys, always, func(r *Runner, ctx context.Context, in batchArguments) Result {
			return r.batch(ctx, in.Calls, Destroys)
		},
			fmt.Sprintf("Makes up to %d calls at once, in no order. Each is judged by itself and has its own result, so some may fail while others take effect.", maxBatch)),
		newTool("briefing", Reads, always, func(r *Runner, ctx context.Context, in batchArguments) Result { return r.batch(ctx, in.Calls, Reads) },
			"A batch of read-only calls, to gather what a task needs in one step: files, git_read, fetch, sql_query."),
	}
	for i := range tools {
		tools[i].unkept = true
	}
	return tools
}

// BatchFile runs a list of items in JSON, bare or as the arguments of batch.
func (r *Runner) BatchFile(ctx context.Context, text []byte) Result {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if bytes.HasPrefix(text, []byte("[")) {
		text = slices.Concat([]byte(`{"calls":`), text, []byte("}"))
	}
	return r.Call(ctx, "batch", text)
}

func (r *Runner) batch(ctx context.Context, items []Item, reach Reach) Result {
	if len(items) == 0 || len(items) > maxBatch {
		return failed(`Nothing was run. Give from 1 to %d calls, such as {"label": "readme", "tool": "file_read", "arguments": {"path": "work/README.md"}}.`, maxBatch)
	}
	for i := range items {
		if items[i].Label == "" {
			items[i].Label = strconv.Itoa(i + 1)
		}
		if slices.ContainsFunc(items[:i], func(other Item) bool { return other.Label == items[i].Label }) {
			return failed("Nothing was run: two calls have the label %.100q. Give each its own.", items[i].Label)
		}
	}
	results := make([]Result, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() {
			results[i] = r.item(ctx, item, reach)
			results[i].Label = item.Label
		})
	}
	group.Wait()
	succeeded := len(slices.DeleteFunc(slices.Clone(results), func(result Result) bool { return result.Failed }))
	return Result{Summary: fmt.Sprintf("%d of %d calls succeeded.", succeeded, len(items)), Failed: succeeded == 0, Items: results}
}

func (r *Runner) item(ctx context.Context, item Item, reach Reach) Result {
	switch tool := r.tool(item.Tool); {
	case item.Tool == "batch" || item.Tool == "briefing":
		return failed("A batch cannot hold another. List its calls in this one.")
	case tool != nil && tool.Reach < reach:
		return failed("A briefing only reads, and %s can change things. Use batch, or call it by itself.", tool.Name)
	}
	arguments, _ := json.Marshal(item.Arguments) // it was read from JSON
	return r.Call(ctx, item.Tool, arguments)
}
