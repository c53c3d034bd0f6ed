// Package approvertest runs a gateway that holds every POST for one approver.
package approvertest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// Ran is what the upstream says.
const Ran = "the upstream ran it"

// A Rig is a gateway and the API behind it.
type Rig struct {
	*gatewaytest.Gateway
	t        *testing.T
	upstream string
}

// Start takes the block of an approver named judge, and more of the hold rule.
func Start(t *testing.T, approver, ruleAttributes string) Rig {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, Ran) }))
	t.Cleanup(upstream.Close)
	return Rig{t: t, upstream: upstream.URL, Gateway: gatewaytest.Start(t, fmt.Sprintf(`
%s
agent "coder" {}
endpoint "http" "api" { hosts = [%q] }
hold "refunds" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  approvers = [approver.judge]
  timeout   = "20s"
  %s
}`, approver, upstream.URL, ruleAttributes))}
}

// Post sends a request as the agent. The function that it returns waits for the
// response, and checks that it has all these parts.
func (r Rig) Post(body string) (wants func(parts ...string)) {
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(r.ProxyURL("coder")), DisableKeepAlives: true}}
	done := make(chan string, 1)
	go func() {
		var text []byte
		response, err := client.Post(r.upstream+"/refunds", "text/plain", strings.NewReader(body))
		if err == nil {
			defer response.Body.Close()
			text, err = io.ReadAll(response.Body)
		}
		done <- fmt.Sprint(string(text), err)
	}()
	return func(parts ...string) {
		r.t.Helper()
		got := <-done
		for _, part := range parts {
			if !strings.Contains(got, part) {
				r.t.Errorf("the agent got %s, which lacks %q", got, part)
			}
		}
	}
}
