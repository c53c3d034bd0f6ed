package replicas_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/slacktest"
)

var fixtureName = flag.String("fixture", "", "keep the fixture that TestWritingAFixture writes, under this `name` in testdata")

// This fails once there is a table that a new fixture would leave empty.
func TestWritingAFixture(t *testing.T) {
	dir := t.TempDir()
	if *fixtureName != "" {
		dir = filepath.Join("testdata", *fixtureName)
		if err := os.Mkdir(dir, 0o750); err != nil { // one that exists must never change
			t.Fatal(err)
		}
	}
	slack := slacktest.Start(t, []string{"chat:write", "commands", "usergroups:read", "channels:history", "groups:history"})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "access-token-1", "refresh_token": "refresh-token-1", "token_type": "bearer", "expires_in": 3600}`)
	}))
	t.Cleanup(service.Close)
	f := newFleet(t, `approvers = [approver.oncall]`+"\n"+`timeout = "`+century+`"`, fixtureRules+fmt.Sprintf(`
	approver "slack" "oncall" {
		channel = "C0ONCALL"
		users = ["U0ONE"]
		app_token = file(%q)
		bot_token = file(%q)
		api_url = %q
	}`, gatewaytest.File(t, slack.AppToken), gatewaytest.File(t, slack.BotToken), slack.APIURL)+oauthEndpoint(t, service.URL))
	m := f.machine("")
	m.writeOldChains()
	known := m.useEverything(service.URL)
	m.configure("")
	serve(m)
	m.save(filepath.Join(dir, "single"), known)

	m.configure(shared)
	m.Operate("state", "move")
	serve(m)
	m.Has(m.reads(m.login())(), "SELECT 1")
	m.save(filepath.Join(dir, "replica"), known)
}

// writeOldChains has the log rotate and expire, which takes the program 64 MiB or an hour.
func (m *machine) writeOldChains() {
	m.withState(func(s access.Store) {
		dir := filepath.Join(m.Dir, "state", "audit")
		for _, retention := range []time.Duration{0, time.Nanosecond, 0} {
			log, err := audit.Open(dir, audit.Options{MaxFileBytes: 700, Sign: s.Signer.Sign, Retention: retention})
			m.Must(err)
			gatewaytest.Eventually(m, "the first chain to expire", func() bool {
				_, err := os.Stat(filepath.Join(dir, "000001-000001.jsonl"))
				return retention == 0 || errors.Is(err, fs.ErrNotExist)
			})
			for range 4 {
				m.Must(log.Event(m.Context(), audit.EventReload, "wirelatch.hcl", "one of several, to fill a file"))
			}
			m.Must(log.Close())
		}
	})
}

func (m *machine) useEverything(service string) (known facts) {
	serve(m)
	m.Operate("keys", "rotate", "--overlap", "1h")
	agent, revoked := m.login("--ttl", century), m.login("--ttl", century)
	bundle, err := os.ReadFile(agent.CAFile)
	m.Must(err)
	known.Token, known.Revoked, known.CA = agent.Token, revoked.Token, strings.SplitAfter(string(bundle), "-----END CERTIFICATE-----")[0]
	m.Operate("token", "revoke", revoked.Token, "--reason", "it leaked")
	m.Has(m.reads(revoked)(), "revoked")
	m.Has(m.gets(agent, service), "200")
	m.Has(m.ask(agent, "DELETE FROM log"), "DELETE 0")
	m.Has(m.ask(agent, "SELECT 1/0"), "22012")
	m.Has(m.ask(agent, "DROP TABLE orders -- "+strings.Repeat("too long to keep ", 300)), "42501")
	m.Must(m.connect(agent).ExecParams(m.Context(), "SELECT * FROM orders WHERE total = $1", [][]byte{[]byte("7")}, nil, nil, nil).Read().Err)
	known.Passkey = m.enrol("lead")

	var holds []string
	for _, answer := range [][]string{{"deny", "--note", "not now"}, {"approve", "--for", "1h"}} {
		result := m.raises(agent)
		holds = append(holds, m.hold(holds...))
		m.Operate(append(append([]string{"holds"}, answer...), holds[len(holds)-1])...)
		<-result
	}
	lost := later(func() string { return m.ask(agent, "UPDATE log SET n = 1") })
	known.Pending = m.hold(holds...)
	m.withState(func(s access.Store) {
		gatewaytest.Eventually(m, "its card", func() bool {
			return s.DB.QueryRow(`SELECT memo FROM showings WHERE hold = $1`, known.Pending).Scan(new(string)) == nil
		})
	})
	m.Operate("backend", "add", "laptop")
	m.Gateway.Kill()
	<-lost

	m.configure(tunnel)
	m.Operate("peer", "add", "coder", "--name", "devbox")
	m.Operate("grant", "coder", "--endpoint", "db", "--verb", "update", "--target", "public.other")
	m.Operate("pause", "paused", "--reason", "a drill")
	m.Operate("note", "coder", "a note from the past")

	known.Keys = map[string]string{}
	refreshTokens, _ := fs.Glob(os.DirFS(filepath.Join(m.Dir, "state")), credentials.RefreshTokens+"/*")
	for _, name := range append(credentials.KeyNames(), refreshTokens[0]) {
		known.Keys[name] = ""
	}
	return known
}

// save stops the gateway, which must be running.
func (m *machine) save(dir string, known facts) {
	known.Answers = map[string]any{}
	for _, command := range []string{"holds list --all", "grant list --all", "token list --all", "peer list", "backend list", "status", "audit tail -n 1000", "audit search -n 0"} {
		known.Answers[command] = m.answer(command)
	}
	m.Gateway.Stop(os.Interrupt)
	tables := `SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%'`
	if m.settings == shared {
		tables = `SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT LIKE 'goose%'`
	}
	known.Rows = map[string]int{}
	m.withState(func(s access.Store) {
		rows, err := s.DB.Query(tables)
		m.Must(err)
		defer rows.Close()
		for rows.Next() {
			var name string
			m.Must(rows.Scan(&name))
			known.Rows[name] = 0
		}
		m.Must(rows.Err())
	})
	known = m.survey(known)
	for table, rows := range known.Rows {
		if rows == 0 {
			m.Errorf("the table %s is empty; have useEverything fill it", table)
		}
	}
	text, err := json.MarshalIndent(known, "", " ")
	m.Must(err)
	m.Must(os.CopyFS(filepath.Join(dir, "state"), lasting{os.DirFS(filepath.Join(m.Dir, "state"))}))
	m.Must(os.WriteFile(filepath.Join(dir, "facts.json"), append(text, '\n'), 0o600))
	if m.settings != shared {
		return
	}
	program, err := scratchpg.Program("pg_dump")
	m.Must(err)
	dump, err := exec.Command(program, "--inserts", "--no-owner", m.fleet.state.OwnerURL()).Output()
	m.Must(err)
	forPsql := regexp.MustCompile(`(?m)^(\\(un)?restrict |--|SET transaction_timeout).*\n|^\n`) // or for one version of the server
	m.Must(os.WriteFile(filepath.Join(dir, "database.sql"), forPsql.ReplaceAll(dump, nil), 0o600))
}

// lasting leaves out what a gateway makes anew, or has no more use for.
type lasting struct{ fs.FS }

func (l lasting) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(l.FS, name)
	passing := regexp.MustCompile(`^(moved-.*|lock|control.sock|.gitignore|audit-index)$`)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return passing.MatchString(entry.Name()) }), err
}
