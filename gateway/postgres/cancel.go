package postgres

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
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

// What replicas tell each other of.
const (
	topicCancel = "cancel"
	topicSchema = "schema"
)

func (srv *server) hearReplicas(ctx context.Context) {
	srv.gate.Access.Replica.Listen(topicSchema, func(string) { srv.doubtCatalogs() })
	srv.gate.Access.Replica.Listen(topicCancel, func(text string) {
		body, _ := hex.DecodeString(text) // what is cut short is nobody's key
		if s := srv.sessionOf(body); s != nil {
			go s.cancelQuery(ctx)
		}
	})
}

func (srv *server) sessionOf(body []byte) *session {
	if len(body) < 4 {
		return nil
	}
	srv.mu.Lock()
	defer srv.mu.Unlock()
	return srv.sessions[cancelKey{binary.BigEndian.Uint32(body), string(body[4:])}]
}

// cancel handles a CancelRequest. Like the server, it says nothing back.
func (srv *server) cancel(ctx context.Context, body []byte) {
	const longestKey = 4 + 32
	if s := srv.sessionOf(body); s != nil {
		s.cancelQuery(ctx)
	} else if len(body) <= longestKey {
		srv.gate.Access.Replica.Tell(topicCancel, hex.EncodeToString(body))
		srv.gate.Access.Replica.Sync(ctx) // a client sends its next query once this connection closes
	}
}

func (s *session) cancelQuery(ctx context.Context) {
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
