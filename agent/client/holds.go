package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Progress asks about one of the agent's holds.
func (c *Client) Progress(ctx context.Context, holdID string) (progress agentapi.Progress, err error) {
	response, err := c.send(ctx, http.MethodGet, agentapi.HoldsPath+url.PathEscape(holdID), nil, nil)
	if err != nil {
		return progress, err
	}
	defer response.Body.Close()
	return progress, json.NewDecoder(response.Body).Decode(&progress)
}
