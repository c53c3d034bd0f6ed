package replicas_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/slacktest"
)

func TestAnApprovalCrossesAndIsUsedOnce(t *testing.T) {
	f := newFleet(t, "", "")
	a, b := f.pair()
	desk := f.machine(shared) // an operator's, which runs no gateway
	agent := desk.login()

	results := make(chan string, 2)
	for _, m := range []*machine{a, b} {
		go func() { results <- m.ask(agent, raise) }()
	}
	first := desk.hold()
	f.soon(first, a.log)
	f.soon(first, b.log)
	desk.run("holds", "approve", first)
	f.has(<-results, "UPDATE 1")
	b.run("holds", "deny", a.hold(first), "--note", "once is enough")
	f.has(<-results, "once is enough")
	f.soon("2 waits", func() string { // one from each replica's chain
		return fmt.Sprint(strings.Count(desk.run("audit", "search", "--hold", first, "--verdict", "hold"), "\n"), " waits")
	})
	f.has(b.run("audit", "search", "--kind", "event", first), "hold-approved") // which the desk recorded
	if total := f.shop.Value(t, "select total from orders"); total != "1" {
		t.Errorf("it ran %s times", total)
	}

	held := a.raises(agent)
	b.run("holds", "approve", b.hold(), "--for", "1h")
	f.has(<-held, "UPDATE 1")
	f.has(a.ask(agent, raise), "UPDATE 1") // the grant is in force where the hold was, with no wait
}

func TestOperatorsReachEveryReplica(t *testing.T) {
	f := newFleet(t, "", "")
	a, b := f.pair()
	agent := a.login()

	var inserts []<-chan string
	for i := range 12 {
		inserts = append(inserts, later(func() string { return []*machine{a, b}[i%2].ask(agent, "INSERT INTO log VALUES (1)") }))
	}
	for _, insert := range inserts {
		<-insert
	}
	if count := f.shop.Value(t, "select count(*) from log"); count != "5" {
		t.Errorf("a budget of 5 let %s through", count)
	}

	open := b.connect(agent)
	held := b.raises(agent)
	a.hold()
	a.run("stop", "--reason", "a drill")
	f.has(<-held, "a drill")
	if _, err := open.ReceiveMessage(t.Context()); err == nil || !strings.Contains(err.Error(), "a drill") {
		t.Errorf("the idle connection heard %v", err)
	}
	f.has(b.refuses("pause"), "a stop is in force")
	b.run("resume")
	f.soon("SELECT 1", a.reads(agent))

	a.run("token", "revoke", agent.token)
	f.soon("revoked", b.reads(agent))

	f.has(a.run("env", "coder", "--dir", t.TempDir()), "STATE_KEY", "STATE_URL") // as variables to unset
	if keys := f.state.Value(t, "select string_agg(encode(sealed, 'escape'), '') from keys"); keys == "" || strings.Contains(keys, "PRIVATE") {
		t.Errorf("the keys are stored as %q", keys)
	}
	stranger := f.machine(shared)
	stranger.env = append(stranger.env, "STATE_KEY="+strings.ToUpper(stateKey))
	f.has(stranger.refuses("serve"), "state_key does not open the keys")
	f.has(stranger.refuses("doctor"), "state_key does not open the keys")
}

func (m *machine) cancel(conn *pgconn.PgConn) {
	raw, err := net.Dial("tcp", m.postgres)
	m.must(err)
	defer raw.Close()
	request, err := (&pgproto3.CancelRequest{ProcessID: conn.PID(), SecretKey: conn.SecretKey()}).Encode(nil)
	m.must(err)
	_, err = raw.Write(request)
	m.must(err)
	_, err = io.ReadAll(raw)
	m.must(err)
}

func TestACancelFindsItsReplica(t *testing.T) {
	f := newFleet(t, "", "")
	a, b := f.pair()
	conn := a.connect(b.login())

	running := later(func() string { return f.send(conn, "SELECT pg_sleep(25)") })
	f.shop.Run(t, `do $$ begin for i in 1..2500 loop
		exit when exists (select from pg_stat_activity where wait_event = 'PgSleep' and pid <> pg_backend_pid() and datname = current_database());
		perform pg_stat_clear_snapshot(), pg_sleep(0.01);
	end loop; end $$`)
	b.cancel(conn)
	f.has(<-running, "57014")

	held := later(func() string { return f.send(conn, raise) })
	id := b.hold()
	b.cancel(conn)
	f.has(<-held, "cancelled")
	f.has(b.run("holds", "show", id), "withdrawn")
}

func TestOneCardAndAQuorumOutliveAReplica(t *testing.T) {
	slack := slacktest.Start(t, []string{"chat:write", "commands", "usergroups:read", "channels:history", "groups:history"})
	f := newFleet(t, "approvers = [approver.oncall]\nquorum = 2", fmt.Sprintf(`approver "slack" "oncall" {
		channel = "C0ONCALL"
		users = ["U0ONE", "U0TWO"]
		app_token = file(%q)
		bot_token = file(%q)
		api_url = %q
	}`, gatewaytest.File(t, slack.AppToken), gatewaytest.File(t, slack.BotToken), slack.APIURL))
	leader, other := f.machine(shared), f.machine(shared)
	serve(leader)
	f.soon("connected to Slack", leader.log)
	serve(other)
	f.soon("connected to Slack", other.log)
	agent := leader.login()

	cards := func() (text string) {
		for i, message := range slack.Messages() {
			text += fmt.Sprintf("card %d: %s\n", i+1, message.Text())
		}
		return text
	}
	// Slack hands each click to any one of the sockets.
	approve := func(card int) {
		var clicks []<-chan string
		for _, id := range []string{"U0ONE", "U0TWO"} {
			click := slack.Click(slacktest.Person{ID: id, Team: slacktest.Team}, slack.Messages()[card], "Approve once")
			clicks = append(clicks, later(func() string { return fmt.Sprint(slack.Deliver(click)) }))
		}
		for _, click := range clicks {
			t.Log(<-click) // a late acknowledgement loses no vote
		}
	}
	held := other.raises(agent)
	f.soon("card 1", cards)
	approve(0)
	f.has(<-held, "UPDATE 1")
	f.soon("it ran", cards)

	lost := leader.raises(agent)
	f.soon("card 2", cards)
	leader.kill()
	<-lost
	retry := other.raises(agent)
	gatewaytest.Eventually(t, "the other replica to take over", func() bool {
		return strings.Count(other.log(), "connected to Slack") > 1 && slack.Sockets() == 1
	})
	approve(1)
	f.has(<-retry, "UPDATE 1")
	gatewaytest.Eventually(t, "both outcomes", func() bool { return strings.Count(cards(), "it ran") == 2 })
	if posts := slack.Calls("chat.postMessage"); posts != 2 {
		t.Errorf("two holds led to %d posts:\n%s", posts, cards())
	}
}

func TestAReplicaThatIsCutOffRefusesAndRecovers(t *testing.T) {
	f := newFleet(t, "", "")
	monitor := gatewaytest.FreeAddress(t)
	a, b, link := f.machine(fmt.Sprintf("%s\nmonitor = %q", shared, monitor)), f.machine(shared), f.link()
	a.env = append(a.env, "STATE_URL="+strings.Replace(f.state.OwnerURL(), f.state.Address(), link.address, 1))
	serve(a, b)
	kept, revoked := b.login(), b.login()
	open, held := a.connect(kept), a.raises(kept)
	id := b.hold()

	link.silence.Lock()
	b.run("token", "revoke", revoked.token)
	_, err := open.ReceiveMessage(t.Context())
	refused, result := a.reads(kept)(), <-held
	unready := page("http://" + monitor + "/readyz")
	link.silence.Unlock()
	f.has(unready, "503", "out of touch")
	f.has(fmt.Sprint(err), "lost touch")
	f.has(refused, "lost touch")
	if strings.Contains(result, "UPDATE") {
		t.Errorf("the held statement ended with %s", result)
	}
	f.has(b.reads(kept)(), "SELECT 1")

	f.soon("SELECT 1", a.reads(kept))
	f.has(a.reads(revoked)(), "revoked")
	f.soon(`wirelatch_export_lag_seconds{to="shared_audit"} 0`, func() string { return page("http://" + monitor + "/metrics") })
	f.soon("state-lost", func() string { return b.run("audit", "search", "--kind", "event") })
	b.run("holds", "approve", id)
	f.has(a.ask(kept, raise), "UPDATE 1")
}

func TestConnectionsThatTheDatabaseEndsAreReplaced(t *testing.T) {
	f := newFleet(t, "", "")
	a, b := f.pair()
	agent := a.login()
	a.run("resume") // so that its pool has a connection that has just been used
	f.state.Run(t, "select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = current_database() and usename = user and pid <> pg_backend_pid()")
	f.soon("cannot be reached", a.log)
	a.run("stop", "--reason", "a drill")
	f.soon("a drill", b.reads(agent))
}

func page(url string) string {
	response, err := http.Get(url) //nolint:gosec // the test's own gateway
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.Status, string(body), err)
}
