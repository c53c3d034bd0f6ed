package faults_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/processtest"
	"github.com/wirelatch/wirelatch/internal/testnet"
)

// It restarts the server that all tests share, and so runs alone.
func TestUpstreamsRestartUnderLoad(t *testing.T) {
	g := start(t, "")
	coder := g.agent("coder")
	idle, events := coder.connect(), coder.http(2).stream("/events?every=1h")
	load := coder.load()

	g.api.crash()
	g.Soon("it refused the connection", load.complaints)
	g.Has(g.end(events), "broken off")
	g.api.start()
	load.goesOn()

	// When one of its processes dies, PostgreSQL ends them all and recovers from its log.
	g.Must(syscall.Kill(int(idle.PID()), syscall.SIGKILL))
	g.Has(g.lastWord(idle), "lost its connection to the database", "08006")
	g.Soon("reinitializing", func() string { return g.output("cat", g.db.LogFile()) })
	load.goesOn()
	load.account()
	g.terminate()
	g.exitsCleanly()
}

func TestARequestThatCrashesItsHandlerIsNotSentOverAndOver(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	coder := g.agent("coder")
	client := coder.http(1)
	client.DisableKeepAlives = true // or it would try again itself
	var opening sync.WaitGroup
	for range 8 { // connections for the gateway to keep
		opening.Go(func() { client.call("GET", "/wait", "") })
	}
	gatewaytest.Eventually(g, "all requests", func() bool { return g.api.count("/wait") == 8 })
	close(g.api.release)
	opening.Wait()

	g.Has(client.call("POST", "/crash/write", ""), "502")
	g.Has(client.call("GET", "/crash/read", ""), "502")
	approved := g.later(func() string { return client.call("GET", "/crash/held", "") })
	g.approveAll(1)
	g.Has(approved(), "502")
	for _, path := range []string{"/refuses-to-upgrade", "/crash/session"} {
		if _, err := client.socket(path); err == nil {
			t.Fatal(path, "was upgraded")
		}
	}
	for path, want := range map[string]int{"/crash/write": 1, "/crash/read": 2, "/crash/held": 1, "/crash/session": 1} {
		if got := g.api.count(path); got != want {
			t.Errorf("%s was sent %d times, want %d", path, got, want)
		}
	}
}

func (c caller) socket(path string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: c.Transport}}
	conn, _, err := websocket.Dial(c.Context(), "wss://"+c.api.address+path, options) //nolint:bodyclose // it is the connection
	return conn, err
}

func (g *gateway) output(program string, args ...string) string {
	g.Helper()
	return processtest.Succeeds(g, exec.Command(program, args...))
}

// portsTo lists the near ends of the connections to the addresses.
func (g *gateway) portsTo(addresses ...string) (ports []string) {
	for _, address := range addresses {
		for line := range strings.Lines(g.output("ss", "--tcp", "--numeric", "--no-header", "state", "connected", "dst", address)) {
			if fields := strings.Fields(line); fields[0] != "TIME-WAIT" {
				ports = append(ports, strings.TrimPrefix(fields[3], "127.0.0.1:"))
			}
		}
	}
	return ports
}

// vanish loses every packet of the connections that are open to the addresses.
// New ones work, as after a failover.
func (g *gateway) vanish(addresses ...string) {
	g.Helper()
	restore, err := testnet.DropPorts(g.portsTo(addresses...))
	g.Must(err)
	g.Cleanup(func() { g.Must(restore()) })
}

// It cuts off the server that all tests share, and so runs alone.
func TestUpstreamsVanish(t *testing.T) {
	t.Cleanup(kubetest.Stop)
	cluster := kubetest.New(t)
	g := prepare(t, pgtest.New(t, schema), `silence_timeout = "2s"`)
	g.configure(fmt.Sprintf(`
credential "token" "prod" { secret = file(%q) }
endpoint "kubernetes" "prod" {
  server     = %q
  ca_file    = %q
  namespace  = %q
  credential = credential.prod
}
allow "watches" {
  endpoints = [endpoint.prod]
  verbs     = ["@read"]
}`, gatewaytest.File(t, kubetest.Token), cluster.URL, cluster.CAFile, cluster.Name))
	g.Serve()
	coder := g.agent("coder")
	watch := func() *bufio.Reader {
		kubectl := kubetest.Kubectl(t, []string{"KUBECONFIG=" + coder.login.Kubeconfig, "HTTPS_PROXY=" + coder.ProxyURL(coder.login).String(), "HOME=" + t.TempDir()},
			"get", "--raw", cluster.Path("serviceaccounts?watch=true&resourceVersion=0"))
		output, err := kubectl.StdoutPipe()
		g.Must(err)
		g.Must(kubectl.Start())
		t.Cleanup(func() { _ = kubectl.Wait() })
		events := bufio.NewReader(output)
		first, _ := events.ReadString('\n')
		g.Has(first, "ADDED")
		return events
	}
	watching, idle, events := watch(), coder.connect(), coder.http(1).stream("/events?every=1h")
	socket, err := coder.http(1).socket("/socket")
	g.Must(err)
	g.lockOrders()
	running := g.later(func() string { return coder.ask("SELECT * FROM orders") })
	g.awaitSessions(1, blocked)
	clients := []caller{coder.http(1), coder.http(2)}
	for _, client := range clients {
		g.Has(client.call("GET", "/", ""), "200")
	}

	g.vanish(g.db.Address(), g.api.address, strings.TrimPrefix(cluster.URL, "https://"))
	var writes []func() string
	for i, client := range clients { // these are never acknowledged, which keepalives do not cover
		writes = append(writes, g.later(func() string { return client.call("POST", fmt.Sprint("/write/", i), "{}") }))
	}
	for i, write := range writes {
		// On a very slow machine the connection is given up first, and the write takes a new one.
		reply, sent := write(), g.api.count(fmt.Sprint("/write/", i))
		if got := fmt.Sprint(reply[:3], " ", sent); got != "502 0" && got != "200 1" {
			t.Errorf("sent %d times, with the answer %s", sent, reply)
		}
	}
	g.Has(g.lastWord(idle), "08006")
	g.Has(running(), "08006")
	g.Has(g.end(events), "broken off")
	g.end(watching)
	g.end(websocket.NetConn(t.Context(), socket, websocket.MessageText))

	g.Has(coder.ask("SELECT * FROM marks"), "SELECT 0")
	for _, client := range clients {
		g.Has(client.call("POST", "/", ""), "200")
	}
	watch()
	g.terminate() // which does not wait for a watch
	g.exitsCleanly()
	if strings.Contains(g.Logs(), "ending the work that is left") {
		t.Error("the drain ran out")
	}
}
