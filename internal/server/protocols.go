package server

import (
	"github.com/wirelatch/wirelatch/internal/config"
)

// A protocol is a listener for agents.
type protocol struct {
	attribute string // of the gateway block
	address   string
	serve     service
}

func protocols(settings config.Settings) []protocol {
	return []protocol{}
}
