package site_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console/site"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const people = `
agent "coder" {}
agent "support" {}
person "lead" {
  role     = "owner"
  accounts = ["oidc:lead@example.com"]
}
person "oncall" {
  role     = "approver"
  agents   = [agent.coder]
  accounts = ["oidc:sub=4711"]
}
person "auditor" {
  role   = "viewer"
  agents = [agent.coder]
}
person "guest" { accounts = ["oidc:guest@example.com"] }
`

// A client calls a console of its own, with no network and no blocked address.
type client struct {
	t       testing.TB
	site    *site.Site
	origin  string
	session string
	header  http.Header
	from    string
}

func newClient(t testing.TB, g *gatewaytest.Gateway) client {
	t.Helper()
	s, err := site.New(g.Gate)
	if err != nil {
		t.Fatal(err)
	}
	return client{t: t, site: s, origin: g.Settings.ConsoleURL}
}

type response struct {
	status int
	body   string
	header http.Header

	Session, URL, Flow string
}

func (c client) do(method, path string, fields ...string) response {
	form := url.Values{}
	for i := 0; i+1 < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	request := httptest.NewRequest(method, c.origin+path, strings.NewReader(form.Encode()))
	request.RemoteAddr = cmp.Or(c.from, "127.0.0.1:1000")
	for name, values := range c.header {
		request.Header[name] = values
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Wirelatch-Session", c.session)
	recorder := httptest.NewRecorder()
	c.site.Handler().ServeHTTP(recorder, request)
	result := response{status: recorder.Code, body: recorder.Body.String(), header: recorder.Header()}
	_ = json.Unmarshal(recorder.Body.Bytes(), &result) // only a form's reply is JSON
	return result
}

func (c client) post(status int, path string, fields ...string) response {
	c.t.Helper()
	result := c.do(http.MethodPost, "/do"+path, fields...)
	if result.status != status {
		c.t.Fatalf("POST %s %q: %d %s, want %d", path, fields, result.status, result.body, status)
	}
	return result
}

func (c client) view(status int, path string) string {
	c.t.Helper()
	result := c.do(http.MethodGet, "/view"+path)
	if result.status != status {
		c.t.Fatalf("GET %s: %d %.2000s, want %d", path, result.status, result.body, status)
	}
	return result.body
}

func (c client) ticket(person string) string {
	c.t.Helper()
	link, err := c.site.Link(person)
	if err != nil {
		c.t.Fatal(err)
	}
	_, ticket, _ := strings.Cut(link, "#")
	return ticket
}

func (c client) as(person string) client {
	c.t.Helper()
	c.session = c.post(http.StatusOK, "/login/link", "ticket", c.ticket(person)).Session
	return c
}

// find returns the pattern's group, or "".
func find(text, pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func receiptIn(page string) string { return find(page, `name="receipt" value="(\w+)"`) }

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if part, unwanted := strings.CutPrefix(want, "!"); strings.Contains(text, part) == unwanted {
			t.Errorf("want %q in:\n%.6000s", want, text)
		}
	}
}

// openHold puts up a card with no agent behind it.
func openHold(t *testing.T, g *gatewaytest.Gateway, card approvals.Card, body string) approvals.Hold {
	t.Helper()
	card.Agent, card.Endpoint = cmp.Or(card.Agent, "coder"), cmp.Or(card.Endpoint, "db")
	hold, err := g.Holds.Open(t.Context(), card.Digest()+body, card, []byte(body), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return hold
}

func statusOf(t *testing.T, g *gatewaytest.Gateway, hold approvals.Hold) approvals.Status {
	t.Helper()
	now, err := g.Holds.Get(t.Context(), hold.ID)
	if err != nil {
		t.Fatal(err)
	}
	return now.Status
}
