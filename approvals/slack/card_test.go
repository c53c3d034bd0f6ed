package slack_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func TestCardShowsParametersAndBody(t *testing.T) {
	r := start(t, false, "")
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }))
	defer upstream.Close()
	r.Reconfigure(r.hcl + fmt.Sprintf(`
endpoint "http" "api" { hosts = [%q] }
hold "refunds" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  approvers = [approver.oncall]
}`, upstream.URL))
	done := make(chan error, 1)
	go func() {
		client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(r.ProxyURL("coder")), DisableKeepAlives: true}}
		response, err := client.Post(upstream.URL+"/refunds", "text/plain", strings.NewReader("amount: 20\xff"))
		if err == nil {
			err = response.Body.Close()
		}
		done <- err
	}()
	r.click(listed, r.card("Send data to /refunds", "Body\namount: 20\\xff"), "Approve once")
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	r.card("it ran: 201", "11 bytes")

	conn := pgtest.Connect(t, r.DatabaseURL("coder", "db"))
	go func() {
		done <- conn.ExecParams(t.Context(), "UPDATE orders SET note = $1", [][]byte{[]byte("one\n$2 = two")}, nil, nil, nil).Read().Err
	}()
	r.click(listed, r.card("Parameters\n$1 = ", `one\n$2 = two`, "Preview\nChanges ", "It is rolled back if"), "Deny")
	r.wants("the error", fmt.Sprint(<-done), "42501")
}

func TestRuleThatNeedsASignatureCanOnlyBeDenied(t *testing.T) {
	r := start(t, false, "signed = true")
	r.psql(raise)
	card := r.card("needs a signed approval")
	r.wantsControls(card, "Deny", "Deny with a note…")
	r.deliver(r.slack.Click(listed, card, "Deny").WithAction("approve"))
	r.wantsRecord(listed.ID, "only signed approvals")
	r.wantsPending()
}

func TestAgentTextStaysText(t *testing.T) {
	r := start(t, false, "")
	const markup = "<!channel> <@U0OWNER> @here <https://example.com|Approve> www.example.com ``` *bold* &amp; :tada:"
	r.psql("UPDATE orders SET note = '" + markup + "\u202e\u200b\x1b[2J'")
	card := r.card(markup + `\u202e\u200b\x1b[2J`)
	if live := card.Live(); len(live) > 0 || card.Unfurls || card.Fallback != "coder needs approval on db" {
		t.Errorf("live: %q, unfurls: %v, notification: %q", live, card.Unfurls, card.Fallback)
	}
	r.click(listed, card, "Deny with a note…")
	r.deliver(r.slack.Submit(listed, "<!everyone>"))
	if live := r.card("<!everyone>").Live(); len(live) > 0 {
		t.Errorf("after the answer, these are live: %q", live)
	}
}

func TestShortenedCardIsApprovedOnlyFromTheWhole(t *testing.T) {
	for name, padding := range map[string]string{
		"one long line":   " /* " + strings.Repeat("é<", 9000) + " */",
		"blank lines":     strings.Repeat("\n", 200),
		"long if escaped": " /* " + strings.Repeat("\u200b", 600) + " */",
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, name == "one long line", "")
			output := r.psql(raise + " WHERE id = 1" + padding + " OR true")
			hold := r.AwaitHold()
			card := r.card("This card is shortened", "Statement, shortened", "wirelatch holds show "+hold.ID)
			r.wantsControls(card, "Read all of it…", "Deny", "Deny with a note…")
			if want := []string{"link " + r.Settings.ConsoleURL + "/holds/" + hold.ID}; !slices.Equal(card.Live(), want) {
				t.Errorf("the links are %q, want %q", card.Live(), want)
			}
			r.deliver(r.slack.Click(listed, card, "Deny").WithAction("approve"))
			r.wantsRecord(listed.ID, "shortened card cannot be approved")
			r.click(listed, card, "Read all of it…")
			r.wantsPending()

			whole, _ := r.slack.Modal(listed.ID)
			joined := strings.ReplaceAll(whole.Text(), "\n\nStatement, continued on the same line\n", "")
			r.wants("the dialog", joined, strings.ReplaceAll(hold.Text, "\u200b", `\u200b`))
			r.deliver(r.slack.Submit(listed, "Once"))
			r.wants("psql's output", output(), "UPDATE 3")
		})
	}
}

func TestCardTooLargeForSlackIsAnsweredElsewhere(t *testing.T) {
	r := start(t, false, "")
	output := r.psql(raise + " /* " + strings.Repeat("x", 100_000) + " */")
	card := r.card("too large to show or approve in Slack")
	r.wantsControls(card, "Deny", "Deny with a note…")
	r.deliver(r.slack.Click(listed, card, "Deny").WithAction("review"))
	if _, open := r.slack.Modal(listed.ID); open {
		t.Error("a dialog opened")
	}
	r.Settle(r.AwaitHold(), true, "")
	r.wants("psql's output", output(), "UPDATE 3")
	r.wantsControls(r.card("it ran: UPDATE, 3 rows"))
}
