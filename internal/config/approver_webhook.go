package config

import (
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/approvals/webhook"
)

// maxCallTimeout is within the time that an approver has to show a hold.
const maxCallTimeout = 4 * time.Minute

func decodeWebhook(b *block, a *Approver) {
	b.require("url", `"https://approvals.example.com/wirelatch"`)
	b.approverSecret(webhook.Secret, a)
	service := b.approverService()
	approver := webhook.Approver{URL: b.serviceURL("url", "", service), Timeout: b.callTimeout(), Client: service.Egress.Client}
	a.New = func() approvals.Approver { return approver }
}

func (b *block) callTimeout() time.Duration {
	timeout := b.duration("timeout", time.Minute)
	if timeout == 0 || timeout > maxCallTimeout {
		b.fail(b.at("timeout"), `timeout is for one request, and is more than "0" and at most "%.0fm"`, maxCallTimeout.Minutes())
	}
	return timeout
}
