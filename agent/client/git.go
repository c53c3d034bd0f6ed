package client

import (
	"context"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Git runs one git command. That git itself fails is not an error.
func (c *Client) Git(ctx context.Context, call agentapi.GitCall) (agentapi.Output, error) {
	return Call[agentapi.Output](ctx, c, agentapi.GitPath, call)
}
