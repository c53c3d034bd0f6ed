package server

import (
	"maps"

	"github.com/wirelatch/wirelatch/gateway/exec"
	"github.com/wirelatch/wirelatch/gateway/kube"
	"github.com/wirelatch/wirelatch/gateway/postgres"
	"github.com/wirelatch/wirelatch/gateway/resource"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A protocol is a listener for agents.
type protocol struct {
	attribute string // of the gateway block
	address   string
	serve     service
}

func protocols(settings config.Settings) []protocol {
	return []protocol{
		{"postgres", settings.Postgres, postgres.Serve},
		{"proxy", settings.Proxy, web.Proxy{Dialects: Dialects(), Routes: routes()}.Serve},
	}
}

// Dialects are the kinds of endpoint that are reached through the proxy.
func Dialects() web.Dialects {
	return web.Dialects{
		"http":       web.HTTP{},
		"kubernetes": new(kube.Dialect),
	}
}

// routes are the gateway's own API for agents.
func routes() web.Routes {
	all, backends := web.Routes{}, new(resource.Service)
	for _, feature := range []web.Routes{
		web.OutlineRoutes(),
		web.RunRoutes(),
		exec.Routes(),
		backends.FileRoutes(),
		backends.ProgramRoutes(),
		backends.BackendRoutes(),
	} {
		maps.Copy(all, feature)
	}
	return all
}
