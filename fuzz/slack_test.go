package fuzz

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/approvals/slack"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A desk has one hold, and notes in words what is done there.
type desk struct{ done chan string }

func (desk) Name() string                                   { return "oncall" }
func (desk) Log() *slog.Logger                              { return slog.New(slog.DiscardHandler) }
func (desk) Secret(context.Context, string) (string, error) { return "secret", nil }
func (desk) Body(context.Context, string) ([]byte, error)   { return nil, nil }
func (desk) Refuse(context.Context, string, string, string) {}

func (desk) Hold(_ context.Context, id string) (approvals.Hold, error) {
	if id != "h1" {
		return approvals.Hold{}, approvals.ErrUnknown
	}
	return approvals.Hold{ID: id, Status: approvals.Pending}, nil
}

func (d desk) Answer(_ context.Context, _ string, answer approvals.Answer) (approvals.Hold, error) {
	d.done <- map[bool]string{true: "approved", false: "denied"}[answer.Approve] + " by " + answer.Account
	return approvals.Hold{}, nil
}

func (d desk) Supervise(context.Context, approvals.Order) error {
	d.done <- "supervised"
	return nil
}

// entitled says what a request that Slack has signed may bring about, if anything.
func entitled(form url.Values, done string) bool {
	if done == "supervised" {
		return form.Get("user_id") == "U0OWNER" && form.Get("team_id") == "T0HOME"
	}
	var payload struct {
		Team struct{ ID string }
		User struct {
			ID   string
			Team string `json:"team_id"`
		}
		Actions []struct {
			ID string `json:"action_id"`
		}
		View struct {
			ID string `json:"callback_id"`
		}
	}
	_ = json.Unmarshal([]byte(form.Get("payload")), &payload) // what is missing entitles to nothing
	approves := payload.View.ID == "review" || strings.HasPrefix(payload.View.ID, "approve") || len(payload.Actions) == 1 && strings.HasPrefix(payload.Actions[0].ID, "approve")
	return payload.User.ID == "U0LISTED" && payload.User.Team == "T0HOME" && payload.Team.ID == "T0HOME" &&
		(done == "denied by slack:U0LISTED" || done == "approved by slack:U0LISTED" && approves)
}

// Only what a listed person of the workspace did counts, only as it was signed, and only once.
func FuzzSlackPayloads(f *testing.F) {
	d, address := desk{make(chan string, 1)}, gatewaytest.FreeAddress(f)
	api := &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) {
		const reply = `{"ok":true,"team_id":"T0HOME","bot_id":"B0"}`
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(reply))}, nil
	})}
	approver := slack.New(slack.Settings{
		Users: []string{"U0LISTED"}, Owners: []string{"U0OWNER"}, Listen: address, APIURL: "http://slack.invalid/", Client: func() (*http.Client, error) { return api, nil },
	})
	go func() { _ = approver.Run(f.Context(), d) }() // a failure shows as no answer
	post := func(t testing.TB, sent, signed string) (done string, err error) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address, strings.NewReader(sent))
		must(t, err)
		now, signature := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, []byte("secret"))
		fmt.Fprintf(signature, "v0:%s:%s", now, signed)
		request.Header = http.Header{
			"Content-Type": {"application/x-www-form-urlencoded"}, "X-Slack-Request-Timestamp": {now}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", signature.Sum(nil))},
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		if len(d.done) > 0 {
			done = <-d.done
		}
		return done, err
	}
	const (
		who   = `"user":{"id":"U0LISTED","team_id":"T0HOME"},"team":{"id":"T0HOME"}`
		click = `{"type":"block_actions",` + who + `,"actions":[{"type":"button","block_id":"oncall/h1","action_id":"approve"}]}`
	)
	gatewaytest.Eventually(f, "a click to count", func() bool {
		content := fmt.Sprint("payload=", url.QueryEscape(click), "&at=", time.Now().UnixNano())
		done, _ := post(f, content, content)
		return done != ""
	})
	for _, payload := range []string{
		click, strings.Replace(click, "U0LISTED", "U0OWNER", 1), strings.Replace(click, "T0HOME", "T0OTHER", 1), strings.Replace(click, "approve", "deny-note", 1),
		`{"type":"view_submission",` + who + `,"view":{"callback_id":"review","private_metadata":"oncall/h1","blocks":[{"type":"input","element":{"type":"static_select"}}],` +
			`"state":{"values":{"input":{"input":{"selected_option":{"value":"5m"}}}}}}}`,
	} {
		f.Add("", payload, uint16(9), "x")
	}
	f.Add("command=/w&text=Stop+coder&user_id=U0OWNER&team_id=T0HOME&is_enterprise_install=false", "", uint16(0), "&")
	f.Add("command=/w&text=resume&user_id=U0LISTED&team_id=T0HOME&is_enterprise_install=false", "", uint16(0), "")
	var serial int
	f.Fuzz(func(t *testing.T, fields, payload string, at uint16, text string) {
		serial++
		content := fmt.Sprint(fields, "&payload=", url.QueryEscape(payload), "&trigger_id=", serial)
		form, _ := url.ParseQuery(content)
		var forged string
		var forgedErr error
		if changed := splice(content, at, 1, text); changed != content {
			forged, forgedErr = post(t, changed, content)
		}
		done, err := post(t, content, content)
		repeated, repeatedErr := post(t, content, content)
		must(t, cmp.Or(forgedErr, err, repeatedErr))
		if forged != "" || repeated != "" || done != "" && !entitled(form, done) {
			t.Errorf("changed: %q, as signed: %q, repeated: %q", forged, done, repeated)
		}
	})
}
