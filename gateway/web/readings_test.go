package web_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAPathWithTwoVerdictsIsRefused(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads + `hold "billing" {
		endpoints = [endpoint.api]
		verbs     = ["get", "delete"]
		targets   = ["/billing/**"]
	}`})
	for _, path := range []string{"/billing%2Finvoices", "//billing", "/billing;v=1/invoices"} {
		f.do("GET", path, "").want(t, http.StatusForbidden, "servers differ on this path", "but get /billing")
	}
	f.do("GET", "/packages/@acme%2Fshop", "").want(t, http.StatusOK)
	for _, request := range []*http.Request{f.request("GET", "/billing/a%2Fb", ""), f.request("GET", "/billing/a", "", "X-HTTP-Method: DELETE")} {
		held := inBackground(func() answer { return send(f.client(1), request) })
		f.Settle(f.AwaitHold(), true, "")
		(<-held).want(t, http.StatusOK)
	}
	f.wantRequests(3)
}

func TestAMethodInTheBodyCounts(t *testing.T) {
	t.Parallel()
	var overridden atomic.Bool
	f := start(t, setup{handler: func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "DELETE") {
			overridden.Store(true)
		}
	}, rules: `allow "posts" {
		endpoints = [endpoint.api]
		verbs     = ["post", "patch"]
	}`})
	long := "text=" + strings.Repeat("x", 1<<20)
	for _, version := range versions {
		post := func(body string) answer {
			return send(f.client(version), f.request("POST", "/users/7", body, "Content-Type: application/x-www-form-urlencoded"))
		}
		post("_method=DELETE").want(t, http.StatusForbidden, "denied delete /users/7")
		post("_method=PATCH").want(t, http.StatusOK)
		post(long+"&_method=DELETE").want(t, http.StatusForbidden, "use that method itself")
		post(long).want(t, http.StatusOK)
	}
	if f.upstream.Close(); overridden.Load() {
		t.Error("the upstream was sent the override")
	}
}
