package client

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// A Login is what `wirelatch setup` saves for programs that start without the agent's environment.
type Login struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	CA    string `json:"ca"`

	Database string `json:"database,omitempty"`
}

// Login returns what it takes to be this client again.
func (c *Client) Login(outline *agentapi.Outline) Login {
	login := Login{URL: c.url, Token: c.token, CA: outline.CA}
	if given := c.givenDatabase(); given != nil {
		login.Database = given.String()
	}
	return login
}

// FromEnvironmentOr turns to a saved [Login] where the environment names no gateway.
func FromEnvironmentOr(path string) (*Client, error) {
	if path == "" || os.Getenv("WIRELATCH_URL") != "" {
		return FromEnvironment()
	}
	var login Login
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &login)
	}
	if err != nil {
		return nil, fmt.Errorf("the saved login cannot be read: %w; run `wirelatch setup` with the variables that `wirelatch env` prints", err)
	}
	c := New(login.URL, login.Token, nil)
	if c.database = login.Database; strings.HasPrefix(login.URL, "https:") { // loading the system's roots is slow
		c.transport.TLSClientConfig = Trusting(login.CA)
	}
	return c, nil
}
