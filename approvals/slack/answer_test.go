package slack_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/slacktest"
)

func TestApproveDenyAndApproveForATime(t *testing.T) {
	overBoth(t, func(_ *testing.T, r *rig) {
		output := r.psql("BEGIN", raise, "COMMIT")
		card := r.card("coder needs approval on db", "order-changes: Orders are money", "public.orders", raise, "inside an open transaction")
		r.wantsControls(card, "Approve once", "Approve for…", "Deny", "Deny with a note…")
		r.wantsTotal("0")
		r.click(listed, card, "Approve once")
		r.wantsRecord("hold-approved", listed.ID) // before the acknowledgement
		r.wants("psql's output", output(), "UPDATE 3")
		r.wantsControls(r.card(raise, listed.ID, "it ran: UPDATE, 3 rows"))

		output = r.psql(raise + "0")
		r.click(member, r.card(raise+"0"), "Deny with a note…")
		r.deliver(r.slack.Submit(member, "Use the billing API"))
		r.wants("psql's output", output(), "ERROR", "Use the billing API")
		r.wantsControls(r.card(raise+"0", member.ID, "Use the billing API"))
		r.wantsTotal("3")

		output = r.psql(raise + "00")
		r.click(listed, r.card(raise+"00"), "15 minutes")
		r.wants("psql's output", output(), "UPDATE 3")
		r.wants("the next statement's output", r.psql(raise+"000")(), "UPDATE 3")
		r.wantsTotal("3303")
		r.wantsMessages(3)
	})
}

func TestWrongRepeatedAndLateClicks(t *testing.T) {
	overBoth(t, func(_ *testing.T, r *rig) {
		output := r.psql(raise)
		card := r.card(raise)
		for who, why := range map[slacktest.Person]string{stranger: "not among", owner: "not among", guest: "own workspace"} {
			for _, label := range []string{"Approve once", "Deny", "Deny with a note…"} {
				r.click(who, card, label)
			}
			r.wants("the reply", r.whispers(who), why)
			r.wantsRecord("slack:"+who.ID, why)
		}
		r.wantsPending()

		approval := r.slack.Click(listed, card, "Approve once")
		r.deliver(approval)
		r.wants("psql's output", output(), "UPDATE 3")

		// The same statement again is a new hold, which the old card does not answer.
		output = r.psql(raise)
		second := r.AwaitHold()
		r.deliver(approval)
		r.wantsRecord("slack:"+listed.ID, "received before")
		r.click(member, card, "Approve once")
		r.wants("the reply", r.whispers(member), "already")
		r.wantsRecord(member.ID, "already")
		r.wantsPending()
		r.click(listed, r.card(second.ID), "Deny")
		r.wants("psql's output", output(), "ERROR")
		r.wantsTotal("3")
	})
}

func TestRacingClicksGiveOneDecision(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig) {
		output := r.psql(raise)
		card := r.card(raise)
		var clicks sync.WaitGroup
		for range 4 {
			for who, label := range map[slacktest.Person]string{listed: "Approve once", member: "Deny"} {
				click := r.slack.Click(who, card, label)
				clicks.Go(func() {
					if _, err := r.slack.Deliver(click); err != nil {
						t.Error(err)
					}
				})
			}
		}
		clicks.Wait()
		ran, records := strings.Count(output(), "UPDATE 3"), r.AuditText()
		if approved, denied := strings.Count(records, `"hold-approved"`), strings.Count(records, `"hold-denied"`); approved != ran || approved+denied != 1 {
			t.Errorf("it ran %d times, on %d approvals and %d denials", ran, approved, denied)
		}
		r.wantsTotal(fmt.Sprint(3 * ran))
	})
}

func TestForgedRequests(t *testing.T) {
	r := start(t, true, "")
	r.psql(raise)
	card := r.card(raise)
	forge := func(secret string, age time.Duration) {
		t.Helper()
		_, err := r.slack.Post(r.slack.Click(listed, card, "Approve once"), secret, time.Now().Add(-age))
		r.wants("the answer", fmt.Sprint(err), "401")
	}
	forge("another secret", 0)
	r.wantsRecord("not signed with")
	forge(r.slack.SigningSecret, 6*time.Minute)
	forge(r.slack.SigningSecret, -6*time.Minute)
	r.wantsRecord("more than five minutes")
	forge(r.slack.SigningSecret, 4*time.Minute)
	r.wantsRecord("before this approver started")
	for range 60 {
		forge("", 0)
	}
	if records := strings.Count(r.AuditText(), "said to be from Slack"); records > 30 {
		t.Errorf("forgeries added %d records", records)
	}
	r.wantsPending()
	r.click(listed, card, "Approve once")
	r.card("it ran: UPDATE, 3 rows")
}

func TestQuorumNeedsTwoPeople(t *testing.T) {
	r := start(t, false, "quorum = 2")
	output := r.psql(raise)
	r.click(listed, r.card(raise), "Approve once")
	card := r.card(listed.ID, "Approve once")
	r.click(listed, card, "Approve once")
	r.wants("the reply", r.whispers(listed), "did not count")
	r.wantsPending()
	r.click(member, card, "Approve once")
	r.wants("psql's output", output(), "UPDATE 3")
	r.card(listed.ID, member.ID, "it ran: UPDATE, 3 rows")
}

func TestGroupThatCannotBeListedGivesNoRight(t *testing.T) {
	r := start(t, false, "")
	r.slack.Fail("usergroups.users.list", slacktest.Fault{Error: "missing_scope"})
	output := r.psql(raise)
	card := r.card(raise)
	r.click(member, card, "Approve once")
	r.wants("the reply", r.whispers(member), "cannot be listed")
	r.wants("the log", r.Logs(), "slack-manifest.yaml")
	r.wantsPending()
	r.click(member, card, "Approve once")
	r.wants("psql's output", output(), "UPDATE 3")
}

func TestOnlyOwnersSupervise(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig) {
		command := func(who slacktest.Person, text, want string) {
			t.Helper()
			r.wants("the reply to "+text, r.deliver(r.slack.Command(who, text)), want)
		}
		command(listed, "stop", "only the approver's owners")
		r.wantsRecord("slack:"+listed.ID, "owners")
		command(guest, "stop", "own workspace")
		command(owner, "stop nobody", "did not work")
		if orders := r.Orders(); len(orders) > 0 {
			t.Fatalf("refused commands gave %v", orders)
		}

		command(owner, "Pause  coder", "Paused coder")
		if orders := r.Orders(); len(orders) != 1 || orders[0].Agent != "coder" {
			t.Errorf("pause gave %v", orders)
		}
		resume := r.slack.Command(owner, "resume coder")
		r.wants("the reply", r.deliver(resume), "Resumed coder")

		output := r.psql(raise)
		r.card(raise)
		command(owner, "stop coder", "Stopped coder")
		r.wants("psql's output", output(), "stopped")
		r.wantsControls(r.card("coder asked for approval"))
		r.wants("the reply to a replay", r.deliver(resume), "received before")
		r.wants("psql's output", r.psql("SELECT 40 + 2")(), "stopped")
		command(owner, "resume coder", "Resumed coder")
		r.wants("psql's output", r.psql("SELECT 40 + 2")(), "42")
	})
}

func TestApproversShareAnApp(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig) {
		r.Reconfigure(r.hcl + fmt.Sprintf(`
approver "slack" "cleanup" {
  channel = "C0CLEANUP"
  users   = ["U0STRANGER"]
  %s
}
hold "removals" {
  endpoints = [endpoint.db]
  verbs     = ["delete"]
  approvers = [approver.cleanup]
}`, r.transport))
		output := r.psql("DELETE FROM orders")
		card := r.card("DELETE FROM orders")
		if card.Channel != "C0CLEANUP" {
			t.Errorf("the card is in %s", card.Channel)
		}
		r.click(listed, card, "Approve once")
		r.wantsPending()
		r.click(stranger, card, "Approve once")
		r.wants("psql's output", output(), "DELETE 3")
	})
}
