package site_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

var screenshots = flag.String("screenshots", "", "a `folder` for a picture of every page, at both sizes, light and dark")

const shopRules = `
allow "reads" {
  endpoints = [endpoint.db]
  verbs     = ["@read"]
}
hold "order-changes" {
  endpoints = [endpoint.db]
  verbs     = ["update", "insert"]
  targets   = ["public.orders"]
  reason    = "Customers are told of every change to an order"
}
hold "deletes" {
  endpoints = [endpoint.db]
  verbs     = ["delete"]
  require   = sql.has_where
  signed    = true
  timeout   = "30m"
}
deny "no-drops" {
  endpoints = [endpoint.db]
  verbs     = ["drop", "truncate"]
  reason    = "Schema changes go through a migration"
}
`

// A shop is a gateway in front of a real database.
type shop struct {
	*gatewaytest.Gateway
	t        *testing.T
	db       pgtest.Database
	operator console.Client
}

func startShop(t *testing.T, more string) shop {
	db := pgtest.New(t, "create table orders (id int, status text, note text); insert into orders select generate_series(1, 3), 'open'")
	g := gatewaytest.Start(t, people+gatewaytest.PostgresEndpoint(t, db, db.Address(), "")+shopRules+more)
	return shop{g, t, db, console.Client{StateDir: g.Settings.StateDir}}
}

// hold sends statements as an agent, of which the last must be held.
func (s shop) hold(agent, before, sql string, params ...[]byte) (card string, done <-chan error) {
	s.t.Helper()
	conn, result, waiting := pgtest.Connect(s.t, s.DatabaseURL(agent, "db")), make(chan error, 1), len(s.Pending())
	if err := conn.Exec(s.t.Context(), before).Close(); err != nil {
		s.t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { result <- conn.ExecParams(s.t.Context(), sql, params, nil, nil, nil).Read().Err })
	s.t.Cleanup(running.Wait)
	gatewaytest.Eventually(s.t, "a hold", func() bool { return len(s.Pending()) > waiting })
	return "#hold-" + s.Pending()[waiting].ID, result
}

func (s shop) link(ask func(context.Context, string) (string, error), person string) string {
	s.t.Helper()
	link, err := ask(s.t.Context(), person)
	if err != nil {
		s.t.Fatal(err)
	}
	return link
}

func TestAnOwnerAtADesk(t *testing.T) {
	t.Parallel()
	s, b := startShop(t, ""), startBrowser(t, desktop)
	b.open(s.link(s.operator.Link, ""))
	b.see("#quiet", "Nothing is waiting")
	if left := eval[string](b, "location.hash + document.cookie"); left != "" {
		t.Errorf("the login left %q behind", left)
	}

	// Cards arrive by themselves, deaf at first, and none moves when another changes.
	eval[bool](b, `window.deaf = []; new MutationObserver(changes => changes.forEach(c => c.addedNodes.forEach(
		card => deaf.push(card.querySelector("fieldset").disabled)))).observe(cards, {childList: true}); true`)
	_, elsewhere := s.hold("support", "", "update orders set status = 'lost'")
	card, approved := s.hold("coder", "", "update orders set status = $1 where id = 2", []byte("<b>paid</b>"))
	b.see(card, "<b>paid</b>")
	const where = `JSON.stringify(document.querySelector("%s [value=approve]").getBoundingClientRect())`
	before := eval[string](b, where, card)
	s.Settle(s.Pending()[0], false, strings.Repeat("a long note ", 60))
	contains(t, fmt.Sprint(<-elsewhere), "a long note")
	refusedCard, refused := s.hold("coder", "begin", "insert into orders values (4)")
	b.see(".card:first-child:has(fieldset:disabled) .state", "Denied by test")
	b.see(refusedCard, "inside an open transaction")
	if after := eval[string](b, where, card); after != before {
		t.Errorf("the button moved from %s to %s", before, after)
	}
	if deaf := eval[string](b, "deaf.join()"); deaf != "true,true,true" {
		t.Errorf("deaf on arrival: %s", deaf)
	}

	b.write(refusedCard+" [name=note]", "use the API\r")
	eval[string](b, `document.querySelector("%s select").value = "15m"`, card)
	b.see(card, "will not be asked again")
	b.click(card + " [value=approve]")
	b.see(card+" .state", "Approved by operator for 15m")
	if err := <-approved; err != nil || s.db.Value(t, "select status from orders where id = 2") != "<b>paid</b>" || len(s.Pending()) != 1 {
		t.Errorf("approved: %v; Enter in a note left %d of 1 waiting", err, len(s.Pending()))
	}
	b.click(refusedCard + " [value=deny]")
	contains(t, fmt.Sprint(<-refused), "use the API")

	b.click(`nav [href="/activity"]`)
	b.write("[name=q]", "paid\r")
	b.see(".totals .deny", "0")
	b.click(".feed a")
	b.see(".facts", "rows: 1")
	b.see(".rule", `targets   = ["public.orders"]`)

	supervise(s, b)
}

func supervise(s shop, b browser) {
	b.click(`nav [href="/agents"]`)
	b.click("#grants button")
	b.see("#grants", "Revoked")
	b.write("#agent-coder [name=text]", "finish up\r")
	b.see("#agent-coder", "not yet delivered: finish up")
	b.click(`#agent-coder [action="/do/pause"] button`)
	b.see("#agent-coder", "coder was paused by operator")
	b.click(`#agent-coder [action="/do/resume"] button`)
	b.see("#agent-coder .pill", "Running")

	ended, revoked := pgtest.Connect(s.t, s.DatabaseURL("coder", "db")), pgtest.Connect(s.t, s.DatabaseURL("support", "db"))
	b.click(`nav [href="/connections"]`)
	b.click(fmt.Sprintf(`[value="%s"]`, s.Connections()[len(s.Connections())-2].ID))
	b.see("#toast", "connection is ended")
	pgtest.Value(s.t, revoked, "select 1")
	b.click(`nav [href="/agents"]`)
	b.click("#tokens button")
	b.see("#tokens", "Revoked")
	if ended.Exec(s.t.Context(), "select 1").Close() == nil || revoked.Exec(s.t.Context(), "select 1").Close() == nil {
		s.t.Error("a connection outlived its end, or its token")
	}

	_, stopped := s.hold("coder", "", "update orders set status = 'late'") // held again, now that the grant is revoked
	b.see("#waiting", "1")
	b.click(`.top [action="/do/stop"] button`)
	b.see("#mode", "All stopped")
	if <-stopped == nil {
		s.t.Error("a held statement ran after the stop")
	}
	b.click(`.heading [action="/do/resume"] button`)
	b.see("#mode", "Live")
}

func TestAnApproverWithAPhone(t *testing.T) {
	t.Parallel()
	s, b := startShop(t, ""), startBrowser(t, phone)
	b.addPasskeyDevice()
	b.open(s.link(s.operator.Invite, "oncall"))
	b.click(".door button")
	b.click(".me")
	b.see("h1", "oncall")
	b.click(`[action="/do/logout"] button`)
	b.see("h1", "Log in")

	// A link to a hold survives the login.
	card, done := s.hold("coder", "", "delete from orders where id = 1 /*"+strings.Repeat(" padding", 200)+" */ or id = 2")
	hold := s.AwaitHold()
	b.open(s.Settings.ConsoleURL + "/holds/" + hold.ID)
	b.click("[data-ceremony] button")
	b.see(card, "or id = 2")
	b.click(`nav [href="/"]`)
	b.see(card, "This card is shortened")
	b.click(card + " a.primary")
	b.see(card, "Sign and approve")

	// What the page would never send: no signature, or one made for something else.
	other := openHold(t, s.Gateway, hold.Card, "other")
	refusals := eval[[]string](b, `(async () => {
		const { post, view } = await import("/assets/server.js");
		const form = async id => ({ decision: "approve", receipt: (await view("/holds/" + id, new AbortController().signal)).content.querySelector("[name=receipt]").value });
		const [ours, theirs] = [await form(%[1]q), await form(%[2]q)];
		const { get, flow } = await post("/do/holds/%[2]s/begin", theirs);
		const credential = JSON.stringify(await navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(get) }));
		const send = (id, fields) => post("/do/holds/" + id, fields).then(reply => reply.message, error => error.message);
		return [await send(%[1]q, ours), await send(%[1]q, { ...ours, flow, credential }), await send(%[2]q, { ...theirs, flow, credential, note: "changed" }),
			await send(%[2]q, { ...theirs, flow, credential }), await send(%[2]q, { ...theirs, flow, credential })];
	})()`, hold.ID, other.ID)
	for i, want := range []string{"only signed approvals", "signature was not accepted", "signature was not accepted", "Approved by oncall", "already approved"} {
		contains(t, refusals[i], want)
	}

	b.click(card + " [value=approve]")
	b.see(card+" .state", "it ran: DELETE, 2 rows")
	if err := <-done; err != nil {
		t.Error(err)
	}
	contains(t, s.AuditText(), `"passkey-enrolled"`, `"answer-refused"`, `"answer-signed","subject":"console:oncall","detail":"wirelatch-answer-v1 hold=`+hold.ID)

	// A removed passkey ends its sessions and starts no more.
	b.click(".me")
	b.click(`[action="/do/passkeys/remove"] button`)
	b.click(".door [data-ceremony] button")
	b.see(".problem", "not enrolled here")
}

func TestEveryPageFitsBothScreens(t *testing.T) {
	t.Parallel()
	_, oidc := startProvider(t)
	s, b := startShop(t, oidc), startBrowser(t, desktop)
	look := func(name string) {
		for _, size := range []screen{phone, desktop} {
			b.resize(size)
			if width := eval[int64](b, "document.documentElement.scrollWidth"); width > size.width {
				t.Errorf("%s is %d wide on a %s", name, width, size.name)
			}
			if hidden := eval[int](b, `[...document.querySelectorAll(".sent, .meaning")].filter(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight + 2).length`); hidden > 0 {
				t.Errorf("%s clips %d texts on a %s", name, hidden, size.name)
			}
			b.photograph(name + "-" + size.name)
		}
	}
	visit := func(name, path, heading string) {
		b.open(s.Settings.ConsoleURL + path)
		b.see("h1", heading)
		look(name)
	}
	visit("enroll", "/enroll", "Add a passkey")
	visit("login", "/", "Log in")
	b.click(`[action*=oidc] button`)
	b.see(".me", "lead")
	look("quiet")

	s.hold("coder", "", "UPDATE orders SET status = 'open' WHERE id = 3")
	if _, err := s.Answer(t.Context(), s.AwaitHold().ID, approvals.Answer{Approve: true, By: "lead", For: time.Hour}); err != nil {
		t.Fatal(err)
	}
	s.hold("support", "", "UPDATE orders\n   SET status = 'refunded', note = $1\n WHERE id = $2", []byte("Charged twice"), []byte("2"))
	s.hold("coder", "BEGIN", "DELETE FROM orders WHERE status = 'cancel\u200bled'")
	b.see(".card:nth-last-child(1) fieldset:enabled", "Sign and approve")
	b.click(`nav [href="/"]`)
	b.see(".card:first-child fieldset:enabled", "")
	look("holds")
	long := openHold(t, s.Gateway, approvals.Card{
		Endpoint: "billing", Kind: "http", Rules: []string{"refunds"}, Effects: []string{"post /v1/" + strings.Repeat("refunds", 12)},
		Text: "POST https://billing.test/v1/" + strings.Repeat("refunds", 12), Details: []string{"Content-Type: application/json"},
	}, `{"amount": 4200,`+strings.Repeat(" ", 300)+`"memo": "`+strings.Repeat("x", 700)+"\u202e\"}")
	b.see("#hold-"+long.ID, "shortened")
	s.Settle(s.Pending()[0], false, "Ask billing first")
	b.see(".state", "Denied")
	look("holds-later")
	visit("hold", "/holds/"+long.ID, "The whole action")

	_ = pgtest.Connect(t, s.DatabaseURL("coder", "db")).Exec(t.Context(), "DROP TABLE orders").Close()
	visit("activity", "/activity", "Activity")
	b.click(".feed a")
	b.see(".rule", "no-drops")
	b.see("#test", `"DROP TABLE orders"`)
	look("record")
	writeLog(t, s.Gateway, 500, 7*time.Second, func(i int) string {
		return fmt.Sprintf(`"verdict":%q,"agent":"coder","endpoint":"db","text":"SELECT %d"`, []string{"deny", "hold", "allow"}[min(i*i*i%23, 2)], i)
	})
	visit("chart", "/activity", "Activity")
	for _, name := range []string{"Connections", "Agents", "Policy"} {
		visit(strings.ToLower(name), "/"+strings.ToLower(name), name)
	}
	visit("account", "/account", "lead")
	visit("missing", "/holds/none", "Not available")
}

func (b browser) photograph(name string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o600)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}
