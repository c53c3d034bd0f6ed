package postgres

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway"
)

const cancelTimeout = 5 * time.Second

// A cancelKey has the server's process id, which clients compare with those of
// notifications, and a secret of the gateway's own.
type cancelKey struct {
	pid    uint32
	secret string
}

// register lets the session be cancelled until forget is called.
func (srv *server) register(s *session) (forget func()) {
	secret := make([]byte, 4)
	if s.version >= pgproto3.ProtocolVersion32 {
		secret = make([]byte, 32)
	}
	_, _ = rand.Read(secret) // never fails
	s.key = cancelKey{s.backend.PID, string(secret)}
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.sessions[s.key] = s
	return func() {
		srv.mu.Lock()
		defer srv.mu.Unlock()
		delete(srv.sessions, s.key)
	}
}

// cancel handles a CancelRequest. Like the server, it says nothing back.
func (srv *server) cancel(ctx context.Context, body []byte) {
	if len(body) < 4 {
		return
	}
	srv.mu.Lock()
	s := srv.sessions[cancelKey{binary.BigEndian.Uint32(body), string(body[4:])}]
	srv.mu.Unlock()
	if s == nil {
		return
	}
	if withdraw := s.withdraw.Load(); withdraw != nil {
		(*withdraw)(gateway.ErrWithdrawn)
	}
	if s.ledger.busy() {
		s.cancelUpstream(ctx)
	}
}

func (s *session) cancelUpstream(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	if err := s.sendCancel(ctx); err != nil {
		s.gate.Log.Warn("cannot cancel a query", "endpoint", s.upstream.endpoint.Name, "error", err)
	}
}

func (s *session) sendCancel(ctx context.Context) error {
	raw, err := s.upstream.permit.Dial(ctx, s.upstream.host())
	if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn, reply := raw, make([]byte, 1)
	if s.backend.TLSConfig != nil {
		if _, err := raw.Write(encode(nil, &pgproto3.SSLRequest{})); err != nil {
			return err
		}
		if _, err := io.ReadFull(raw, reply); err != nil || reply[0] != 'S' {
			return errors.Join(errors.New("the server declined TLS"), err)
		}
		conn = tls.Client(raw, s.backend.TLSConfig)
	}
	if _, err := conn.Write(encode(nil, &pgproto3.CancelRequest{ProcessID: s.backend.PID, SecretKey: s.backend.SecretKey})); err != nil {
		return err
	}
	_, _ = conn.Read(reply) // the server hangs up once it has acted
	return nil
}
