package web

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// unsent are headers that concern only the hop to the gateway, or that would
// let an agent pose as another client or address another host.
var unsent = []string{
	"Host", "Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Trailer", "Http2-Settings",
	"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto",
}

// Normalize makes now, before the request is judged, each change that sending
// it on would make later. What is judged is then what is sent.
func Normalize(r *http.Request) {
	if r.URL.RawPath != "" {
		// Left as it is, net/url would encode the decoded path anew, and lose %2F.
		r.URL.RawPath = escapeStrays(r.URL.RawPath)
	}
	if r.URL.Path == "" {
		r.URL.Path = "/"
	}
	upgrade, upgrades := r.Header.Get("Upgrade"), false
	for _, value := range r.Header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			name = strings.TrimSpace(name)
			upgrades = upgrades || strings.EqualFold(name, "Upgrade")
			if !strings.EqualFold(name, "TE") {
				r.Header.Del(name)
			}
		}
	}
	if !httpguts.HeaderValuesContainsToken(r.Header["Te"], "trailers") {
		delete(r.Header, "Te")
	}
	delete(r.Header, "Upgrade")
	for _, name := range unsent {
		delete(r.Header, name)
	}
	if upgrades && upgrade != "" && !carriesHTTP(upgrade) {
		r.Header.Set("Connection", "Upgrade")
		r.Header.Set("Upgrade", upgrade)
	}
}

// carriesHTTP picks out upgrades that clients offer unasked and can do without,
// and after which further requests would go unjudged.
func carriesHTTP(upgrade string) bool {
	for protocol := range strings.SplitSeq(strings.ToLower(upgrade), ",") {
		switch name, _, _ := strings.Cut(strings.TrimSpace(protocol), "/"); name {
		case "h2c", "h2", "http", "tls":
			return true
		}
	}
	return false
}

// escapeStrays encodes the bytes that a URL's path may not hold.
func escapeStrays(path string) string {
	var escaped strings.Builder
	for _, c := range []byte(path) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"#<>?\\^`{|}", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}
