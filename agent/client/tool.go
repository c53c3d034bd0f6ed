package client

import (
	"context"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// RunTool runs a tool once. That the tool itself fails is not an error.
func (c *Client) RunTool(ctx context.Context, call agentapi.ToolCall) (agentapi.Output, error) {
	return Call[agentapi.Output](ctx, c, agentapi.ToolRunPath, call)
}

// Tools lists those that the agent may use, by name.
func (c *Client) Tools(ctx context.Context) ([]agentapi.Tool, error) {
	return Call[[]agentapi.Tool](ctx, c, agentapi.ToolListPath, struct{}{})
}
