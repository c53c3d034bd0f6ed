package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Outline asks what the agent may do now.
func (c *Client) Outline(ctx context.Context) (*agentapi.Outline, error) {
	response, err := c.Do(ctx, http.MethodGet, agentapi.OutlinePath, nil, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	outline := new(agentapi.Outline)
	if err := json.NewDecoder(response.Body).Decode(outline); err != nil {
		return nil, fmt.Errorf("the reply of %s cannot be read: %w; check that WIRELATCH_URL is the gateway's", c.url, err)
	}
	return outline, nil
}

// Progress asks about one of the agent's holds.
func (c *Client) Progress(ctx context.Context, holdID string) (progress agentapi.Progress, err error) {
	response, err := c.send(ctx, http.MethodGet, agentapi.HoldsPath+url.PathEscape(holdID), nil, nil)
	if err != nil {
		return progress, err
	}
	defer response.Body.Close()
	return progress, json.NewDecoder(response.Body).Decode(&progress)
}

// Git runs one git command. That git itself fails is not an error.
func (c *Client) Git(ctx context.Context, call agentapi.GitCall) (agentapi.Output, error) {
	return Call[agentapi.Output](ctx, c, agentapi.GitPath, call)
}

// RunTool runs a tool once. That the tool itself fails is not an error.
func (c *Client) RunTool(ctx context.Context, call agentapi.ToolCall) (agentapi.Output, error) {
	return Call[agentapi.Output](ctx, c, agentapi.ToolRunPath, call)
}

// Tools lists those that the agent may use, by name.
func (c *Client) Tools(ctx context.Context) ([]agentapi.Tool, error) {
	return Call[[]agentapi.Tool](ctx, c, agentapi.ToolListPath, struct{}{})
}
