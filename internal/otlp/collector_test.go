package otlp_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

// A collector decodes with OpenTelemetry's own types, and takes no more than
// the least that its Collector does by default.
type collector struct {
	*httptest.Server
	t *testing.T

	mu        sync.Mutex
	intercept func(w http.ResponseWriter, r *http.Request, body string) (answered bool)
	logs      []*logs.LogRecord
	spans     []*trace.Span
}

func newCollector(t *testing.T, serve func(http.Handler) *httptest.Server) *collector {
	c := &collector{t: t}
	c.Server = serve(c)
	t.Cleanup(c.Close)
	return c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	unpacked, err := gzip.NewReader(r.Body)
	if err != nil || r.Header.Get("Content-Type") != "application/x-protobuf" || r.Header.Get("Content-Encoding") != "gzip" {
		c.t.Errorf("a request with %v: %v", r.Header, err)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, unpacked, 4<<20))
	if err != nil {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	}
	if w.Header().Set("Content-Type", "application/x-protobuf"); c.intercept != nil && c.intercept(w, r, string(body)) {
		return
	}
	var (
		gotLogs  logs.LogsData // the same on the wire as an export request
		gotSpans trace.TracesData
	)
	into := map[string]proto.Message{"/v1/logs": &gotLogs, "/v1/traces": &gotSpans}[r.URL.Path]
	if into == nil {
		http.NotFound(w, r)
		return
	}
	known := into.ProtoReflect().New().Interface()
	if proto.Unmarshal(body, into) != nil || (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, known) != nil || !proto.Equal(into, known) {
		c.t.Errorf("not OTLP: %.2000s", prototext.Format(into))
	}
	for _, group := range gotLogs.ResourceLogs {
		c.expectOurs(group.Resource.Attributes)
		c.logs = append(c.logs, group.ScopeLogs[0].LogRecords...)
	}
	for _, group := range gotSpans.ResourceSpans {
		c.expectOurs(group.Resource.Attributes)
		c.spans = append(c.spans, group.ScopeSpans[0].Spans...)
	}
}

func (c *collector) expectOurs(resource []*common.KeyValue) {
	if got := attribute(resource, "service.name"); got != "wirelatch" {
		c.t.Errorf("the service is %q", got)
	}
}

func (c *collector) answerWith(intercept func(w http.ResponseWriter, r *http.Request, body string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = intercept
}

func (c *collector) received() ([]*logs.LogRecord, []*trace.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.logs), slices.Clone(c.spans)
}

func attribute(all []*common.KeyValue, key string) string {
	for _, pair := range all {
		if pair.Key == key {
			_, value, _ := strings.Cut(fmt.Sprintf("%+v", pair.Value.Value), ":")
			return strings.TrimSuffix(value, "}")
		}
	}
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
