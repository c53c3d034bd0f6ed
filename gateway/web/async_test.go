package web_test

import (
	"net/http"
	"testing"

	"github.com/wirelatch/wirelatch/internal/access"
)

func TestRespondAsync(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads + holdWrites})
	const async = "Prefer: return=minimal, Respond-Async"
	f.do("GET", "/orders", "", async).want(t, http.StatusOK)

	poll := f.do("POST", "/pay", "amount=5", async).want(t, http.StatusAccepted, `"status":"pending"`).header.Get("Location")
	hold := f.AwaitHold()
	f.do("POST", "/pay", "amount=5", async).want(t, http.StatusAccepted, hold.ID)
	f.do("GET", poll, "").want(t, http.StatusAccepted, hold.ID)
	f.Settle(hold, true, "")
	f.do("GET", poll, "").want(t, http.StatusOK, `"status":"approved"`, "has not been sent")
	f.wantRequests(1)

	stranger := f.client(1)
	stranger.Transport.(*http.Transport).Proxy = http.ProxyURL(f.ProxyURL("other"))
	send(stranger, f.request("GET", poll, "")).want(t, http.StatusNotFound)

	f.do("POST", "/pay", "amount=5", "Prefer: return=minimal").want(t, http.StatusOK, "ok amount=5")
	f.do("GET", poll, "").want(t, http.StatusOK, `"status":"used"`)

	poll = f.do("POST", "/pay", "amount=5", async).want(t, http.StatusAccepted).header.Get("Location")
	f.Settle(f.AwaitHold(), false, "once is enough")
	client := f.client(1)
	send(client, f.request("GET", poll, "")).want(t, http.StatusForbidden, "once is enough")
	_, err := f.RevokeTokens(t.Context(), access.TokenChoice{All: true}, "test", "")
	must(t, err)
	send(client, f.request("GET", poll, "")).want(t, http.StatusForbidden, "revoked")
	f.wantRequests(2)
}
