package web_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestCurl(t *testing.T) {
	for _, tt := range []struct {
		name, flag, version string
		plain               bool
	}{
		{"HTTPS 1.1", "--http1.1", "1.1", false},
		{"HTTPS 2", "--http2", "2", false},
		{"plain", "--http1.1", "1.1", true},
		{"plain, offering h2c", "--http2", "1.1", true},
		{"plain in a tunnel", "--proxytunnel", "1.1", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			f := start(t, setup{plain: tt.plain, rules: allowReads + `
				hold "orders" {
					endpoints = [endpoint.api]
					verbs     = ["post"]
					targets   = ["/orders"]
				}`})
			bearer := "Authorization: Bearer " + placeholder
			wantParts(t, f.curl(tt.flag, "-H", bearer, f.URL+"/a%2Fb?q=1;2"), "ok  status=200 version="+tt.version)
			got := f.wantRequests(1)[0]
			if got.RequestURI != "/a%2Fb?q=1;2" || got.Header.Get("Authorization") != "Bearer "+secret || got.Header["Proxy-Authorization"] != nil || got.Header["Upgrade"] != nil {
				t.Errorf("the upstream got %s with %v", got.RequestURI, got.Header)
			}

			wantParts(t, f.curl(tt.flag, "-X", "DELETE", f.URL+"/orders/7"), "status=403", `"effect":"delete /orders/7"`, "no rule allows it", `"audit_id"`, `"hint"`)

			command := f.command("curl", "-sS", tt.flag, "-H", bearer, "-d", "item=42", f.URL+"/orders")
			held := inBackground(func() string { return output(command) })
			hold := f.AwaitHold()
			f.wantRequests(1)
			f.Settle(hold, true, "")
			wantParts(t, <-held, "ok item=42")
			if strings.Contains(f.AuditText()+f.Logs(), secret) {
				t.Error("the secret is on record")
			}
		})
	}
}

func TestCurlIsToldOfAnUndeclaredHost(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowAll})
	other := newUpstream(t, setup{})
	wantParts(t, f.curl(other.URL), "status=403", "no endpoint declares the host", other.address(), `"audit_id"`)
	wantParts(t, f.curl("http://"+f.address()), "status=403", "no endpoint declares the host", "http://")
	other.wantRequests(0)
	f.wantRequests(0)
	wantParts(t, f.AuditText(), "CONNECT "+other.address())
}

func TestCurlReachesTheProxyOverTLS(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rules: allowReads})
	proxy := f.ProxyURL("coder")
	proxy.Scheme = "https"
	authority := gatewaytest.File(t, string(f.Authority.CertificatePEM()))
	wantParts(t, f.curl("--proxy", proxy.String(), "--proxy-cacert", authority, f.URL), "ok  status=200")
}
