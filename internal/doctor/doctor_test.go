package doctor_test

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/doctor"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/slacktest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func write(t *testing.T, proxy, hcl string) string {
	return gatewaytest.File(t, fmt.Sprintf("gateway {\n postgres = %q\n proxy = %q\n console = %q\n}\n%s", gatewaytest.FreeAddress(t), proxy, gatewaytest.FreeAddress(t), hcl))
}

func examinePath(t *testing.T, path string) doctor.Report {
	return doctor.Run(t.Context(), doctor.Options{ConfigPath: path, Timeout: gatewaytest.Patience})
}

func examine(t *testing.T, hcl string) doctor.Report {
	return examinePath(t, write(t, gatewaytest.FreeAddress(t), hcl))
}

// expect takes lines such as "fail endpoint db: part of the message or the fix".
func expect(t *testing.T, report doctor.Report, lines ...string) {
	t.Helper()
	for _, line := range lines {
		head, part, _ := strings.Cut(line, ": ")
		if !slices.ContainsFunc(report, func(f doctor.Finding) bool {
			return strings.HasPrefix(fmt.Sprintf("%s %s %s ", f.Status, f.Check, f.Subject), head+" ") && strings.Contains(f.Message+" "+f.Fix, part)
		}) {
			t.Errorf("want %q in:\n%s", line, report)
		}
	}
}

func TestConfigAndState(t *testing.T) {
	expect(t, examinePath(t, filepath.Join(t.TempDir(), "missing.hcl")), "fail config: missing.hcl")
	expect(t, examine(t, `agnt "coder" {}`), "fail config: agent")
	expect(t, examine(t, `
agent "coder" {}
endpoint "exec" "shell" {}
test "ls runs" {
  command = "ls"
  verdict = "allow"
}`), "fail config: fails 1 of its 1 tests", "ok endpoint shell: can gate commands")

	path := write(t, gatewaytest.FreeAddress(t), "")
	state := filepath.Join(filepath.Dir(path), "state")
	expect(t, examinePath(t, path), "ok config: it loads", "ok state: will make it")
	if err := os.Mkdir(state, 0o750); err != nil {
		t.Fatal("the examination made the state folder:", err)
	}
	if err := os.Chmod(state, 0o750); err != nil { //nolint:gosec // the fault to be found
		t.Fatal(err)
	}
	expect(t, examinePath(t, path), "fail state: chmod 700")
}

func TestGateway(t *testing.T) {
	const unset = `credential "token" "api" { secret = env("DOCTOR_TEST_TOKEN") }`
	g := gatewaytest.Start(t, "")
	g.WriteConfig(unset)
	expect(t, examinePath(t, g.ConfigPath), "ok gateway: it is running", "ok state: private", "warn secret credential.api: the running gateway may have it")
	expect(t, examinePath(t, write(t, g.Settings.Proxy, unset)), "fail gateway proxy: address already in use", "fail secret credential.api: set DOCTOR_TEST_TOKEN")
}

func TestTunnel(t *testing.T) {
	taken, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	path := gatewaytest.File(t, fmt.Sprintf("gateway {\n postgres = %q\n proxy = %q\n console = %q\n wireguard { listen = %q }\n}",
		gatewaytest.FreeAddress(t), gatewaytest.FreeAddress(t), gatewaytest.FreeAddress(t), taken.LocalAddr()))
	expect(t, examinePath(t, path), "fail tunnel: ")
	taken.Close()
	expect(t, examinePath(t, path), "ok tunnel: is free")
}

func TestPostgres(t *testing.T) {
	db := pgtest.New(t, "create table orders (id int)")
	admin := pgtest.Connect(t, db.SuperuserURL())
	hcl := `agent "coder" {}`
	endpoint := func(name, user, password, address, database, attributes string) {
		hcl += fmt.Sprintf("\ncredential \"password\" %[1]q {\n user = %q\n secret = file(%q)\n}\nendpoint \"postgres\" %[1]q {\n address = %[4]q\n database = %q\n credential = credential.%[1]s\n%[6]s\n}",
			name, user, gatewaytest.File(t, password), address, database, attributes)
	}
	for name, powers := range map[string]string{"reader": "", "heir": "noinherit in role postgres", "maker": "createrole", "copier": "in role pg_read_server_files"} {
		if err := admin.Exec(t.Context(), fmt.Sprintf("create role %s_%s login password 'doctor-secret' %s", db.Name, name, powers)).Close(); err != nil {
			t.Fatal(err)
		}
		endpoint(name, db.Name+"_"+name, "doctor-secret", db.Address(), db.Name, "")
	}
	endpoint("owner", pgtest.User, pgtest.Password, db.Address(), db.Name, "write_credential = credential.maker")
	endpoint("wrong", pgtest.User, "wrong-secret", db.Address(), db.Name, "")
	endpoint("nowhere", pgtest.User, pgtest.Password, db.Address(), pgtest.Password, "") // the server repeats the name
	endpoint("down", pgtest.User, pgtest.Password, gatewaytest.FreeAddress(t), db.Name, "")
	endpoint("empty", pgtest.User, "", db.Address(), db.Name, "")
	report := examine(t, hcl)
	expect(t, report, "ok endpoint reader: it logs in", "fail endpoint heir: superuser", "warn endpoint maker: CREATEROLE", "fail endpoint copier: pg_read_server_files",
		"warn endpoint owner: can change tables", "warn endpoint owner: CREATEROLE", "fail endpoint wrong: password authentication failed",
		"fail endpoint nowhere: Set database", "fail endpoint down: that the server runs", "fail secret credential.empty: Put the secret", "skip endpoint empty: not tried")
	if text := report.String(); strings.Contains(text, "-secret") || strings.Contains(text, pgtest.Password) || strings.Count(text, "endpoint reader") != 1 {
		t.Errorf("the report has a secret, or objects to a plain reader:\n%s", text)
	}
}

func TestHTTP(t *testing.T) {
	hcl := ""
	endpoint := func(name, token string, trusted bool) {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Api-Key") != "right-token" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}))
		t.Cleanup(server.Close)
		authority := ""
		if trusted {
			authority = fmt.Sprintf("ca_file = %q", gatewaytest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
		}
		hcl += fmt.Sprintf("credential \"token\" %[1]q { secret = file(%q) }\nendpoint \"http\" %[1]q {\n hosts = [%[3]q]\n credential = credential.%[1]s\n%[4]s\n}\n",
			name, gatewaytest.File(t, token), server.Listener.Addr(), authority)
	}
	endpoint("right", "right-token", true)
	endpoint("wrong", "wrong-token", true)
	endpoint("stranger", "right-token", false)
	hcl += fmt.Sprintf(`endpoint "http" "many" { hosts = ["*.example.com"] }
endpoint "tool" "cat" { command = ["cat"] }
endpoint "tool" "absent" { command = ["no-such-program"] }
endpoint "files" "here" { root = %q }
endpoint "files" "gone" { root = %q }`, t.TempDir(), filepath.Join(t.TempDir(), "gone"))
	expect(t, examine(t, hcl), "ok endpoint right: with 200", "fail endpoint wrong: refuses the credential", "fail endpoint stranger: ca_file",
		"skip endpoint many: no one host", "ok endpoint here: can be read", "fail endpoint gone: Set root",
		"ok endpoint cat: /cat", "fail endpoint absent: Install it")
}

func TestASilentUpstreamRunsOutOfTime(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	path := write(t, gatewaytest.FreeAddress(t), fmt.Sprintf(`endpoint "http" "api" { hosts = ["http://%s"] }`, silent.Addr()))
	expect(t, doctor.Run(t.Context(), doctor.Options{ConfigPath: path, Timeout: 50 * time.Millisecond}), "fail endpoint api: firewall")
}

func TestSlack(t *testing.T) {
	hcl := ""
	approver := func(name string, scopes []string, wrongApp bool) *slacktest.Server {
		slack := slacktest.Start(t, scopes)
		app := slack.AppToken
		if wrongApp {
			app = "xapp-wrong"
		}
		hcl += fmt.Sprintf("approver \"slack\" %q {\n channel = \"C0ONCALL\"\n users = [\"U0LISTED\"]\n api_url = %q\n bot_token = file(%q)\n app_token = file(%q)\n}\n",
			name, slack.APIURL, gatewaytest.File(t, slack.BotToken), gatewaytest.File(t, app))
		return slack
	}
	slack := approver("right", []string{"channels:history"}, false)
	approver("narrow", nil, false)
	approver("wrong", []string{"channels:history"}, true)
	expect(t, examine(t, hcl), "ok approver right: is in channel C0ONCALL", "fail approver narrow: slack-manifest.yaml", "fail approver wrong: Socket Mode")
	if len(slack.Messages()) > 0 || slack.Sockets() > 0 {
		t.Error("the check posted a message or opened a socket")
	}
}
