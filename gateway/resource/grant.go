package resource

import (
	"cmp"
	"net/http"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// requestGrant puts an agent's wish on a card, and issues the grant if a person agrees.
func requestGrant(c *web.APICall) {
	asked, ok := web.Decode[agentapi.GrantRequest](c)
	if !ok {
		return
	}
	ttl, err := time.ParseDuration(cmp.Or(asked.TTL, "1h"))
	if err != nil {
		c.Fail(http.StatusBadRequest, "the ttl is not a duration", `Write it as in "30m" or "24h".`)
		return
	}
	request := c.Gate.NewGrantRequest(c.Identity, access.Grant{Endpoint: asked.Endpoint, Verbs: asked.Verbs, Targets: asked.Targets, Reason: asked.Reason}, ttl)
	permit, ok := c.Admit(&request.Request, nil)
	if !ok {
		return
	}
	grant, err := permit.Grant(c.Request.Context(), request)
	if err != nil {
		permit.Finish(gateway.Outcome{Error: err.Error()})
		c.Fail(http.StatusServiceUnavailable, "it was approved, but the grant could not be issued", "Tell the operator, and ask again later.")
		return
	}
	permit.Finish(gateway.Outcome{Status: "grant " + grant.ID})
	web.Reply(c, agentapi.Granted{Receipt: receiptOf(c, &permit), ID: grant.ID, Expires: grant.Expires})
}
