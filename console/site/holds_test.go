package site_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/policy"
)

var ownersOnly = []string{"/pause", "/stop", "/resume", "/note", "/connections/end", "/tokens/revoke", "/grants/revoke"}

func TestAShortenedCardCannotBeApproved(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("oncall")
	long, many := strings.Repeat("é", 1000)+"TAIL", append(slices.Repeat([]string{"x"}, 20), "x TAIL")
	otherReceipt := receiptIn(c.view(http.StatusOK, "/holds/"+openHold(t, g, approvals.Card{Text: "short"}, "").ID))
	g.Settle(g.AwaitHold(), false, "")
	for _, tt := range []struct {
		card         approvals.Card
		body, notice string
	}{
		{approvals.Card{Text: long}, "", "104 more characters"},
		{approvals.Card{Text: strings.Repeat("\n", 20) + "TAIL"}, "", "11 more characters"},
		{approvals.Card{Params: []string{long}}, "", "104 more characters"},
		{approvals.Card{Params: many}, "", "7 more parameters"},
		{approvals.Card{Details: many}, "", "7 more lines"},
		{approvals.Card{Preview: &approvals.Preview{Summary: "Changes 1 row", Text: long}}, "", "104 more characters"},
		{approvals.Card{Effects: many}, "", "7 more effects"},
		{approvals.Card{}, long, "104 more characters"},
	} {
		hold := openHold(t, g, tt.card, tt.body)
		for _, short := range []string{"/", "/live?list"} {
			contains(t, c.view(http.StatusOK, short), tt.notice, "Read all of it", "!TAIL", `!value="approve"`, "!receipt")
		}
		c.post(http.StatusForbidden, "/holds/"+hold.ID, "decision", "approve")
		c.post(http.StatusForbidden, "/holds/"+hold.ID, "decision", "approve", "receipt", otherReceipt)
		whole := c.view(http.StatusOK, "/holds/"+hold.ID)
		contains(t, whole, "TAIL", "!shortened")
		c.post(http.StatusOK, "/holds/"+hold.ID, "decision", "approve", "receipt", receiptIn(whole))
		if status := statusOf(t, g, hold); status != approvals.Approved {
			t.Errorf("after reading it all: %s", status)
		}
		c.post(http.StatusConflict, "/holds/"+hold.ID, "decision", "deny")
	}
	contains(t, g.AuditText(), `"answer-refused","subject":"oncall"`)
}

func TestAgentTextStaysText(t *testing.T) {
	g := gatewaytest.Start(t, people)
	const text = "<img src=x>\u202e\u200b\x1b \\u202e"
	const shown = `&lt;img src=x&gt;<mark>\u202e\u200b\x1b</mark> \u202e`
	hold := openHold(t, g, approvals.Card{Text: text, Params: []string{text}, Details: []string{text}, Effects: []string{"post " + text}}, text+"\xff")
	_, err := g.Answer(t.Context(), hold.ID, approvals.Answer{Approve: true, By: text, Note: text})
	if err != nil {
		t.Fatal(err)
	}
	page := newClient(t, g).as("").view(http.StatusOK, "/holds/"+hold.ID)
	contains(t, page, "!<img src=x", "!\u202e", "!\u200b", "!\x1b", `<mark>\xff</mark>`)
	if n := strings.Count(page, shown); n != 4 {
		t.Errorf("%d of the text, parameter, detail and body are shown as %s:\n%s", n, shown, page)
	}
}

func TestOnlyAStatementsParametersAreNumbered(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("lead")
	for kind, want := range map[string]string{"postgres": `class="params`, "exec": `!class="params`} {
		params := []string{"of " + kind}
		hold := openHold(t, g, approvals.Card{Kind: kind, Params: params}, "")
		contains(t, c.view(http.StatusOK, "/holds/"+hold.ID), params[0], want)

		if _, err := g.Audit.Decided(t.Context(), &audit.Entry{Protocol: kind, Action: &policy.Action{Agent: kind, Params: params}}); err != nil {
			t.Fatal(err)
		}
		contains(t, c.view(http.StatusOK, find(c.view(http.StatusOK, "/activity?agent="+kind), `href="(/activity/[^"]+)"`)), params[0], want)
	}
}

func TestRoles(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g)
	owner, approver, viewer := c.as("lead"), c.as("oncall"), c.as("auditor")
	ours, theirs := openHold(t, g, approvals.Card{Text: "OURS"}, ""), openHold(t, g, approvals.Card{Agent: "support", Text: "THEIRS"}, "")
	record(t, g, "coder", policy.Allow, "OURS")
	record(t, g, "support", policy.Allow, "THEIRS")
	g.Token("support")
	theirRecord := find(owner.view(http.StatusOK, "/activity?agent=support"), `href="(/activity/[^"]+)"`)
	anEvent := find(owner.view(http.StatusOK, "/activity?show=events"), `href="(/activity/[^"]+)"`)

	for _, path := range []string{"/", "/live?list", "/activity"} {
		contains(t, owner.view(http.StatusOK, path), "OURS", "THEIRS")
		contains(t, approver.view(http.StatusOK, path), "OURS", "!THEIRS")
	}
	for _, path := range []string{"/holds/" + theirs.ID, theirRecord, anEvent} {
		owner.view(http.StatusOK, path)
		approver.view(http.StatusNotFound, path)
	}
	contains(t, approver.view(http.StatusOK, "/live?shown="+theirs.ID), "!Waiting")
	contains(t, approver.view(http.StatusOK, "/activity?agent=support")+approver.view(http.StatusOK, "/activity?show=events"), "!/activity/0")
	contains(t, approver.view(http.StatusOK, "/agents"), "coder", "!support", "!/do/")
	contains(t, viewer.view(http.StatusOK, "/"), "OURS", "!/do/")

	approver.post(http.StatusNotFound, "/holds/"+theirs.ID, "decision", "deny")
	viewer.post(http.StatusForbidden, "/holds/"+ours.ID, "decision", "deny")
	approver.post(http.StatusBadRequest, "/holds/"+ours.ID)
	for _, path := range ownersOnly {
		approver.post(http.StatusForbidden, path)
	}
	if len(g.Pending()) != 2 || len(g.Orders()) != 0 {
		t.Error("a refused form took effect")
	}

	g.Reconfigure(strings.Replace(people, `role     = "owner"`, "", 1))
	owner.view(http.StatusUnauthorized, "/")
}

func TestAQuorumCountsPeopleAndNotSessions(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g)
	hold := openHold(t, g, approvals.Card{Needs: []approvals.Need{{Rule: "two", Approval: policy.Approval{Quorum: 2}}}}, "")
	for _, step := range []struct {
		person string
		status int
		after  approvals.Status
	}{
		{"lead", http.StatusOK, approvals.Pending},
		{"lead", http.StatusConflict, approvals.Pending},
		{"", http.StatusOK, approvals.Pending}, // the operator may be the same person
		{"oncall", http.StatusOK, approvals.Approved},
	} {
		c := c.as(step.person)
		c.post(step.status, "/holds/"+hold.ID, "decision", "approve", "receipt", receiptIn(c.view(http.StatusOK, "/")))
		if got := statusOf(t, g, hold); got != step.after {
			t.Fatalf("after %q: %s, want %s", step.person, got, step.after)
		}
	}
}
