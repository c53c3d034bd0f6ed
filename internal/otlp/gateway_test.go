package otlp_test

import (
	"bytes"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"github.com/wirelatch/wirelatch/internal/doctor"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const traceID, parentID = "0102030405060708090a0b0c0d0e0f10", "a1a2a3a4a5a6a7a8"

func TestAGatewayExportsWhatItsAgentsDo(t *testing.T) {
	t.Parallel()
	c, upstream := newCollector(t, httptest.NewTLSServer), httptest.NewServer(http.NotFoundHandler())
	defer upstream.Close()
	demand := func(login string) {
		c.answerWith(func(w http.ResponseWriter, r *http.Request, _ string) bool {
			wrong := r.Header.Get("Authorization") != login || r.Header.Get("X-Team") != "a,b"
			if wrong {
				http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
			}
			return wrong
		})
	}
	demand("Bearer s3cret+key==")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw})
	g := gatewaytest.StartSet(t, fmt.Sprintf("otlp_url = %q\notlp_ca_file = %q\notlp_headers = file(%q)", c.URL+"/", gatewaytest.File(t, string(authority)),
		gatewaytest.File(t, "\ufeffauthorization=Bearer s3cret+key==\r\nx-team = a%2Cb\r\n")), fmt.Sprintf(`
agent "coder" {}
endpoint "http" "api" { hosts = [%q] }
allow "gets" {
  endpoints = [endpoint.api]
  verbs     = ["get"]
}
hold "posts" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
}`, upstream.URL))

	agent := &http.Transport{Proxy: http.ProxyURL(g.ProxyURL("coder"))}
	defer agent.CloseIdleConnections()
	call := func(method, parent string) {
		request := httptest.NewRequest(method, upstream.URL+"/orders?card=4111", nil)
		request.Header.Set("Traceparent", parent)
		if response, err := agent.RoundTrip(request); err != nil {
			t.Error(err)
		} else {
			response.Body.Close()
		}
	}
	call("GET", "00-"+traceID+"-"+parentID+"-00") // not sampled, which is not the agent's to say
	call("DELETE", "00-"+strings.Repeat("0", 32)+"-"+parentID+"-01")
	done := make(chan struct{})
	go func() {
		defer close(done)
		call("POST", "nonsense")
	}()
	g.Settle(g.AwaitHold(), true, "")
	<-done

	var (
		records []*logs.LogRecord
		spans   []*trace.Span
	)
	gatewaytest.Eventually(t, "the export", func() bool {
		records, spans = c.received()
		return len(spans) == 4 && len(records) == 8
	})
	named := func(name string) *trace.Span {
		at := slices.IndexFunc(spans, func(span *trace.Span) bool { return span.Name == name })
		if at < 0 {
			t.Fatalf("no span %q in %v", name, spans)
		}
		return spans[at]
	}
	get, denied, post, hold := named("get api"), named("delete api"), named("post api"), named("hold")
	for claim, holds := range map[string]bool{
		"the header is the parent":    hex.EncodeToString(get.TraceId) == traceID && hex.EncodeToString(get.ParentSpanId) == parentID,
		"an action is a timed span":   get.Kind == trace.Span_SPAN_KIND_SERVER && get.EndTimeUnixNano > get.StartTimeUnixNano && get.Status == nil,
		"it has decision and outcome": attribute(get.Attributes, "wirelatch.rule") == "gets" && attribute(get.Attributes, "wirelatch.status") == "404",
		"a bad header is no parent":   denied.ParentSpanId == nil && post.ParentSpanId == nil && !bytes.Equal(denied.TraceId, post.TraceId),
		"a denial is an error":        denied.Status.GetCode() == trace.Status_STATUS_CODE_ERROR,
		"a hold is a child":           bytes.Equal(hold.ParentSpanId, post.SpanId) && bytes.Equal(hold.TraceId, post.TraceId),
		"a hold comes first":          hold.StartTimeUnixNano == post.StartTimeUnixNano && hold.EndTimeUnixNano < post.EndTimeUnixNano,
		"no span has the text":        !strings.Contains(fmt.Sprint(spans), "card=4111"),
		"a record leads to its span":  bytes.Equal(records[1].SpanId, get.SpanId) && bytes.Equal(records[1].TraceId, get.TraceId),
	} {
		if !holds {
			t.Errorf("untrue that %s: %v", claim, spans)
		}
	}
	_, lines, _ := strings.Cut(g.AuditText(), "\n") // after the header
	for _, record := range records {
		var line string
		if line, lines, _ = strings.Cut(lines, "\n"); record.Body.GetStringValue() != line {
			t.Errorf("got %v for %s", record, line)
		}
		if (record.SeverityNumber == logs.SeverityNumber_SEVERITY_NUMBER_WARN) != strings.Contains(line, `"verdict":"deny"`) {
			t.Errorf("the wrong severity: %v", record)
		}
	}

	examine := func() string {
		return doctor.Run(t.Context(), doctor.Options{ConfigPath: g.ConfigPath, Timeout: gatewaytest.Patience}).String()
	}
	if report := examine(); !strings.Contains(report, "ok    collector "+c.URL) {
		t.Error(report)
	}
	demand("another")
	if report := examine(); !strings.Contains(report, "FAIL  collector") || !strings.Contains(report, "401") || strings.Contains(report, "s3cret") {
		t.Error(report)
	}
}
