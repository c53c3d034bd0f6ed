package limits_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// crowdedCap is how many MiB the gateway may take with one agent at all these limits at once.
const crowdedCap = 768

func TestAnAgentAtItsLimitsStarvesNobody(t *testing.T) {
	for name, descriptors := range map[string]int{"as usual": fit.Descriptors(), "with few descriptors": 1024} {
		t.Run(name, func(t *testing.T) {
			r := start(t, descriptors, "")
			scaled := func(limit int) int { return limit * descriptors / fit.AmpleDescriptors }
			hog := r.hog
			hog.fillStatementMemory(hog.takeSessions())
			hog.openHolds()
			hog.fillBodyMemory()
			hog.takeConnections(scaled(4096), scaled(2048))
			for range scaled(2048) * 5 / 4 { // which show no token
				r.dial(r.Proxy)
				r.dial(r.Postgres)
			}

			r.neighbour.works()
			r.neighbour.getsAnApproval()
			r.Has(r.neighbour.query("select 1 -- "+repeat("x", 2*mib)), "done")
			r.Has(pgtest.Value(t, pgtest.Connect(t, r.db.OwnerURL()), "select 'the owner gets in'"), "gets in")
			r.wantPeakBelow(crowdedCap)
			if log := r.Logs(); strings.Contains(log, "too many open files") || strings.Contains(log, "raise the hard limit") != (descriptors < fit.AmpleDescriptors) {
				t.Error("the log is wrong about descriptors")
			}
		})
	}
}

// takeSessions connects until it is the gateway that refuses, and not the server.
func (a *agent) takeSessions() (conns []*pgconn.PgConn) {
	for {
		conn, err := a.connect()
		if err != nil {
			a.Has(err.Error(), "FATAL: wirelatch")
			a.Has(err.Error(), "53300")
			return conns
		}
		conns = append(conns, conn)
	}
}

// fillStatementMemory announces statements that never arrive.
func (a *agent) fillStatementMemory(conns []*pgconn.PgConn) {
	for _, conn := range conns[1:17] {
		// The empty query is sent on only once the gateway waits for the large one.
		_, err := conn.Conn().Write(binary.BigEndian.AppendUint32([]byte("Q\x00\x00\x00\x05\x00Q"), 16*mib+2*kib))
		a.Must(err)
		_, err = conn.ReceiveMessage(a.Context())
		a.Must(err)
	}
	a.Has(outcome(conns[0].Exec(a.Context(), "select 1 -- "+repeat("x", 2*mib)).Close()), "at most 1024 MiB")
}

func (a *agent) asks(path string) string {
	return a.send("PUT", a.api+path, "{}", "Prefer", "respond-async")
}

func (a *agent) openHolds() {
	for i := range approvals.MaxOpen {
		a.Has(a.asks(fmt.Sprint("/orders/", i)), "202")
	}
	a.Has(a.asks("/orders/more"), "16 of this agent's actions are already waiting")
}

func (a *agent) getsAnApproval() {
	a.Has(a.asks("/orders/1"), "202")
	holds := a.Pending()
	a.Operate("holds", "approve", holds[slices.IndexFunc(holds, func(h approvals.Hold) bool { return h.Agent == a.login.Agent })].ID)
	a.Has(a.asks("/orders/1"), "200 OK")
}

// bodies is one more than fit, of the largest.
const bodies = 9

// fillBodyMemory sends just over half of each, and waits for a refusal.
func (a *agent) fillBodyMemory() {
	replies := make(chan string, bodies)
	for range bodies {
		l := a.dial(a.Proxy)
		a.begin(l, "POST", a.api+"/orders", 32*mib)
		go func() { _, _ = io.CopyN(l, spaces{}, 16*mib+1) }() // a refusal ends it
		go func() { replies <- describe(l.reply()) }()
	}
	a.Has(<-replies, "256 MiB kept for reading bodies")
}

// takeConnections opens streams, and then connections that idle, until each is refused.
func (a *agent) takeConnections(connections, requests int) {
	open := 0
	for _, limit := range []struct {
		most int
		unit string
	}{{requests, "requests"}, {connections, "connections"}} {
		for refused := false; !refused; open++ {
			if open > limit.most+bodies {
				a.Fatalf("%d %s are open", open, limit.unit)
			}
			l := a.dial(a.Proxy)
			a.begin(l, "GET", a.api+"/events", 0)
			response, err := l.reply()
			a.Must(err)
			refused = response.StatusCode != http.StatusOK && strings.Contains(describe(response, nil), fmt.Sprintf("%d %s open", limit.most, limit.unit))
		}
		if open < limit.most-bodies {
			a.Errorf("only %d %s were let in", open, limit.unit)
		}
	}
}

func TestAnAgentPastItsAuditRateWaitsAlone(t *testing.T) {
	r := start(t, fit.Descriptors(), "audit_rate = 65536")
	large, err := r.hog.connect()
	r.Must(err)
	small, err := r.hog.connect()
	r.Must(err)
	ended := make(chan error, 1)
	go func() { ended <- large.Exec(t.Context(), "select 1 -- "+repeat("x", 15*mib)).Close() }() // four minutes' worth
	gatewaytest.Eventually(t, "its other actions to wait", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		return pgconn.Timeout(small.Exec(ctx, "select 1").Close())
	})
	r.neighbour.works()
	r.neighbour.getsAnApproval()
	select {
	case err := <-ended:
		t.Errorf("the large statement did not wait (%v)", err)
	default:
	}
}
