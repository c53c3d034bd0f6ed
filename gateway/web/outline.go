package web

import "github.com/wirelatch/wirelatch/internal/agentapi"

// OutlineRoutes tell an agent what it may do.
func OutlineRoutes() Routes {
	return Routes{"GET " + agentapi.OutlinePath: func(c *APICall) {
		if !c.Barred() {
			Reply(c, c.Gate.Outline(c.Identity))
		}
	}}
}
