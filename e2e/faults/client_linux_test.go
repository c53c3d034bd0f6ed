package faults_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// stall sends a message and then some bytes, and never reads.
func (a *agent) stall(message pgproto3.FrontendMessage, more ...byte) {
	a.Helper()
	bytes, err := message.Encode(nil)
	a.Must(err)
	_, err = a.connect().Conn().Write(append(bytes, more...))
	a.Must(err)
}

// ownMemory is the gateway's resident memory, less the program's file.
func (g *gateway) ownMemory() int { return g.Gateway.Memory("RssAnon") }

func TestStalledClients(t *testing.T) {
	t.Parallel()
	g := prepare(t, pgtest.New(t, schema), `silence_timeout = "2s"`)
	g.db.Run(t, "alter database "+g.db.Name+" set idle_in_transaction_session_timeout = '4s'")
	g.Serve()
	coder := g.agent("coder")
	load := g.agent("other").load()
	before := g.ownMemory()

	// Those that take nothing of a download. HTTP/2 shares one connection upstream with the load.
	const download, readers = 256 << 20, 8
	for range readers {
		coder.http(1).stream(fmt.Sprint("/flood?bytes=", download))
		coder.http(2).stream(fmt.Sprint("/flood?bytes=", download))
	}
	slowReader := coder.http(1).stream(fmt.Sprint("/flood?bytes=", 32<<20))
	slowServer := g.later(func() string { return coder.http(1).call("POST", "/wait", strings.Repeat("x", 32<<20)) })

	// Those that keep a statement waiting, with its locks: for results, for COPY's data, and mid-message.
	coder.stall(&pgproto3.Query{String: "SELECT repeat('x', 100000) FROM orders, generate_series(1, 10000)"})
	coder.stall(&pgproto3.Query{String: "COPY orders FROM STDIN"})
	bind := append(binary.BigEndian.AppendUint32([]byte{'B'}, 8<<20), 0, 0, 0, 0, 0, 1)
	coder.stall(&pgproto3.Parse{Query: "SELECT $1::text FROM orders"}, append(binary.BigEndian.AppendUint32(bind, 8<<20-16), make([]byte, 2<<20)...)...)

	load.goesOn()
	load.stop()
	if complaints := load.complaints(); complaints != "" {
		t.Errorf("another agent was told:\n%s", complaints)
	}
	gatewaytest.Eventually(g, "the stalled sessions to be ended", func() bool { return strings.Count(g.failures(), "the session ended") == 3 })
	g.awaitSessions(0, "pid in (select pid from pg_locks where relation = 'orders'::regclass)")

	if taken, grown := g.api.flooded.Load(), g.ownMemory()-before; taken > download || grown > download/2 {
		t.Errorf("for clients that read nothing, the gateway took %d MiB and grew by %d MiB", taken>>20, grown>>20)
	}
	// These two have taken nothing for twice the silence_timeout, but are still there.
	g.Has(g.end(slowReader), fmt.Sprint("whole at ", 32<<20))
	close(g.api.release)
	g.Has(slowServer(), fmt.Sprint("took ", 32<<20))
}

func TestClientsVanish(t *testing.T) {
	t.Parallel()
	g := start(t, `silence_timeout = "2s"`)
	coder := g.agent("coder")
	g.Has(g.send(coder.connect(), "BEGIN; SELECT * FROM orders"), "SELECT 1")
	for _, every := range []string{"1h", "50ms"} {
		go io.Copy(io.Discard, coder.http(1).stream("/events?every="+every)) //nolint:errcheck // it breaks off
	}
	g.Has(g.Operate("status"), "/events")

	g.vanish(g.Postgres, g.Proxy)
	g.awaitSessions(0, "state = 'idle in transaction'")
	gatewaytest.Eventually(g, "the streams to be let go", func() bool { return len(g.portsTo(g.api.address)) == 0 })
}
