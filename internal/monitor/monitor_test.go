package monitor_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/monitor"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A rig is a gateway with a monitor, which its own policy tries to let the agent reach.
type rig struct {
	*gatewaytest.Gateway
	t                *testing.T
	policy, up, down string
}

func newRig(t *testing.T, more string) *rig {
	t.Parallel()
	upstream := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(upstream.Close)
	address, r := gatewaytest.FreeAddress(t), &rig{t: t, up: upstream.URL, down: "http://" + gatewaytest.FreeAddress(t)}
	r.policy = more + fmt.Sprintf(`
agent "coder" {}
endpoint "http" "up" { hosts = [%q] }
endpoint "http" "down" { hosts = [%q] }
endpoint "http" "self" { hosts = ["http://%s"] }
allow "gets" {
  endpoints = [endpoint.up, endpoint.down, endpoint.self]
  verbs     = ["get"]
}`, r.up, r.down, address)
	r.Gateway = gatewaytest.StartSet(t, fmt.Sprintf("monitor = %q\notlp_url = %q", address, r.down), r.policy)
	r.await("/readyz", "200 ready")
	return r
}

func fetch(t *testing.T, client *http.Client, url string) string {
	t.Helper()
	defer client.CloseIdleConnections()
	response, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func get(t *testing.T, address, path string) string {
	return fetch(t, &http.Client{Transport: new(http.Transport)}, "http://"+address+path)
}

func (r *rig) asAgent(url string) string {
	return fetch(r.t, &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(r.ProxyURL("coder"))}}, url)
}

// await waits for a page to have all the lines, and returns it.
func (r *rig) await(path string, lines ...string) (page string) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Log(page)
		}
	}()
	for _, line := range lines {
		gatewaytest.Eventually(r.t, line, func() bool {
			page = get(r.t, r.Settings.Monitor, path)
			return strings.Contains("\n"+page, "\n"+line+"\n")
		})
	}
	return page
}

func (r *rig) value(series string) float64 {
	r.t.Helper()
	_, rest, _ := strings.Cut(get(r.t, r.Settings.Monitor, "/metrics"), "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		r.t.Fatalf("%s: %v", series, err)
	}
	return value
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestMetricsFollowASession(t *testing.T) {
	db := pgtest.New(t, "create table orders (total int)")
	r := newRig(t, gatewaytest.PostgresEndpoint(t, db, db.Address(), "")+`
allow "reads" {
  endpoints = [endpoint.db]
  verbs     = ["@read"]
}
hold "changes" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
}`)
	conn := pgtest.Connect(t, r.DatabaseURL("coder", "db"))
	run := func(sql string) error { return conn.Exec(t.Context(), sql).Close() }
	if run("SELECT * FROM orders") != nil || run("SELECT 1/0") == nil || run("DROP TABLE orders") == nil {
		t.Fatal("a statement did not end as it should")
	}
	held := make(chan error)
	go func() { held <- run("UPDATE orders SET total = 1") }()
	r.await("/metrics", "wirelatch_holds_waiting 1", `wirelatch_connections{agent="coder",endpoint="db"} 1`)
	gatewaytest.Eventually(t, "the hold to age", func() bool { return r.value("wirelatch_oldest_hold_age_seconds") > 0 })
	r.Settle(r.AwaitHold(), true, "")
	if err := <-held; err != nil {
		t.Fatal(err)
	}
	conn.Close(t.Context())
	page := r.await("/metrics",
		`wirelatch_connections{agent="coder",endpoint="db"} 0`,
		`wirelatch_decisions_total{agent="coder",endpoint="db",verdict="allow"} 4`, // with the login
		`wirelatch_decisions_total{agent="coder",endpoint="db",verdict="hold"} 1`,
		`wirelatch_decisions_total{agent="coder",endpoint="db",verdict="deny"} 1`,
		`wirelatch_action_duration_seconds_bucket{endpoint="db",le="+Inf"} 3`,
		`wirelatch_action_errors_total{endpoint="db"} 1`,
		`wirelatch_upstream_failures_total{endpoint="db"} 0`,
		"wirelatch_holds_waiting 0", "wirelatch_oldest_hold_age_seconds 0", "wirelatch_ready 1")
	promtool(t, strings.TrimPrefix(page, "200 "), "check", "metrics")
	for _, series := range []string{"go_goroutines", "go_memstats_heap_alloc_bytes", "process_open_fds", `wirelatch_action_duration_seconds_sum{endpoint="db"}`} {
		if r.value(series) <= 0 {
			t.Errorf("%s is not above zero", series)
		}
	}

	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`# TYPE (wirelatch_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "| `"+name[1]+"` |") {
			t.Errorf("the manual lacks %s", name[1])
		}
	}
	_, rules, _ := strings.Cut(string(manual), "```yaml\n")
	rules, _, _ = strings.Cut(rules, "```")
	promtool(t, "", "check", "rules", gatewaytest.File(t, rules))
	for _, name := range regexp.MustCompile(`wirelatch_\w+`).FindAllString(rules, -1) {
		if !strings.Contains(page, "# TYPE "+name+" ") {
			t.Errorf("an alert uses %s, which is no metric", name)
		}
	}
}

func TestAnAgentCanNeitherReachItNorAddSeries(t *testing.T) {
	r := newRig(t, "")
	if got := r.asAgent("http://" + r.Settings.Monitor + "/metrics"); !strings.HasPrefix(got, "403 ") || !strings.Contains(got, "does not connect to") {
		t.Errorf("through the gateway: %s", got)
	}
	for range 3 {
		r.asAgent("http://" + gatewaytest.FreeAddress(t))
	}
	r.asAgent(r.up)
	r.asAgent(r.down)
	if _, err := r.Identify(t.Context(), "stranger", "forged", "127.0.0.1:1"); err == nil {
		t.Fatal("a forged token passed")
	}
	page := r.await("/metrics", `wirelatch_decisions_total{agent="coder",endpoint="",verdict="deny"} 3`, `wirelatch_events_total{event="login-failed"} 1`,
		`wirelatch_upstream_failures_total{endpoint="down"} 1`, `wirelatch_upstream_failures_total{endpoint="up"} 0`)
	if strings.Contains(page, "127.0.0.1") || strings.Contains(page, "stranger") {
		t.Errorf("what a client wrote is in:\n%s", page)
	}
}

func TestABrokenConfigurationAndAuditShow(t *testing.T) {
	r := newRig(t, "")
	r.WriteConfig("nonsense {")
	r.await("/metrics", "wirelatch_config_stale 1", `wirelatch_events_total{event="reload-failed"} 1`, "wirelatch_ready 1")
	r.WriteConfig(r.policy)
	r.await("/metrics", "wirelatch_config_stale 0")

	r.BreakAudit()
	r.asAgent(r.up)
	r.await("/readyz", "503 the audit log cannot be written")
	r.await("/healthz", "200 ok")
	r.await("/metrics", "wirelatch_ready 0", "wirelatch_audit_writable 0", "wirelatch_audit_failures_total 1")
}

func TestItIsNotReadyWhileDraining(t *testing.T) {
	r := newRig(t, "")
	r.Drain(t.Context())
	r.await("/readyz", "503 draining")
	r.await("/healthz", "200 ok")
}

func TestExpiries(t *testing.T) {
	other := gatewaytest.Start(t, "")
	leaf, err := other.Authority.Leaf("app")
	if err != nil {
		t.Fatal(err)
	}
	chain := gatewaytest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Certificate[0]})))
	r := newRig(t, fmt.Sprintf("credential \"client_certificate\" \"app\" {\n certificate = file(%q)\n key = file(%[1]q)\n}", chain))
	until, err := r.RotateKeys(t.Context(), time.Hour, "test")
	if err != nil {
		t.Fatal(err)
	}
	r.await("/metrics", fmt.Sprint(`wirelatch_expiry_timestamp_seconds{of="old_keys"} `, float64(until.Unix())),
		fmt.Sprint(`wirelatch_expiry_timestamp_seconds{of="credential.app"} `, float64(leaf.Leaf.NotAfter.Unix())))
	if ca := r.value(`wirelatch_expiry_timestamp_seconds{of="ca"}`); ca < float64(time.Now().AddDate(9, 0, 0).Unix()) {
		t.Errorf("the CA ends at %v", ca)
	}
}

func TestItIsAliveButNotReadyWhileStarting(t *testing.T) {
	m, err := monitor.Listen("127.0.0.1:0", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	for path, want := range map[string]string{"/healthz": "200 ok", "/readyz": "503 starting", "/metrics": "\nwirelatch_ready 0\n"} {
		if got := get(t, m.Address.String(), path); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in %s", path, want, got)
		}
	}
}
