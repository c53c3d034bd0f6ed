package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/join"
	"github.com/wirelatch/wirelatch/internal/netstack"
)

const (
	infoTimeout  = 15 * time.Second
	maxInfoBytes = 4 << 10
)

// A visit is a connection to the tunnel's own small web server.
type visit struct {
	net.Conn
	machine *machine
}

type machineKey struct{}

// serveInfo lets machines join, and tells them how to set themselves up.
func (t *Tunnel) serveInfo(ctx context.Context) (stop func()) {
	var turn sync.Mutex // each answer takes the store or a walk over the policy
	mux := http.NewServeMux()
	handle := func(pattern string, joining bool, answer func(*machine, []byte) ([]byte, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			m := r.Context().Value(machineKey{}).(*machine)
			body, err := io.ReadAll(io.LimitReader(r.Body, maxInfoBytes))
			if err == nil {
				err = m.mayAsk(joining)
			}
			if err == nil {
				turn.Lock()
				body, err = answer(m, body)
				turn.Unlock()
			}
			if err != nil {
				m.refuse(pattern, err)
				http.Error(w, err.Error(), http.StatusForbidden)
				return
			}
			_, _ = w.Write(body) // it fails only if the peer has gone
		})
	}
	handle("GET "+box.CAPath, false, func(*machine, []byte) ([]byte, error) { return t.gate.Authority.CertificatePEM(), nil })
	handle("GET "+box.InfoPath, false, func(m *machine, _ []byte) ([]byte, error) {
		described, err := t.describe(m.peer)
		if err != nil {
			return nil, err
		}
		return json.Marshal(described)
	})
	handle("POST "+box.JoinPath, true, func(m *machine, body []byte) ([]byte, error) { return t.join(ctx, m, body) })
	server := &http.Server{
		Handler: mux, ReadTimeout: infoTimeout, WriteTimeout: infoTimeout, MaxHeaderBytes: maxInfoBytes,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, machineKey{}, conn.(*visit).machine)
		},
		ErrorLog: slog.NewLogLogger(t.gate.Log.Handler(), slog.LevelDebug),
	}
	go func() { _ = server.Serve(t.info) }() // it fails only by being closed
	return func() { _ = errors.Join(server.Close(), t.info.Close()) }
}

func (m *machine) mayAsk(joining bool) error {
	switch {
	case m.joining && joining:
		return nil
	case m.joining:
		return errJoining
	case joining:
		return errors.New("joining takes a join code")
	}
	if refusal := m.tunnel.gate.Bars(gateway.PeerIdentity(m.peer, "")); refusal != nil {
		return errors.New(refusal.Reason)
	}
	return nil
}

func (t *Tunnel) describe(peer access.Peer) (*box.Box, error) {
	own := func(port uint16) string { return netip.AddrPortFrom(netstack.Gateway(), port).String() }
	described := &box.Box{
		Peer: peer.Name, Agent: peer.Agent, CA: string(t.gate.Authority.CertificatePEM()),
		Info: own(box.InfoPort), Postgres: own(box.PostgresPort), Proxy: own(box.ProxyPort),
	}
	if err := agentenv.Describe(t.gate.Config(), described, peer.Profiles); err != nil {
		return nil, errors.New("the agent's variables clash; `wirelatch env` on the gateway says how")
	}
	return described, nil
}

func (t *Tunnel) join(ctx context.Context, m *machine, body []byte) ([]byte, error) {
	var asked join.Request
	if err := json.Unmarshal(body, &asked); err != nil || asked == (join.Request{}) {
		return nil, errors.New("joining takes a public key")
	}
	described, err := t.describe(m.peer) // before the code is spent
	if err != nil {
		return nil, err
	}
	if _, err := t.gate.JoinPeer(ctx, m.peer.ID, asked.PublicKey.String()); err != nil {
		return nil, err
	}
	return json.Marshal(join.Answer{Address: netstack.Machine(m.peer.Number), PathMTU: t.settings.PathMTU, Box: described})
}
