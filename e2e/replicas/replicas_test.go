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
	"github.com/wirelatch/wirelatch/internal/processtest"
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
	f.Soon(first, a.Logs)
	f.Soon(first, b.Logs)
	desk.Operate("holds", "approve", first)
	f.Has(<-results, "UPDATE 1")
	b.Operate("holds", "deny", a.hold(first), "--note", "once is enough")
	f.Has(<-results, "once is enough")
	f.Soon("2 waits", func() string { // one from each replica's chain
		return fmt.Sprint(strings.Count(desk.Operate("audit", "search", "--hold", first, "--verdict", "hold"), "\n"), " waits")
	})
	f.Has(b.Operate("audit", "search", "--kind", "event", first), "hold-approved") // which the desk recorded
	if total := f.shop.Value(t, "select total from orders"); total != "1" {
		t.Errorf("it ran %s times", total)
	}

	held := a.raises(agent)
	b.Operate("holds", "approve", b.hold(), "--for", "1h")
	f.Has(<-held, "UPDATE 1")
	f.Has(a.ask(agent, raise), "UPDATE 1") // the grant is in force where the hold was, with no wait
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
	a.Operate("stop", "--reason", "a drill")
	f.Has(<-held, "a drill")
	if _, err := open.ReceiveMessage(t.Context()); err == nil || !strings.Contains(err.Error(), "a drill") {
		t.Errorf("the idle connection heard %v", err)
	}
	f.Has(b.Refuses("pause"), "a stop is in force")
	b.Operate("resume")
	f.Soon("SELECT 1", a.reads(agent))

	a.Operate("token", "revoke", agent.Token)
	f.Soon("revoked", b.reads(agent))

	f.Has(a.Operate("env", "coder", "--dir", t.TempDir()), "STATE_KEY", "STATE_URL") // as variables to unset
	if keys := f.state.Value(t, "select string_agg(encode(sealed, 'escape'), '') from keys"); keys == "" || strings.Contains(keys, "PRIVATE") {
		t.Errorf("the keys are stored as %q", keys)
	}
	stranger := f.machine(shared)
	stranger.Env = append(stranger.Env, "STATE_KEY="+strings.ToUpper(stateKey))
	f.Has(stranger.Refuses("serve"), "state_key does not open the keys")
	f.Has(stranger.Refuses("doctor"), "state_key does not open the keys")
}

func (m *machine) cancel(conn *pgconn.PgConn) {
	raw, err := net.Dial("tcp", m.Postgres)
	m.Must(err)
	defer raw.Close()
	request, err := (&pgproto3.CancelRequest{ProcessID: conn.PID(), SecretKey: conn.SecretKey()}).Encode(nil)
	m.Must(err)
	_, err = raw.Write(request)
	m.Must(err)
	_, err = io.ReadAll(raw)
	m.Must(err)
}

func TestACancelFindsItsReplica(t *testing.T) {
	f := newFleet(t, "", "")
	a, b := f.pair()
	conn := a.connect(b.login())

	running := later(func() string { return processtest.Send(f.Context(), conn, "SELECT pg_sleep(25)") })
	f.shop.Run(t, `do $$ begin for i in 1..2500 loop
		exit when exists (select from pg_stat_activity where wait_event = 'PgSleep' and pid <> pg_backend_pid() and datname = current_database());
		perform pg_stat_clear_snapshot(), pg_sleep(0.01);
	end loop; end $$`)
	b.cancel(conn)
	f.Has(<-running, "57014")

	held := later(func() string { return processtest.Send(f.Context(), conn, raise) })
	id := b.hold()
	b.cancel(conn)
	f.Has(<-held, "cancelled")
	f.Has(b.Operate("holds", "show", id), "withdrawn")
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
	f.Soon("connected to Slack", leader.Logs)
	serve(other)
	f.Soon("connected to Slack", other.Logs)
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
	f.Soon("card 1", cards)
	approve(0)
	f.Has(<-held, "UPDATE 1")
	f.Soon("it ran", cards)

	lost := leader.raises(agent)
	f.Soon("card 2", cards)
	leader.Gateway.Kill()
	<-lost
	retry := other.raises(agent)
	gatewaytest.Eventually(t, "the other replica to take over", func() bool {
		return strings.Count(other.Logs(), "connected to Slack") > 1 && slack.Sockets() == 1
	})
	approve(1)
	f.Has(<-retry, "UPDATE 1")
	gatewaytest.Eventually(t, "both outcomes", func() bool { return strings.Count(cards(), "it ran") == 2 })
	if posts := slack.Calls("chat.postMessage"); posts != 2 {
		t.Errorf("two holds led to %d posts:\n%s", posts, cards())
	}
}

func TestAReplicaThatIsCutOffRefusesAndRecovers(t *testing.T) {
	f := newFleet(t, "", "")
	monitor := gatewaytest.FreeAddress(t)
	a, b, link := f.machine(fmt.Sprintf("%s\nmonitor = %q", shared, monitor)), f.machine(shared), f.link()
	a.Env = append(a.Env, "STATE_URL="+strings.Replace(f.state.OwnerURL(), f.state.Address(), link.address, 1))
	serve(a, b)
	kept, revoked := b.login(), b.login()
	open, held := a.connect(kept), a.raises(kept)
	id := b.hold()

	link.silence.Lock()
	b.Operate("token", "revoke", revoked.Token)
	_, err := open.ReceiveMessage(t.Context())
	refused, result := a.reads(kept)(), <-held
	unready := page("http://" + monitor + "/readyz")
	link.silence.Unlock()
	f.Has(unready, "503", "out of touch")
	f.Has(fmt.Sprint(err), "lost touch")
	f.Has(refused, "lost touch")
	if strings.Contains(result, "UPDATE") {
		t.Errorf("the held statement ended with %s", result)
	}
	f.Has(b.reads(kept)(), "SELECT 1")

	f.Soon("SELECT 1", a.reads(kept))
	f.Has(a.reads(revoked)(), "revoked")
	f.Soon(`wirelatch_export_lag_seconds{to="shared_audit"} 0`, func() string { return page("http://" + monitor + "/metrics") })
	f.Soon("state-lost", func() string { return b.Operate("audit", "search", "--kind", "event") })
	b.Operate("holds", "approve", id)
	f.Has(a.ask(kept, raise), "UPDATE 1")
}

func TestConnectionsThatTheDatabaseEndsAreReplaced(t *testing.T) {
	f := newFleet(t, "", "")
	a, b := f.pair()
	agent := a.login()
	a.Operate("resume") // so that its pool has a connection that has just been used
	f.state.Run(t, "select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = current_database() and usename = user and pid <> pg_backend_pid()")
	f.Soon("cannot be reached", a.Logs)
	a.Operate("stop", "--reason", "a drill")
	f.Soon("a drill", b.reads(agent))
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
