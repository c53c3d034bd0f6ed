package replicas_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/processtest"
)

const (
	century = "876000h"

	// fixtureRules are in force when a fixture is written, and when it is opened.
	fixtureRules = `
agent "paused" {}
person "lead" { role = "owner" }
allow "once" {
  endpoints      = [endpoint.db]
  verbs          = ["delete"]
  budget_actions = 1
  budget_window  = "` + century + `"
}
`
)

// facts are what a fixture held when it was written. Its keys protect nothing.
type facts struct {
	Token, Revoked string
	CA             string // the newest
	Pending        string // a hold's id
	Passkey        passkey

	Rows    map[string]int    // by table
	Keys    map[string]string // SHA-256, by name
	Answers map[string]any    // to commands, as JSON
}

// Each folder of testdata has the state of a single gateway, and that of a replica.
func TestFixturesStillOpen(t *testing.T) {
	dirs, _ := filepath.Glob("testdata/*/*")
	if len(dirs) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, dir := range dirs {
		t.Run(dir, func(t *testing.T) {
			m, want := restore(t, dir)
			got := m.survey(want)
			for table, rows := range want.Rows {
				if got.Rows[table] != rows {
					t.Errorf("%s has %d rows, want %d", table, got.Rows[table], rows)
				}
			}
			serve(m)
			for command, answer := range want.Answers {
				if got := m.answer(command); !includes(got, answer) {
					t.Errorf("%s gives\n%v\nwant\n%v", command, got, answer)
				}
			}

			m.Has(m.Operate("backend", "add", "another"), "--join")
			agent := m.login()
			bundle, err := os.ReadFile(agent.CAFile)
			m.Must(err)
			m.Has(string(bundle), want.CA)
			inTheClear := func(token, query string) string { return m.ask(processtest.Login{Token: token}, query) } // whatever the clock says of certificates
			m.Has(inTheClear(want.Token, "SELECT * FROM orders"), "SELECT 1")
			m.Has(inTheClear(want.Revoked, "SELECT * FROM orders"), "revoked: it leaked")
			m.Has(inTheClear(want.Token, "DELETE FROM log"), "budget", "a note from the past")
			m.Has(m.logIn(want.Passkey), `"session"`)
			m.Operate("holds", "deny", want.Pending)
			m.Gateway.Stop(os.Interrupt)
			m.configure(m.settings + tunnel)
			m.Has(m.Operate("peer", "add", "coder"), "PublicKey")
			m.Has(m.Operate("audit", "verify"), "intact")
			for name, digest := range m.survey(want).Keys {
				if digest != want.Keys[name] {
					t.Errorf("%s has changed", name)
				}
			}
		})
	}
}

func TestANewerFormatIsRefusedByEveryCommand(t *testing.T) {
	for _, tt := range []struct{ kind, table string }{
		{"single", "goose_db_version"}, {"replica", "goose_db_version"}, {"replica", "goose_replicas_version"},
	} {
		t.Run(tt.kind+" "+tt.table, func(t *testing.T) {
			m, _ := restore(t, "testdata/first/"+tt.kind)
			m.withState(func(s access.Store) {
				_, err := s.DB.Exec(`INSERT INTO ` + tt.table + ` (version_id, is_applied) VALUES (9999, true)`) //nolint:gosec // a name from the list above
				m.Must(err)
			})
			for _, command := range []string{"serve", "env coder", "token list", "stop"} {
				m.Has(m.Refuses(strings.Fields(command)...), "format 9999", "upgrade wirelatch")
			}
		})
	}
}

func restore(t *testing.T, dir string) (*machine, facts) {
	f := newFleet(t, "", fixtureRules)
	settings := ""
	if dump, err := os.ReadFile(filepath.Join(dir, "database.sql")); err == nil {
		f.state.Run(t, string(dump))
		settings = shared
	}
	m := f.machine(settings)
	state := filepath.Join(m.Dir, "state")
	m.Must(os.CopyFS(state, os.DirFS(filepath.Join(dir, "state"))))
	m.Must(filepath.WalkDir(state, func(path string, _ os.DirEntry, _ error) error { return os.Chmod(path, 0o700) })) //nolint:gosec // folders too; git keeps no such modes
	var want facts
	text, err := os.ReadFile(filepath.Join(dir, "facts.json"))
	m.Must(err)
	m.Must(json.Unmarshal(text, &want))
	return m, want
}

func (m *machine) withState(use func(access.Store)) {
	m.Helper()
	text, err := os.ReadFile(filepath.Join(m.Dir, "wirelatch.hcl"))
	m.Must(err)
	// This process lacks the machine's variables.
	file := func(secret string) string { return fmt.Sprintf("file(%q)", gatewaytest.File(m, secret)) }
	inFiles := strings.NewReplacer(`env("STATE_URL")`, file(m.fleet.state.OwnerURL()), `env("STATE_KEY")`, file(stateKey))
	path := filepath.Join(m.Dir, "direct.hcl")
	m.Must(os.WriteFile(path, []byte(inFiles.Replace(string(text))), 0o600))
	cfg, err := config.Load(path)
	m.Must(err)
	s, err := access.Open(context.Background(), cfg.Gateway)
	m.Must(err)
	defer s.DB.Close()
	use(s)
}

// survey fills in the tables and keys that like names.
func (m *machine) survey(like facts) facts {
	m.Helper()
	got := like
	got.Rows, got.Keys = map[string]int{}, map[string]string{}
	m.withState(func(s access.Store) {
		for table := range like.Rows {
			var rows int
			m.Must(s.DB.QueryRow(`SELECT count(*) FROM ` + table).Scan(&rows))
			got.Rows[table] = rows
		}
		for name := range like.Keys {
			content, err := s.Keys.Load(name, func() ([]byte, error) { return nil, os.ErrNotExist })
			m.Must(err)
			got.Keys[name] = fmt.Sprintf("%x", sha256.Sum256(content))
		}
	})
	return got
}

func (m *machine) answer(command string) (values []any) {
	m.Helper()
	for output := json.NewDecoder(strings.NewReader(m.Operate(strings.Fields(command + " --json")...))); output.More(); {
		var value any
		m.Must(output.Decode(&value))
		values = append(values, value)
	}
	return values
}

// includes reports whether got has all of want. A later release may say more.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !includes(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		return !slices.ContainsFunc(want, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return includes(item, wanted) })
		})
	}
	return got == want
}
