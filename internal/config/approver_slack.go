package config

import (
	"net"
	"regexp"
	"strings"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/approvals/slack"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

const defaultSlackListen = "127.0.0.1:6490"

var (
	slackChannel = lazy.Regexp(`^[CG][A-Z0-9]{2,}$`)
	slackUser    = lazy.Regexp(`^[UW][A-Z0-9]{2,}$`)
	slackGroup   = lazy.Regexp(`^S[A-Z0-9]{2,}$`)
)

// approverService is how an approver reaches the service behind it.
func (b *block) approverService() credentials.Service { return b.service(&Credential{}) }

func decodeSlack(b *block, a *Approver) {
	const member = `a member ID such as "U0123456", from Copy member ID in the profile's menu`
	service := b.approverService()
	settings := slack.Settings{
		Channel: b.matching("channel", slackChannel(), `"C0123456", the ID at the foot of the channel's details`),
		Users:   b.slackIDs("users", slackUser(), member),
		Owners:  b.slackIDs("owners", slackUser(), member),
		Groups:  b.slackIDs("groups", slackGroup(), `a user group's ID, such as "S0123456"`),
		APIURL:  strings.TrimSuffix(b.serviceURL("api_url", "https://slack.com/api/", service), "/") + "/",
		Client:  service.Egress.Client, ConsoleURL: b.config.Gateway.ConsoleURL,
	}
	if !b.has("groups") {
		b.require("users", `["U0123456"], or groups, to say who may answer`)
	}
	b.approverSecret(slack.BotToken, a)
	if !b.has(slack.SigningSecret) && !b.has("listen") {
		b.approverSecret(slack.AppToken, a)
		// Both are absent, and are read for the schema and for suggestions.
		b.secret(slack.SigningSecret, new(Credential))
		b.listenAddress("listen", defaultSlackListen)
	} else {
		b.approverSecret(slack.SigningSecret, a)
		settings.Listen = b.listenAddress("listen", defaultSlackListen)
		if host, _, err := net.SplitHostPort(settings.Listen); err == nil && !IsLoopback(host) && !b.config.Gateway.Plaintext {
			b.fail(b.at("listen"), "listen takes plain HTTP from your TLS proxy, so it must be on loopback, or on a private network with gateway { plaintext = true }")
		}
		if b.expression(slack.AppToken) != nil {
			b.fail(b.at(slack.AppToken), "a Slack app uses Socket Mode (app_token) or signed requests (signing_secret and listen); remove one")
		}
	}
	a.New = func() approvals.Approver { return slack.New(settings) }
}

// slackIDs takes no names, which anyone can change or take over.
func (b *block) slackIDs(name string, form *regexp.Regexp, expected string) (ids []string) {
	for _, id := range b.texts(name) {
		if !form.MatchString(id.Text) {
			b.fail(id.At, "expected %s", expected)
		}
		ids = append(ids, id.Text)
	}
	return ids
}
