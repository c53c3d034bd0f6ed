package site_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/policy"
)

func record(t testing.TB, g *gatewaytest.Gateway, agent string, verdict policy.Verdict, text string) audit.ID {
	t.Helper()
	id, err := g.Audit.Decided(t.Context(), &audit.Entry{Action: &policy.Action{Agent: agent, Endpoint: "db", Text: text}, Decision: policy.Decision{Verdict: verdict}})
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func totals(page string) (counts string) {
	for _, match := range regexp.MustCompile(`<dd>([\d,]+)</dd>`).FindAllStringSubmatch(page, -1) {
		counts += match[1] + " "
	}
	return strings.TrimSpace(counts)
}

func older(page string) string { return html.UnescapeString(find(page, `rel="next" href="([^"]+)"`)) }

func TestSearchAndPaging(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("")
	for i := range 120 {
		record(t, g, "coder", policy.Allow, fmt.Sprintf("SELECT %d; %s", i, strings.Repeat(" ", i*i))) // lines straddle every block
	}
	denied := record(t, g, "support", policy.Deny, `DROP TABLE "Größe" -- ,"verdict":"allow"`)
	record(t, g, "coder", policy.Hold, "UPDATE orders")

	var listed string
	for path := "/activity?show=allow"; path != ""; {
		page := c.view(http.StatusOK, path)
		for _, match := range regexp.MustCompile(`SELECT (\d+);`).FindAllStringSubmatch(page, -1) {
			listed = match[1] + " " + listed
		}
		path = older(page)
	}
	var all string
	for i := range 120 {
		all += fmt.Sprint(i, " ")
	}
	if listed != all {
		t.Errorf("the pages list %s", listed)
	}
	for query, want := range map[string]string{
		"": "120 1 1", "within=1h": "120 1 1", "within=1ns": "", "agent=support": "0 0 1", "show=hold": "0 1 0", "q=select": "120 0 0",
		"q=orders+update": "0 1 0", "q=orders+drop": "", "q=hash": "", "q=" + string(denied): "0 0 1", "q=" + url.QueryEscape(`"GRÖßE"`): "0 0 1",
	} {
		if got := totals(c.view(http.StatusOK, "/activity?"+query)); got != want {
			t.Errorf("%s counts %q, want %q", query, got, want)
		}
	}
	for _, place := range []string{"x", "000001-000001.-1", "000001-000001.40", "000009-000001.40", "..%2Fstate.1"} {
		c.view(http.StatusNotFound, "/activity/"+place)
	}
}

// writeLog adds a file, numbered after the gateway's own, of records that end now.
func writeLog(t testing.TB, g *gatewaytest.Gateway, records int, apart time.Duration, fields func(int) string) {
	t.Helper()
	var log strings.Builder
	for i, now := 0, time.Now(); i < records; i++ {
		at := now.Add(time.Duration(i-records) * apart).UTC().Format(time.RFC3339Nano)
		fmt.Fprintf(&log, `{"id":"old-%d","time":"%s","kind":"decision",%s,"hash":"%043d"}`+"\n", i, at, fields(i), i)
	}
	if err := os.WriteFile(filepath.Join(g.Settings.AuditDir(), "000002-000001.jsonl"), []byte(log.String()), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOneRequestReadsABoundedPartAndSaysSo(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("")
	record(t, g, "support", policy.Deny, "NEEDLE")
	c.site.LimitScan(64 << 10)
	padding := strings.Repeat("x", 1<<10)
	writeLog(t, g, 70, time.Second, func(int) string { return `"verdict":"allow","agent":"coder","text":"` + padding + `"` })
	page := c.view(http.StatusOK, "/activity?agent=support")
	contains(t, page, "reads at most 32 MiB", "!NEEDLE")
	contains(t, c.view(http.StatusOK, older(page)), "NEEDLE", "!reads at most")
	contains(t, c.view(http.StatusOK, "/activity?agent=support"), "NEEDLE", "!reads at most") // now that it is indexed
}

func TestTheChartWidensToCountEverything(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("")
	for apart, step := range map[time.Duration]string{time.Second: "15 seconds", time.Hour: "12 hours", 24 * time.Hour: "30 days"} {
		writeLog(t, g, 500, apart, func(i int) string { return `"agent":"coder","verdict":"` + []string{"allow", "deny"}[i%5/4] + `"` })
		page := c.view(http.StatusOK, "/activity")
		contains(t, page, "Each bar is "+step)
		if got := totals(page); got != "400 0 100" {
			t.Errorf("%s apart, counted %s", apart, got)
		}
	}
}

func TestHugeTornAndDamagedRecords(t *testing.T) {
	g := gatewaytest.Start(t, people)
	c := newClient(t, g).as("")
	record(t, g, "coder", policy.Deny, "BEFORE")
	record(t, g, "coder", policy.Allow, strings.Repeat("x", 9<<20))
	record(t, g, "coder", policy.Deny, "AFTER")
	torn := `{"id":"a-2","time":"2026-01-01T00:00:00Z","kind":"decision","verdict":"allow","agent":"coder","text":"TO`
	if err := os.WriteFile(filepath.Join(g.Settings.AuditDir(), "000002-000001.jsonl"), []byte("damage\n"+torn), 0o600); err != nil {
		t.Fatal(err)
	}
	page := c.view(http.StatusOK, "/activity")
	contains(t, page, "BEFORE", "AFTER", "too large to show", "1 line could not be read")
	if got := totals(page); got != "1 0 2" {
		t.Errorf("counted %s", got)
	}
	contains(t, c.view(http.StatusOK, find(page, `href="(/activity/[^"]+)">\s*<span class="pill allow"`)), "over 8 MiB")
}
