package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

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
