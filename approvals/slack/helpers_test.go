package slack_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/slacktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // much of their time is spent keeping to Slack's pace
	pgtest.Main(m)
}

var (
	listed   = slacktest.Person{ID: "U0LISTED", Team: slacktest.Team}
	member   = slacktest.Person{ID: "U0MEMBER", Team: slacktest.Team}
	owner    = slacktest.Person{ID: "U0OWNER", Team: slacktest.Team}
	stranger = slacktest.Person{ID: "U0STRANGER", Team: slacktest.Team}
	guest    = slacktest.Person{ID: "U0GUEST", Team: "T0ELSEWHERE"} // listed, but of another workspace
)

const raise = "UPDATE orders SET total = total + 1"

// A rig is a gateway that holds updates of a real database for a Slack stand-in.
type rig struct {
	*gatewaytest.Gateway
	t     testing.TB
	slack *slacktest.Server
	db    pgtest.Database

	endpoint, transport, hcl string
	life                     *life
}

// A life is one run of a gateway, in a folder that outlasts it.
type life struct {
	testing.TB
	dir      string
	cleanups []func()
}

func (l *life) TempDir() string        { return l.dir }
func (l *life) Cleanup(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *life) end() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.cleanups = nil
}

func (r *rig) restart() {
	r.life.end()
	r.Gateway = gatewaytest.Start(r.life, r.hcl)
}

// overBoth runs a test over Socket Mode and over signed requests.
func overBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for name, signed := range map[string]bool{"socket": false, "signed": true} {
		t.Run(name, func(t *testing.T) { test(t, start(t, signed, "")) })
	}
}

// shippedScopes are those of the manifest, so that the tests show them to be enough.
func shippedScopes(t testing.TB) []string {
	var manifest struct {
		OAuth struct{ Scopes struct{ Bot []string } } `json:"oauth_config"`
	}
	text, err := os.ReadFile("../../deploy/slack-manifest.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &manifest)
	}
	if err != nil {
		t.Fatal(err)
	}
	return manifest.OAuth.Scopes.Bot
}

func start(t *testing.T, signed bool, ruleAttributes string) *rig {
	t.Parallel()
	return newRig(t, signed, ruleAttributes)
}

func newRig(t testing.TB, signed bool, ruleAttributes string) *rig {
	r := &rig{t: t, slack: slacktest.Start(t, shippedScopes(t))}
	r.db = pgtest.New(t, "create table orders (id int, total int, note text); insert into orders values (1, 0), (2, 0), (3, 0)")
	r.endpoint = gatewaytest.PostgresEndpoint(t, r.db, r.db.Address(), "")
	r.slack.SetGroup("S0ONCALL", member.ID)
	r.transport = fmt.Sprintf("app_token = file(%q)", gatewaytest.File(t, r.slack.AppToken))
	if signed {
		address := gatewaytest.FreeAddress(t)
		r.slack.SetRequestURL("http://" + address + "/slack")
		r.transport = fmt.Sprintf("signing_secret = file(%q)\nlisten = %q", gatewaytest.File(t, r.slack.SigningSecret), address)
	}
	r.transport += fmt.Sprintf("\nbot_token = file(%q)\napi_url = %q", gatewaytest.File(t, r.slack.BotToken), r.slack.APIURL)
	r.hcl, r.life = r.config(ruleAttributes), &life{TB: t, dir: t.TempDir()}
	t.Cleanup(r.life.end)
	r.restart()
	r.awaitConnection()
	return r
}

func (r *rig) config(ruleAttributes string) string {
	return r.endpoint + fmt.Sprintf(`
agent "coder" {}
approver "slack" "oncall" {
  channel = "C0ONCALL"
  users   = ["U0LISTED", "U0GUEST"]
  groups  = ["S0ONCALL"]
  owners  = ["U0OWNER", "U0GUEST"]
  %s
}
allow "reads" {
  endpoints = [endpoint.db]
  verbs     = ["@read"]
}
hold "order-changes" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
  approvers = [approver.oncall]
  reason    = "Orders are money"
  %s
}
`, r.transport, ruleAttributes)
}

func (r *rig) awaitConnection() {
	r.t.Helper()
	gatewaytest.Eventually(r.t, "the app to answer", func() bool {
		ack, err := r.slack.Deliver(r.slack.Command(stranger, "help"))
		return err == nil && strings.Contains(ack, "Usage")
	})
}

// psql starts the real client, and returns a function that waits for its output.
func (r *rig) psql(statements ...string) (output func() string) {
	r.t.Helper()
	args := []string{"-X", r.DatabaseURL("coder", "db")}
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	command, err := scratchpg.Command(r.t.Context(), "psql", args...)
	if err != nil {
		r.t.Fatal(err)
	}
	done := make(chan string, 1)
	go func() {
		text, err := command.CombinedOutput()
		done <- fmt.Sprintf("%s%v", text, err)
	}()
	return func() string { return <-done }
}

// card waits for the channel to have a message that says all of these.
func (r *rig) card(says ...string) (found slacktest.Surface) {
	r.t.Helper()
	defer func() {
		for _, message := range r.slack.Messages() {
			if r.t.Failed() {
				r.t.Log(message.Text())
			}
		}
	}()
	gatewaytest.Eventually(r.t, fmt.Sprintf("a card that says %q", says), func() bool {
		return slices.ContainsFunc(r.slack.Messages(), func(message slacktest.Surface) bool {
			found = message
			return !slices.ContainsFunc(says, func(part string) bool { return !strings.Contains(message.Text(), part) })
		})
	})
	return found
}

func (r *rig) deliver(interaction slacktest.Interaction) (ack string) {
	r.t.Helper()
	ack, err := r.slack.Deliver(interaction)
	if err != nil {
		r.t.Fatal(err)
	}
	return ack
}

func (r *rig) click(who slacktest.Person, card slacktest.Surface, label string) {
	r.t.Helper()
	r.deliver(r.slack.Click(who, card, label))
}

func (r *rig) wants(what, got string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

// wantsRecord checks that one line of the audit log has all the parts.
func (r *rig) wantsRecord(parts ...string) {
	r.t.Helper()
	for line := range strings.Lines(r.AuditText()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return
		}
	}
	r.t.Errorf("no record has %q:\n%s", parts, r.AuditText())
}

func (r *rig) wantsTotal(want string) {
	r.t.Helper()
	if got := r.db.Value(r.t, "select sum(total) from orders"); got != want {
		r.t.Errorf("the orders total %s, want %s", got, want)
	}
}

func (r *rig) wantsPending() {
	r.t.Helper()
	if holds := r.Pending(); len(holds) != 1 {
		r.t.Fatalf("%d holds are pending, want 1", len(holds))
	}
}

func (r *rig) wantsControls(surface slacktest.Surface, want ...string) {
	r.t.Helper()
	if got := surface.Controls(); !slices.Equal(got, want) {
		r.t.Errorf("the controls are %q, want %q", got, want)
	}
}

func (r *rig) wantsMessages(want int) {
	r.t.Helper()
	if got := len(r.slack.Messages()); got != want {
		r.t.Errorf("there are %d messages, want %d", got, want)
	}
}

func (r *rig) whispers(who slacktest.Person) string {
	return strings.Join(r.slack.Whispers(who.ID), "")
}
