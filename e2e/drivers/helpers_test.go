// Package drivers_test runs real clients twice, straight at the server and with
// an agent's environment, and expects the same output and no refusal.
package drivers_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const shopSchema = "testdata/shop/schema.sql"

// A rig is a database, and a gateway that allows some verbs on its public schema.
type rig struct {
	*gatewaytest.Gateway
	db            pgtest.Database
	direct, agent environment
}

func openShop(t *testing.T) rig { return open(t, shopSchema, `["select"]`) }

func open(t *testing.T, schema, verbs string) rig {
	t.Helper()
	db := pgtest.New(t)
	direct := environment{
		"DATABASE_URL=" + db.OwnerURL(), "PGHOST=127.0.0.1", "PGPORT=" + strconv.Itoa(db.Port),
		"PGUSER=" + pgtest.User, "PGPASSWORD=" + pgtest.Password, "PGDATABASE=" + db.Name, "PGSSLMODE=disable",
	}
	direct.run(t, psql(postgresProgram(t, "psql"), "--single-transaction", "--file", schema)...)
	g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, db, db.Address(), "")+fmt.Sprintf(`
agent "analyst" {}
allow "read" {
  endpoints = [endpoint.db]
  verbs     = %s
  targets   = ["public.*"]
}`, verbs))
	agent, err := agentenv.New(g.Config(), agentenv.Options{Agent: "analyst", TTL: time.Hour, Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return rig{g, db, direct, agent.Apply(nil)}
}

// An environment is all the variables that a client gets, but for a locale and a PATH.
type environment []string

func (e environment) command(t *testing.T, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env = append(slices.Clone(e), "LC_ALL=C.UTF-8", "PATH="+os.Getenv("PATH"))
	return cmd
}

func (e environment) run(t *testing.T, argv ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := e.command(t, argv...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Errorf("%s: %v\n%s", argv[0], err, &stderr)
	}
	return string(output)
}

// compare runs a client both ways. Its output must mention landmark.
func (r rig) compare(t *testing.T, landmark string, client func(environment) string) {
	t.Helper()
	want := client(r.direct)
	if !strings.Contains(want, landmark) {
		t.Fatalf("the direct output lacks %q:\n%s", landmark, want)
	}
	before := len(r.decisions(t))
	wantSame(t, client(r.agent), want)
	decisions := r.decisions(t)[before:]
	if len(decisions) == 0 {
		t.Error("nothing went through the gateway")
	}
	for _, decision := range decisions {
		if decision.Verdict != "allow" {
			t.Errorf("refused: %s\n%s", decision, decision.Text)
		}
	}
}

func (r rig) compareProgram(t *testing.T, landmark string, argv ...string) {
	t.Helper()
	r.compare(t, landmark, func(e environment) string { return e.run(t, argv...) })
}

func (r rig) decisions(t *testing.T) []audit.Record {
	t.Helper()
	var decisions []audit.Record
	for record, err := range audit.Read(r.Settings.AuditDir()) {
		if err != nil {
			t.Fatal(err)
		}
		if record.Kind == audit.KindDecision {
			decisions = append(decisions, record)
		}
	}
	return decisions
}

func wantSame(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"\n(the end)", "\n"), strings.Split(want+"\n(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("line %d differs\ngateway: %s\n direct: %s", i+1, gotLines[i], wantLines[i])
			return
		}
	}
}

func psql(program string, args ...string) []string {
	return append([]string{program, "--no-psqlrc", "--set", "ON_ERROR_STOP=1"}, args...)
}

// postgresProgram is of the same version as the server.
func postgresProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := scratchpg.Program(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func newestProgram(t *testing.T, name string) string {
	t.Helper()
	return testprograms.Path(t, "postgresql18", name)
}

// bothVersions is one program when the server is the newest too.
func bothVersions(t *testing.T, name string) []string {
	t.Helper()
	return slices.Compact([]string{postgresProgram(t, name), newestProgram(t, name)})
}
