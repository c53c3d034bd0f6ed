package tunnel_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/testnet"
)

const (
	psql       = `psql -XAt -h db.test -p "$DB_PORT" -U anyone -d "$DB_NAME" `
	readOrders = psql + `-c 'select item from orders'`
	boxDir     = ".config/wirelatch/box/"
)

// One gateway serves two machines: one set up by hand from the printed
// configuration, and one that has joined, over IPv6 and a narrow path.
func TestTunnel(t *testing.T) {
	w := newWorld(t)
	w.configure(t)
	w.start(t)
	stock, joined := w.newMachine(t, 1500), w.newMachine(t, 1280)

	must(t, os.WriteFile(filepath.Join(stock.Dir, "wirelatch.conf"), []byte(w.operate(t, "peer", "add", "coder", "--name", "stock")), 0o600))
	stock.says(t, `wg-quick up ./wirelatch.conf; curl -sSf -o ca.pem http://198.18.0.1/ca.pem`, "wireguard-go wirelatch")
	stock.preamble += "export CURL_CA_BUNDLE=ca.pem\n"

	code := strings.TrimSpace(w.operate(t, "peer", "add", "other", "--name", "joined", "--join"))
	joined.fails(t, "wirelatch join", "give the code")
	joined.says(t, "echo "+code+" | wirelatch join -", "peer joined, as agent other")
	joined.fails(t, "wirelatch join "+code, "has been used")
	joined.fails(t, "wirelatch join", "the tunnel is down")
	joined.says(t, fmt.Sprintf(`sed -i 's/%s/[%s]/' %s; wg-quick up %[3]s`, testnet.Host4, testnet.Host6, boxDir+"wirelatch.conf"), "")
	joined.preamble += ". " + boxDir + "env.sh\n"

	for _, step := range []struct {
		name string
		test func(*testing.T, *world, *machine, *machine)
	}{
		{"Postgres", testPostgres}, {"HTTP", testHTTP}, {"Kubernetes", testKubernetes}, {"joined", testJoined}, {"run", testRun},
		{"refusals", testRefusals}, {"narrow path", testNarrowPath}, {"pause and stop", testOrders},
		{"restart", testRestart}, {"removal", testRemoval},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(t, w, stock, joined) })
	}
}

func testPostgres(t *testing.T, w *world, stock, joined *machine) {
	stock.says(t, `export PGSSLROOTCERT=ca.pem
		PGSSLMODE=disable `+readOrders+`
		PGSSLMODE=verify-full PGPASSWORD=whatever `+readOrders+`
		PGSSLMODE=verify-full PGHOSTADDR=$(getent ahostsv6 db.test | awk 'NR==1 {print $1}') `+readOrders+`
		PGSSLMODE=verify-full psql -XAt -h 198.18.0.1 -p 6432 -d shop -c 'select item from orders'`, `^(teapot\n){4}$`)
	w.awaitRecord(t, `"agent":"coder"`, `"client":"[fd77:`, "select item")
	stock.fails(t, psql+`-c 'delete from orders'`, "wirelatch denied")
	stock.fails(t, psql+`-d postgres -c 'select 1'`, `has database "postgres" at db.test`)
	// The key says who it is, whatever name it gives.
	joined.says(t, psql+`-U coder -c "select 'from the joined one'"`, "joined")
	w.awaitRecord(t, `"agent":"other"`, "from the joined one")
}

func testHTTP(t *testing.T, _ *world, stock, joined *machine) {
	for _, options := range []string{"-4 --http1.1", "-6 --http2"} {
		joined.says(t, `curl -sSf `+options+` -H "Authorization: Bearer $API_TOKEN" https://api.test/`, "^host api.test, logged in true$")
	}
	stock.says(t, `curl -sSf http://plain.test/ https://a.wild.test/ https://203.0.113.1/ 'https://[2001:db8::1]/'`,
		`^host plain.test, .*host a.wild.test, .*host 203.0.113.1, .*host \[2001:db8::1\], `)
	stock.says(t, `curl -sSf --cacert upstream.pem https://pinned.test/`, "^host pinned.test")
	stock.fails(t, `curl -sSf --cacert upstream.pem https://closed.test/`, "access denied")
	stock.says(t, `curl -sS -X DELETE https://api.test/orders`, "wirelatch denied")
	stock.says(t, `curl -sS -H 'Host: a.wild.test' https://api.test/`, "they must agree")
	stock.says(t, `curl -sSf -x http://198.18.0.1:6480 https://api.test/`, "^host api.test")
}

func testKubernetes(t *testing.T, w *world, _, joined *machine) {
	joined.says(t, `kubectl get pods`, `web\s`)
	byRealName := "kubectl --server " + w.clusterURL()
	joined.says(t, byRealName+` get pods`, `web\s`)
	joined.fails(t, byRealName+` delete pod web`, "wirelatch denied")
}

func testJoined(t *testing.T, w *world, stock, joined *machine) {
	joined.says(t, `env | grep -ci _proxy= || true; psql -XAt -c 'select item from orders'`, "^0\nteapot\n$")
	joined.says(t, `curl -sSf "$WIRELATCH_URL`+agentapi.OutlinePath+`"`, `"other"`)
	stock.says(t, `wirelatch join --dir agent; . agent/env.sh; echo "$API_TOKEN"`, `(?s)peer stock, as agent coder.*placeholder`)

	conf, err := os.ReadFile(filepath.Join(joined.Dir, boxDir, "wirelatch.conf"))
	must(t, err)
	private := regexp.MustCompile(`PrivateKey = (\S+)`).FindSubmatch(conf)[1]
	peer := w.peers(t)["joined"]
	joined.says(t, fmt.Sprintf("echo %s | wg pubkey; stat -c %%a %swirelatch.conf", private, boxDir), "^"+regexp.QuoteMeta(peer.PublicKey)+"\n600\n$")
	if peer.Seen.IsZero() || !strings.HasPrefix(peer.SeenFrom, "[2001:db8:") || peer.State != "active" {
		t.Errorf("the peer is listed as %+v", peer)
	}
}

func (w *world) peers(t *testing.T) map[string]cli.Peer {
	var listed []cli.Peer
	must(t, json.Unmarshal([]byte(w.operate(t, "peer", "list", "--json")), &listed))
	peers := map[string]cli.Peer{}
	for _, peer := range listed {
		peers[peer.Name] = peer
	}
	return peers
}

func testRefusals(t *testing.T, w *world, stock, _ *machine) {
	const udp = `exec 3<>/dev/udp/%s/443; echo hello >&3; head -c1 <&3`
	neighbour := w.peers(t)["joined"].Addresses
	attempts := []struct{ script, says, record string }{
		{`curl -sS https://secret.undeclared.test/`, "Could not resolve", "dns secret.undeclared.test"},
		{`curl -sS https://wild.test/`, "Could not resolve", "dns wild.test"},
		{`: </dev/tcp/api.test/22`, "refused", "tcp api.test:22"},
		{`: </dev/tcp/203.0.113.1/80`, "refused", "tcp 203.0.113.1:80"}, // a server does listen there
		{`: </dev/tcp/2001:db8::1/80`, "refused", "tcp [2001:db8::1]:80"},
		{`: </dev/tcp/198.18.0.1/6488`, "refused", "tcp 198.18.0.1:6488"}, // the console's port
		{fmt.Sprintf(udp, "api.test"), "refused", "udp api.test:443"},
		{fmt.Sprintf(udp, "203.0.113.1"), "refused", "udp 203.0.113.1:443"},
		{fmt.Sprintf(`: </dev/tcp/%s/80`, neighbour[0]), "refused", "peers cannot reach each other"},
		{fmt.Sprintf(`: </dev/tcp/%s/80`, neighbour[1]), "refused", fmt.Sprintf("tcp [%s]:80", neighbour[1])},
	}
	for _, attempt := range attempts {
		stock.fails(t, attempt.script, attempt.says)
	}
	for _, attempt := range attempts {
		w.awaitRecord(t, `"agent":"coder"`, `"deny"`, attempt.record)
	}
	const ports = 500
	before := strings.Count(w.audit(t), "\n")
	stock.says(t, fmt.Sprintf(`for port in {1..%d}; do echo >/dev/udp/198.18.0.1/$((1000+port)); done`, ports), "")
	w.awaitRecord(t, "other destinations")
	if added := strings.Count(w.audit(t), "\n") - before; added >= ports/2 {
		t.Errorf("%d refused packets made %d records", ports, added)
	}
}

func (w *world) transfer(t *testing.T, m *machine) {
	t.Helper()
	digest := fmt.Sprintf("%x", sha256.Sum256(w.large))
	m.says(t, `curl -sSf -4 --http1.1 -o large https://api.test/large; sha256sum large; curl -sSf -6 --data-binary @large https://api.test/digest`, "^"+digest+"  large\n"+digest+"$")
}

func testNarrowPath(t *testing.T, w *world, _, joined *machine) {
	w.transfer(t, joined)
	// Many paths drop fragments, so by default none may be needed.
	if joined.says(t, `cat /proc/net/snmp6`, noFragments); hasFragmented(t) {
		t.Error("the gateway has sent fragments")
	}
}

const noFragments = `Ip6FragCreates\s+0\n`

func hasFragmented(t *testing.T) bool {
	counters, err := os.ReadFile("/proc/net/snmp6")
	must(t, err)
	return !regexp.MustCompile(noFragments).Match(counters)
}

func testOrders(t *testing.T, w *world, stock, joined *machine) {
	w.operate(t, "pause", "coder")
	waiting := stock.begin(t, `curl -sS http://plain.test/paused`)
	joined.says(t, `curl -sSf http://plain.test/`, "host plain.test")
	if strings.Contains(w.audit(t), "/paused") || len(waiting) > 0 {
		t.Error("a paused agent's request did not wait")
	}
	w.operate(t, "resume")
	if output := <-waiting; !strings.Contains(output, "host plain.test") {
		t.Errorf("after the pause: %s", output)
	}

	running := w.longQuery(t, stock)
	w.operate(t, "stop", "coder")
	if output := <-running; !strings.Contains(output, "stopped") {
		t.Errorf("a query of a stopped agent ended with: %s", output)
	}
	stock.says(t, `curl -sS https://api.test/ http://198.18.0.1/box`, "(?s)has stopped this agent.*has stopped this agent")
	w.operate(t, "resume")
}

// longQuery returns once the database is running one.
func (w *world) longQuery(t *testing.T, m *machine) <-chan string {
	active := func(count string) func() bool {
		conn := pgtest.Connect(t, w.db.OwnerURL())
		return func() bool {
			return pgtest.Value(t, conn, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'") == count
		}
	}
	gatewaytest.Eventually(t, "earlier queries to end", active("0"))
	result := m.begin(t, psql+`-c 'select pg_sleep(600)'`)
	gatewaytest.Eventually(t, "the query to start", active("1"))
	return result
}

// The gateway comes back expecting a wider path than the joined machine has, so
// the kernel refuses its segmentation offload.
func testRestart(t *testing.T, w *world, stock, joined *machine) {
	address, err := stock.try(t, `getent ahostsv4 db.test | awk 'NR==1 {printf $1}'`)
	must(t, err)
	w.stop(t)
	w.configure(t, "# PATH_MTU", "path_mtu = 1500")
	w.start(t)
	stock.says(t, "PGHOSTADDR="+address+" "+readOrders, "teapot")
	if w.transfer(t, joined); !hasFragmented(t) {
		t.Error("the packets were not too large for the path, so nothing was tested")
	}
}

func testRemoval(t *testing.T, w *world, stock, joined *machine) {
	running := w.longQuery(t, stock)
	// This one has asked for nothing, so only the tunnel knows of it.
	silent := stock.begin(t, `exec 3<>/dev/tcp/api.test/443; touch connected; cat <&3`)
	gatewaytest.Eventually(t, "a connection", func() bool {
		_, err := os.Stat(filepath.Join(stock.Dir, "connected"))
		return err == nil
	})
	w.operate(t, "peer", "remove", "stock")
	if output := <-running; !regexp.MustCompile("removed as a peer|connection").MatchString(output) {
		t.Errorf("a query of a removed peer ended with: %s", output)
	}
	if output := <-silent; !strings.Contains(output, "reset") {
		t.Errorf("a connection of a removed peer ended with: %s", output)
	}
	stock.fails(t, `curl -sS --max-time 0.3 http://198.18.0.1/ca.pem`, "[Tt]ime")
	w.awaitRecord(t, "peer-removed", "stock")

	joined.says(t, `curl -sSf http://plain.test/`, "host plain.test")
	w.configure(t, `agent "other" {}`, "", "http://plain.test", "http://new.test")
	w.awaitLog(t, "configuration reloaded")
	joined.fails(t, readOrders, `agent "other" is not in the gateway's configuration`)
	joined.fails(t, `getent ahostsv4 new.test; getent ahostsv4 plain.test`, `^198\.19\.`)
}
