package otlp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/otlp"
	"github.com/wirelatch/wirelatch/policy"
)

// A rig is an audit log and its feeds, without a gateway.
type rig struct {
	*collector
	settings config.Settings
	log      *audit.Log
	feeds    []*audit.Feed
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{collector: newCollector(t, httptest.NewServer)}
	r.settings = config.Settings{StateDir: t.TempDir(), OTLP: &config.OTLP{URL: r.URL, Logs: true, Traces: true}}
	r.restart()
	return r
}

// forget leaves the feeds only what they have saved.
func (r *rig) forget() {
	var err error
	r.feeds, err = otlp.Feeds(r.t.Context(), r.settings, slog.New(slog.NewTextHandler(r.t.Output(), nil)))
	must(r.t, err)
}

func (r *rig) restart() {
	if r.log != nil {
		must(r.t, r.log.Close())
	}
	r.forget()
	log, err := audit.Open(r.settings.AuditDir(), audit.Options{MaxFileBytes: 64 << 10, AgentBytesPerSecond: 1 << 40})
	must(r.t, err)
	r.t.Cleanup(func() { log.Close() })
	r.log = log
	must(r.t, log.Event(r.t.Context(), audit.EventStart, "", ""))
}

func (r *rig) decide(verdict policy.Verdict, text string) audit.ID {
	id, err := r.log.Decided(r.t.Context(), &audit.Entry{Protocol: "postgres", Action: &policy.Action{Text: text}, Decision: policy.Decision{Verdict: verdict}})
	must(r.t, err)
	return id
}

// send is done once Close has nothing more to get through in its time.
func (r *rig) send() {
	for _, feed := range r.feeds {
		gatewaytest.Eventually(r.t, "the feed", func() bool {
			began := time.Now()
			must(r.t, feed.Close())
			return time.Since(began) < time.Second
		})
	}
}

func (r *rig) expectAllBut(left ...audit.ID) {
	r.t.Helper()
	var want, got []string
	for record, err := range audit.Read(r.settings.AuditDir()) {
		if must(r.t, err); !slices.Contains(left, record.ID) {
			want = append(want, string(record.ID))
		}
	}
	records, _ := r.received()
	for _, record := range records {
		if id := attribute(record.Attributes, "log.record.uid"); !slices.Contains(got, id) {
			got = append(got, id)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("got %d records, and want %d", len(got), len(want))
	}
}

func failWith(status int, part string) func(http.ResponseWriter, *http.Request, string) bool {
	return func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if strings.Contains(body, part) {
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(status)
		}
		return strings.Contains(body, part)
	}
}

func TestNothingIsLostToAnOutageOrARestart(t *testing.T) {
	r := newRig(t)
	slow := r.decide(policy.Allow, "SELECT 1 /*traceparent='00-"+traceID+"-"+parentID+"-01'*/")
	cutOff := r.decide(policy.Allow, "SELECT 2")
	r.send()
	r.log.Finished(slow, audit.Outcome{Duration: time.Second, Rows: 7})
	for range 1500 {
		r.decide(policy.Deny, "DROP TABLE orders")
	}
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusBadRequest} {
		r.answerWith(failWith(status, ""))
		r.send()
	}
	r.answerWith(nil)
	r.restart()
	r.send()
	r.expectAllBut()

	_, spans := r.received()
	if len(spans) < 1502 {
		t.Fatalf("got %d spans", len(spans))
	}
	if s := spans[0]; attribute(s.Attributes, "wirelatch.rows") != "7" || s.EndTimeUnixNano-s.StartTimeUnixNano != 1e9 || fmt.Sprintf("%x", s.TraceId) != traceID {
		t.Errorf("the action that was open at the restart: %v", s)
	}
	unfinished := 0
	for _, s := range spans {
		if attribute(s.Attributes, "wirelatch.unfinished") == "true" {
			if unfinished++; attribute(s.Attributes, "wirelatch.audit_id") != string(cutOff) {
				t.Errorf("unfinished: %v", s)
			}
		}
	}
	if unfinished == 0 {
		t.Error("the action that never ended has no span")
	}
}

func TestACommandsSpanWaitsForNoOutcome(t *testing.T) {
	r := newRig(t)
	r.decide(policy.Allow, "still running")
	id, err := r.log.Decided(t.Context(), &audit.Entry{Protocol: "exec", Action: &policy.Action{Text: "ls"}, Decision: policy.Decision{Verdict: policy.Allow}})
	must(t, err)
	r.send()
	_, spans := r.received()
	if len(spans) != 1 || attribute(spans[0].Attributes, "wirelatch.audit_id") != string(id) || attribute(spans[0].Attributes, "wirelatch.unfinished") != "" {
		t.Errorf("got %v, want only the command's span, finished", spans)
	}
}

func TestOneRecordKeepsNoOtherBack(t *testing.T) {
	r := newRig(t)
	r.answerWith(failWith(http.StatusBadRequest, "poison"))
	r.decide(policy.Allow, "\xff\x00")
	refused := r.decide(policy.Allow, "poison")
	r.decide(policy.Allow, strings.Repeat("é", 3<<20))
	r.decide(policy.Deny, "after")
	r.send()
	r.expectAllBut(refused)
	if records, _ := r.received(); r.feeds[0].Dropped.Load() != 1 || attribute(records[2].Attributes, "wirelatch.cut") != "true" {
		t.Errorf("%d dropped, and the long one has %v", r.feeds[0].Dropped.Load(), records[2].Attributes)
	}

	r.answerWith(func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		_, _ = w.Write([]byte("\x0a\x07\x08\x02\x12\x03old")) // partial_success { rejected: 2, error_message: "old" }
		return true
	})
	r.decide(policy.Deny, "late")
	if r.send(); r.feeds[0].Dropped.Load() != 3 {
		t.Errorf("%d dropped after a partial success", r.feeds[0].Dropped.Load())
	}
}

func TestAFailureIsCountedAndWaitedOut(t *testing.T) {
	r := newRig(t)
	r.answerWith(failWith(http.StatusTooManyRequests, ""))
	feed := r.feeds[0]
	_, err := feed.Send(t.Context(), []audit.Found{{}})
	if later, _ := errors.AsType[audit.Later](err); later.Pause != 2*time.Minute {
		t.Errorf("a pause of %v after %v", later.Pause, err)
	}
	began := time.Now()
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		for feed.Failures.Load() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	if feed.Run(ctx); time.Since(began) > feed.Lag() {
		t.Errorf("the lag is only %v", feed.Lag())
	}
}

func TestWhereAFeedBegins(t *testing.T) {
	r := newRig(t)
	bookmark, old := r.feeds[0].Bookmark, r.decide(policy.Deny, "before export was on")
	must(t, os.Remove(bookmark))
	r.restart()
	r.restart() // nothing was sent in between
	r.send()
	r.expectAllBut(old, audit.ID(strings.TrimSuffix(string(old), "3")+"2"))

	// A power cut takes back what was sent, and then the folder is lost.
	r.decide(policy.Deny, "never synced")
	r.send()
	files, _ := filepath.Glob(filepath.Join(r.settings.AuditDir(), "*.jsonl"))
	for _, damage := range []func() error{
		func() error { return os.Truncate(files[len(files)-1], 0) },
		func() error { return os.RemoveAll(r.settings.AuditDir()) },
	} {
		must(t, errors.Join(r.log.Close(), damage()))
		r.restart()
		next := r.decide(policy.Deny, "next")
		r.send()
		if records, _ := r.received(); attribute(records[len(records)-1].Attributes, "log.record.uid") != string(next) {
			t.Errorf("%s was not sent", next)
		}
	}
}

func TestSettingsThatCannotWork(t *testing.T) {
	for settings, want := range map[string]string{ //nolint:gosec // none is a secret
		`otlp_url = "otel:4317"`:                 "OTLP/HTTP address",
		`otlp_url = "https://me:pw@otel"`:        "a login goes in otlp_headers",
		`otlp_url = "https://otel/v1/traces"`:    "leave /v1/logs and /v1/traces out",
		`otlp_url = "http://otel:4318"`:          "must start with https://",
		`otlp_headers = env("H")`:                "no effect without otlp_url",
		`otlp_headers = "authorization=a-token"`: "never holds a secret",
		`monitor = "6489"`:                       `such as "127.0.0.1:6489"`,
	} {
		if _, err := config.Load(gatewaytest.File(t, "gateway { "+settings+" }")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q in %v", settings, want, err)
		}
	}
	headers := gatewaytest.File(t, "Authorization: Bearer s3cret")
	cfg, err := config.Load(gatewaytest.File(t, fmt.Sprintf("gateway {\n otlp_url = \"http://localhost:1\"\n otlp_headers = file(%q)\n}", headers)))
	must(t, err)
	if _, err := otlp.Feeds(t.Context(), cfg.Gateway, nil); err == nil || !strings.Contains(err.Error(), "NAME=VALUE") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("headers in the wrong form: %v", err)
	}
	if !slices.Contains(cfg.OwnFiles(), headers) {
		t.Error("an agent could be let read the headers")
	}
}
