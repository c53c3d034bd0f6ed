package gateway

import (
	"net/http"

	"github.com/wirelatch/wirelatch/audit"
)

// TraceOf returns a request's traceparent for [Request.Trace], if it is sound and anything is exported.
func (g *Gate) TraceOf(header http.Header) string {
	if g.standing.Load().config.Gateway.OTLP == nil {
		return ""
	}
	parent := header.Get("Traceparent")
	if _, _, ok := audit.ParseTraceParent(parent); !ok || g.keeper.Reveals(parent) {
		return ""
	}
	return parent
}
