package run_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

const servicesPolicy = `
credential "token" "api" {
  secret   = file("token")
  variable = "API_TOKEN"
}
endpoint "http" "api" {
  hosts      = [%q]
  ca_file    = "api.pem"
  credential = credential.api
}
allow "read" {
  endpoints = [endpoint.db, endpoint.api]
  verbs     = ["@read"]
}
`

func TestClientsReachOnlyTheGateway(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	db := pgtest.New(t, "create table orders as select 42 as n")
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "logged in: %t\n%s", r.Header.Get("Authorization") == "Bearer hunter2hunter2", strings.Repeat("x", 1<<20))
	}))
	defer api.Close()
	// Only root can give the gateway a hosts file, and the test a TUN device, of its own.
	root, host := os.Geteuid() == 0, api.Listener.Addr().String()
	if root {
		host = strings.Replace(host, "127.0.0.1", "example.com", 1)
		m.write(m.base+"/hosts", "127.0.0.1 localhost example.com\n")
	}
	m.write("../ops/token", "hunter2hunter2")
	m.write("../ops/password", pgtest.Password)
	m.write("../ops/api.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	m.settings = "advertise = \"localhost\"\n"
	m.configure(fmt.Sprintf(`credential "password" "db" {
  user   = %q
  secret = file("password")
}
endpoint "postgres" "db" {
  address    = %q
  database   = %q
  credential = credential.db
}`+servicesPolicy, pgtest.User, db.Address(), db.Name, host))
	m.serve()

	fetch := `curl -sS -H "Authorization: Bearer $API_TOKEN" -o /tmp/out -w 'got %{size_download}\n' https://` + host + ` && head -1 /tmp/out`
	m.expect(m.confined(`psql -Atc 'select n from orders' && `+fetch+` && ! psql -c 'delete from orders'`), 0, "42\n", "got 1048592", "logged in: true", "wirelatch denied delete")
	m.expect(m.confined(fmt.Sprintf(`psql %q -c 'select 1'`, db.OwnerURL())), 2, "refused")
	if root {
		m.expect(m.confined("unset HTTPS_PROXY https_proxy; "+fetch), 6, "Could not resolve")
	}

	t.Run("with TUN", func(t *testing.T) {
		if !root {
			t.Skip("only root can make a TUN device node")
		}
		m := *m
		m.t, m.kernel = t, []string{"tun"}
		script := "unset HTTPS_PROXY https_proxy; " + fetch + `
			curl -s https://undeclared.invalid; echo "name $?"; curl -s https://example.com:1; echo "port $?"`
		m.expect(m.confined(script), 0, "got 1048592", "logged in: true", "name 6", "port 7")
		m.expect(m.command(m.program, "audit", "tail", "--json"), 0, "look up undeclared.invalid", "connect to example.com:1")
	})
}

func TestJoinedMachine(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.withoutConfiguration()
	// Stands in for the far end of the tunnel, where the peer's key is the identity.
	describe := func(address string) box.Box {
		return box.Box{Agent: "coder", Info: address, Proxy: address, Postgres: m.listeners.Postgres}
	}
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == box.InfoPath {
			_ = json.NewEncoder(w).Encode(describe(r.Host))
			return
		}
		if r.URL.Path == agentapi.ExecPath {
			w.WriteHeader(http.StatusConflict)
		}
		if r.URL.Host == "" && strings.HasSuffix(r.URL.Path, "/watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		fmt.Fprintf(w, `{"asked": %q}`, r.URL)
	}))
	defer far.Close()
	joined, err := json.Marshal(describe(far.Listener.Addr().String()))
	check(t, err)
	m.write(m.home+"/.config/wirelatch/box/"+box.File, string(joined))
	m.write(m.home+"/.config/wirelatch/box/"+box.TunnelFile, "hunter2")
	m.expect(m.confined(`curl -s http://api.invalid/x && ! grep -rs hunter2 ~/.config`), 0, `"asked": "http://api.invalid/x"`)
	m.expect(m.command(m.program, "run", "other", "--", "true"), 1, `joined a gateway as agent "coder"`)
	far.Close()
	m.expect(m.confined("true"), 1, "wg-quick up")
}

func TestOrdinaryWork(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.installProbe()
	m.write("../../.claude/CLAUDE.md", "instructions")
	m.write("../../.claude/.credentials.json", "hunter2")
	m.write("../library/file", "")
	m.write("sub/file", "")
	m.env = append(m.env, "MAX_THINKING_TOKENS=9", "MY_TOKEN=kept")
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 && version >= 9 {
		m.env = append(m.env, "OWN_SOCKET=unix /tmp/own.sock")
	}
	m.outside(`git init -q; git add .; git commit -qm first; git worktree add -q ../tree; echo secret > untracked`)
	m.expect(m.confined(`set -e
		echo "$MAX_THINKING_TOKENS $MY_TOKEN"; cat ~/.claude/CLAUDE.md; test ! -e ~/.claude/.credentials.json
		probe talk-to-self tcp 127.0.0.1:0 tcp [::1]:0 $OWN_SOCKET
		mkdir -p ~/.cache/tool ~/.config/tool a b; echo settings > ~/.claude.new; mv ~/.claude.new ~/.claude.json; touch ~/.claude/x /tmp/x /dev/shm/x ../library/new
		touch a/file; ln a/file b/file; git add -A; git commit -qm second; git show --stat`,
		"--write", "../library", "--keep-env", "MY_TOKEN", "--hide", "untracked"), 0, "9 kept", "instructions", " 2 files changed")
	m.outside(`test -e ../library/new; test ! -e ~/.claude.json; test ! -e ~/.claude/x; test ! -e ~/.cache; rm untracked; test -z "$(git status --porcelain)"`)
	for _, dir := range []string{"sub", "../tree"} {
		cmd := m.confined(`cat ~/.claude.json && git commit -q --allow-empty -m next && ! touch "$(git rev-parse --git-path hooks)/x"`)
		cmd.Dir = m.path(dir)
		m.expect(cmd, 0, "settings")
	}
}

func TestStopKillsEveryProcess(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("lock", "")
	gateway := m.serve()
	// The lock is free only when the detached process is gone too.
	_, wait := m.background(`trap '' TERM HUP INT; setsid flock lock sh -c 'touch ready; sleep 100' & sleep 100`)
	gateway.Stop(os.Interrupt)
	m.serve()
	m.expect(m.command(m.program, "stop", "coder", "--reason", "enough"), 0)
	wait(137, "an operator has stopped this agent: enough")
	m.outside("flock -n lock true")
	m.expect(m.confined("touch started"), 1, "not started: an operator has stopped")
	m.outside("test ! -e started")
}

func TestNothingOutlivesRun(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	cmd, wait := m.background(`setsid flock lock sh -c 'touch ready; sleep 100' & wait`)
	check(t, cmd.Process.Kill())
	wait(-1)
	m.outside(fmt.Sprintf("flock -w %.0f lock true", gatewaytest.Patience.Seconds()))

	cmd, wait = m.background(`trap 'exit 7' TERM; sleep 100 & touch ready; wait`)
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	wait(7)
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.expect(m.command(m.program, "run", "coder", "true"), 2, "then -- and the command")
	m.expect(m.command(m.program, "run", "coder", "--", "no-such-program"), 127, "command not found")
	m.expect(m.confined("true", "--write", "../ops/state"), 1, "must stay out of reach")
	m.expect(m.confined("true", "--hide", "missing"), 1, "the command could make it")
	atHome := m.confined("true")
	atHome.Dir = m.home
	m.expect(atHome, 1, "would make all of your home writable")
	// No namespace can be made inside, which is how a kernel without them looks.
	m.expect(m.confined(m.program+" run coder -- echo ran"), 1, "cannot confine", "user namespaces are off", "--unconfined")
	m.expect(m.confined(`cat ../ops/wirelatch.hcl; echo $WIRELATCH_URL; exit 3`, "--unconfined"), 3, `agent "coder"`, "http://"+m.listeners.Proxy)
}
