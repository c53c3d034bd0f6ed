package web

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/web"
)

// volatileHeaders change from one attempt to the next without changing what is
// asked for. They are sent, but are no part of what is approved.
var volatileHeaders = []string{
	"Content-Length", "Expect", "Te", "Date", "User-Agent", "Accept-Encoding", "Grpc-Timeout",
	"Idempotency-Key", "X-Idempotency-Key", "Request-Id", "X-Request-Id", "X-Correlation-Id", "Client-Request-Id",
	"Traceparent", "Tracestate", "Baggage", "Sentry-Trace", "B3", "X-B3-Traceid", "X-B3-Spanid", "X-B3-Parentspanid",
	"X-Cloud-Trace-Context", "X-Datadog-Trace-Id", "X-Datadog-Parent-Id", "X-Datadog-Tags",
	"X-Amz-Date", "X-Amzn-Trace-Id", "Amz-Sdk-Invocation-Id", "Amz-Sdk-Request",
	"X-Ms-Date", "X-Ms-Client-Request-Id", "X-Goog-Api-Client", "X-Goog-Gcs-Idempotency-Token",
	"X-Stainless-Retry-Count", "X-Stripe-Client-Telemetry", "Npm-Session", "Kubectl-Session", "Sec-Websocket-Key",
}

// privateHeaders may hold a login of the agent's own, which approvers need not see.
var privateHeaders = []string{"Authorization", "Cookie", "X-Api-Key", "X-Amz-Security-Token"}

// PrepareWait implements [gateway.Waiter]. The body is read whole, so that what
// is sent after the approval is what the approver saw.
func (x *exchange) PrepareWait(ctx context.Context) (*gateway.Wait, error) {
	body, err := web.Whole(x.Request, x.Body)
	if err != nil {
		return nil, err
	}
	wait := &gateway.Wait{Context: ctx, Body: body}
	for _, name := range slices.Sorted(maps.Keys(x.Request.Header)) {
		if slices.Contains(volatileHeaders, name) {
			continue
		}
		for _, value := range x.Request.Header[name] {
			if rest, async := cutAsync(value); name == "Prefer" && async {
				if wait.Detached, value = x.Request.Method != http.MethodConnect, rest; rest == "" {
					continue
				}
			}
			if name == "Authorization" && strings.HasPrefix(value, "AWS4-") {
				value, _, _ = strings.Cut(value, "/") // keeps the key, without date and signature
			}
			wait.Exact = append(wait.Exact, []byte(name+": "+value))
			if slices.Contains(privateHeaders, name) && !strings.Contains(value, credentials.Placeholder("")) {
				value = credentials.Redacted
			}
			wait.Details = append(wait.Details, name+": "+value)
		}
	}
	if x.hearsOfHolds && !wait.Detached {
		wait.Started = announceHold(x.body.client)
	}
	if x.reading.Describe != nil {
		if err := x.reading.Describe(wait); err != nil {
			return nil, err
		}
	}
	x.session.hideIn(wait)
	return wait, nil
}
