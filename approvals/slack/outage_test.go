package slack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/slacktest"
)

func TestCardSaysThatItExpired(t *testing.T) {
	r := start(t, false, `timeout = "2s"`)
	output := r.psql(raise)
	card := r.card("Approve once")
	r.wants("psql's output", output(), "nobody approved it")
	r.wantsControls(r.card("xpired"))
	r.click(listed, card, "Approve once")
	r.wants("the reply", r.whispers(listed), "expired")
	r.wantsRecord(listed.ID, "expired")
	r.wantsTotal("0")
}

func TestRestartKeepsTheCard(t *testing.T) {
	overBoth(t, func(_ *testing.T, r *rig) {
		r.psql(raise)
		card := r.card(raise)
		r.restart()
		r.awaitConnection()
		r.click(listed, card, "Approve once")
		r.wants("the retry's output", r.psql(raise)(), "UPDATE 3")
		r.wantsControls(r.card("it ran: UPDATE, 3 rows"))
		r.wantsMessages(1)
	})
}

func TestCardExpiresAcrossARestart(t *testing.T) {
	r := start(t, false, `timeout = "2s"`)
	r.psql(raise)
	r.card("Approve once")
	r.restart()
	r.wantsControls(r.card("xpired"))
	r.wantsMessages(1)
}

func TestLostReplyPostsNoSecondCard(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart ", restart), func(t *testing.T) {
			r := start(t, false, "")
			r.slack.Fail("chat.postMessage", slacktest.Fault{LoseReply: true})
			r.psql(raise)
			card := r.card(raise)
			if restart {
				r.restart()
				r.awaitConnection()
			}
			r.click(listed, card, "Deny")
			r.wantsControls(r.card("coder asked for approval"))
			r.wantsMessages(1)
		})
	}
}

// The stand-in fails the test if it is called too often, or before Retry-After.
func TestRateLimitsAndRefusals(t *testing.T) {
	r := start(t, false, "")
	r.slack.Fail("chat.postMessage", slacktest.Fault{RetryAfter: 2}, slacktest.Fault{Error: "not_in_channel"})
	r.slack.Fail("chat.update", slacktest.Fault{RetryAfter: 1})
	const holds = 5
	for i := range holds {
		r.psql(fmt.Sprint(raise, i))
	}
	for i := range holds {
		r.click(listed, r.card(fmt.Sprint(raise, i)), "Deny")
	}
	for i := range holds {
		r.card(fmt.Sprint(raise, i), "coder asked for approval")
	}
	r.wantsMessages(holds)
	r.wants("the log", r.Logs(), "not_in_channel", "/invite")
}

func TestSlackDownBlocksNothingElse(t *testing.T) {
	r := start(t, false, "")
	r.slack.SetDown(true)
	output := r.psql(raise + "0")
	hold := r.AwaitHold()
	gatewaytest.Eventually(t, "an attempt to post", func() bool { return r.slack.Calls("chat.postMessage") > 0 })
	r.wants("psql's output", r.psql("SELECT 40 + 2")(), "42")
	r.Settle(hold, true, "")
	r.wants("psql's output", output(), "UPDATE 3")

	output = r.psql(raise + "1")
	r.AwaitHold()
	r.slack.SetDown(false)
	r.awaitConnection()
	r.slack.Refresh()
	r.awaitConnection()
	r.click(listed, r.card(raise+"1"), "Approve once")
	r.wants("psql's output", output(), "UPDATE 3")
	r.wantsMessages(1) // none for the hold that was over before Slack came back
	if written := r.Logs() + r.AuditText(); strings.Contains(written, r.slack.BotToken) || strings.Contains(written, r.slack.AppToken) {
		t.Error("a token was written down")
	}
}
