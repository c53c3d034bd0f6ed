package config

import (
	"maps"
	"slices"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/approvals/model"
)

const defaultReviewBytes = 32 << 10

func decodeModel(b *block, a *Approver) {
	b.require("api", `"anthropic" or "openai"`)
	b.require("model", `"...", the name that its API uses`)
	b.require("policy", `"...", which says in words what to approve and deny`)
	api, service := model.APIs[b.oneOf("api", "openai", slices.Sorted(maps.Keys(model.APIs))...)], b.approverService()
	approver := model.Approver{
		API: api, URL: b.serviceURL("url", api.DefaultURL, service), Model: b.text("model", ""), Policy: b.text("policy", ""),
		MaxBytes: int(b.count("max_bytes", defaultReviewBytes)), Timeout: b.callTimeout(), Client: service.Egress.Client,
		HasKey: b.expression(model.APIKey) != nil || !b.has("url"), // a server of one's own may need none
	}
	if approver.HasKey {
		b.approverSecret(model.APIKey, a)
	}
	a.Model, a.New = true, func() approvals.Approver { return approver }
}
