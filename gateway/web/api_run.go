package web

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// RunRoutes serve the part of `wirelatch run` that stays outside the sandbox.
func RunRoutes() Routes {
	return Routes{"GET " + agentapi.WatchPath: watchAgent, "POST " + agentapi.RoutePath: routeDestination}
}

func watchAgent(c *APICall) {
	if c.Barred() {
		return
	}
	defer c.Endless()()
	c.Writer.Header().Set("Content-Type", "application/json")
	if http.NewResponseController(c.Writer).Flush() != nil {
		return
	}
	if refusal := c.Gate.AwaitBar(c.Request.Context(), c.Identity); refusal != nil {
		_, _ = c.Writer.Write(encodeJSON(agentapi.Failure{Message: refusal.Error(), Reason: refusal.Reason})) // a client that misses it asks again
	}
}

func routeDestination(c *APICall) {
	asked, ok := Decode[agentapi.Destination](c)
	if !ok || c.Barred() {
		return
	}
	host := config.NewHost(asked.Host, "any")
	patterns := host.Patterns()
	serves := func(declared config.Host) bool {
		return (asked.Port == "" || declared.Port == asked.Port) && slices.Contains(patterns, config.Host{Name: declared.Name, Port: host.Port})
	}
	for _, endpoint := range c.Gate.Config().EndpointsFor(c.Identity.Agent, c.Identity.Profiles...) {
		if slices.ContainsFunc(endpoint.Hosts, serves) || endpoint.Kubernetes != nil && serves(endpoint.Kubernetes.Alias) {
			Reply(c, agentapi.Route{Postgres: endpoint.Postgres != nil})
			return
		}
	}
	text, protocol := "look up "+host.Name, "dns"
	if host.Port = asked.Port; host.Port != "" {
		text, protocol = "connect to "+host.Address(), "tcp"
	}
	problem := fmt.Errorf("no endpoint of this agent has the host %.300q", host.Address())
	c.Admit(&gateway.Request{Protocol: protocol, Action: policy.Action{Text: fmt.Sprintf("%.300s", text), Problem: problem}}, nil)
}
