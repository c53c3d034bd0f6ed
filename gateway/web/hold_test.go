package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/parsers/web"
)

func TestHold(t *testing.T) {
	for name, version := range versions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, setup{rules: holdWrites})
			client := f.client(version)
			post := func(ctx context.Context, body string, headers ...string) <-chan answer {
				request := f.request("POST", "/pay?to=ann", body, headers...).WithContext(ctx)
				return inBackground(func() answer { return send(client, request) })
			}

			done := post(t.Context(), "amount=5", "Stripe-Account: acct_1", "Cookie: session=private", "Expect: 100-continue")
			hold := f.AwaitHold()
			body, err := f.Holds.Body(t.Context(), hold.ID)
			must(t, err)
			card := hold.Text + "\n" + strings.Join(hold.Details, "\n") + "\n" + string(body)
			wantParts(t, card, "POST "+f.URL+"/pay?to=ann", "Stripe-Account: acct_1", "Cookie: [redacted]", "amount=5")
			f.Settle(hold, false, "not today")
			(<-done).want(t, http.StatusForbidden, "not today", hold.ID)

			// The client leaves, and the approval waits for an identical retry.
			ctx, leave := context.WithCancel(t.Context())
			done = post(ctx, "amount=6", "X-Request-Id: 1", "Stripe-Account: acct_1")
			hold = f.AwaitHold()
			leave()
			<-done
			f.awaitAudit("the client left")
			f.Settle(hold, true, "")
			for _, different := range [][2]string{{"amount=7", "acct_1"}, {"amount=6", "acct_2"}} {
				done = post(t.Context(), different[0], "Stripe-Account: "+different[1])
				f.Settle(f.AwaitHold(), false, "")
				(<-done).want(t, http.StatusForbidden)
			}
			f.wantRequests(0)
			(<-post(t.Context(), "amount=6", "X-Request-Id: 2", "Stripe-Account: acct_1")).want(t, http.StatusOK, "ok amount=6")
			done = post(t.Context(), "amount=6", "Stripe-Account: acct_1")
			f.Settle(f.AwaitHold(), false, "")
			(<-done).want(t, http.StatusForbidden)
			f.wantRequests(1)
		})
	}
}

func TestBodyTooLargeToHold(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: holdWrites, plain: true})
	for _, length := range []int64{web.MaxBody + 1, -1} {
		request := f.request("PUT", "/", "")
		request.Body, request.ContentLength = io.NopCloser(io.LimitReader(zeros{}, web.MaxBody+1)), length
		send(f.client(1), request).want(t, http.StatusForbidden, "larger than 32 MiB")
	}
	f.wantRequests(0)
}

func TestRulesReadTheBodyThatIsSent(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: `allow "small" {
		endpoints = [endpoint.api]
		verbs     = ["post"]
		require   = http.body.amount < 100
	}`})
	const asJSON = "Content-Type: application/json"
	small := `{"note": "` + strings.Repeat("x", 100_000) + `", "amount": 5}`
	for _, version := range versions {
		chunked := f.request("POST", "/", small, asJSON)
		chunked.ContentLength = -1
		send(f.client(version), chunked).want(t, http.StatusOK, small)
		send(f.client(version), f.request("POST", "/", small, asJSON)).want(t, http.StatusOK, small)
		send(f.client(version), f.request("POST", "/", `{"amount": 500}`, asJSON)).want(t, http.StatusForbidden, "http.body.amount")
		send(f.client(version), f.request("POST", "/", "")).want(t, http.StatusForbidden)
	}
	f.wantRequests(4)
}

// The body is more than the sockets hold, so the reply must be read while it is sent.
func TestAChunkedBodyThatARuleHasReadStillStreams(t *testing.T) {
	t.Parallel()
	f := start(t, setup{plain: true, noCredential: true, rules: `allow "small" {
		endpoints = [endpoint.api]
		verbs     = ["post"]
		require   = http.body.amount < 100
	}`, handler: func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		_, _ = io.Copy(w, r.Body)
	}})
	body := `{"amount": 5}` + strings.Repeat(" ", 30<<20)
	request := f.request("POST", "/", body, "Content-Type: application/json")
	request.ContentLength = -1
	client := f.client(1)
	client.Timeout = gatewaytest.Patience
	if got := send(client, request); got.body != body {
		t.Errorf("got status %d and %d of %d bytes back: %v", got.status, len(got.body), len(body), got.err)
	}
}

func TestOneAgentCannotUseAllMemory(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	f := start(t, setup{plain: true, noCredential: true, rules: `allow "lists" {
		endpoints = [endpoint.api]
		verbs     = ["post"]
		require   = http.body[0] == 0
	}`, handler: func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/slow" {
			_ = http.NewResponseController(w).Flush()
			<-release
		}
	}})
	// Commas are counted before the JSON is parsed, so each of these costs 40 MB.
	costly := func(path string) *http.Request {
		return f.request("POST", path, `[0, "`+strings.Repeat(",", 200_000)+`"]`, "Content-Type: application/json")
	}
	var open []io.ReadCloser
	for range 6 {
		response, err := f.client(1).Do(costly("/slow")) //nolint:bodyclose // below
		must(t, err)
		open = append(open, response.Body)
	}
	refused := send(f.client(1), costly("/"))
	other := &http.Transport{Proxy: http.ProxyURL(f.ProxyURL("other")), DisableKeepAlives: true}
	unharmed := send(&http.Client{Transport: other}, costly("/"))
	close(release)
	refused.want(t, http.StatusForbidden, "256 MiB")
	unharmed.want(t, http.StatusOK)
	for _, body := range open {
		_, _ = io.Copy(io.Discard, body)
		body.Close()
	}
	send(f.client(1), costly("/")).want(t, http.StatusOK)
}

func TestTheAgentsTokenIsNeverOnRecord(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads + holdWrites, attributes: `mcp = "/mcp"`})
	token := f.Token("coder")
	client := f.client(1)
	client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: f.Settings.Proxy, User: url.UserPassword("coder", token)})
	for _, request := range []*http.Request{
		f.request("GET", "/"+token, ""),
		f.request("GET", "/?token="+token, ""),
		f.request("POST", "/mcp", `{"method": "tools/call", "params": {"name": "`+token+`"}}`, "Content-Type: application/json"),
	} {
		send(client, request).want(t, http.StatusForbidden, "own token")
	}
	done := inBackground(func() answer { return send(client, f.request("POST", "/", "env: "+token, "X-Debug: "+token)) })
	hold := f.AwaitHold()
	body, err := f.Holds.Body(t.Context(), hold.ID)
	must(t, err)
	f.Settle(hold, false, "")
	<-done
	if signature := token[strings.LastIndex(token, ".")+1:]; strings.Contains(f.AuditText()+f.Logs()+strings.Join(hold.Details, "")+string(body), signature) {
		t.Error("the token is on record")
	}
}

func TestACredentialInTheBody(t *testing.T) {
	t.Parallel()
	f := start(t, setup{handler: func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.PostFormValue("token") == secret && r.PostFormValue("text") == "hello")
	}})
	f.Reconfigure(strings.Replace(f.prelude, "secret =", "fields = [\"token\"]\nsecret =", 1) + holdWrites)
	const asForm = "Content-Type: application/x-www-form-urlencoded"
	f.do("POST", "/", "token=my-own&text=hello", asForm).want(t, http.StatusForbidden, placeholder)
	done := inBackground(func() answer { return f.do("POST", "/", "token="+placeholder+"&text=hello", asForm) })
	f.Settle(f.AwaitHold(), true, "")
	(<-done).want(t, http.StatusOK, "true")
}
