package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/replay"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

// farewellTimeout is how long a client gets to take its last message.
const farewellTimeout = 2 * time.Second

// A session joins one client to one server connection. One goroutine judges
// the client's messages and another relays the replies; they share the ledger.
type session struct {
	*server
	version  uint32
	key      cancelKey
	connect  gateway.Request // the login itself
	upstream upstream
	database *database
	backend  *pgconn.HijackedConn
	charset  charset
	share    *share
	seat     seat

	client    *replay.Conn
	clientRaw net.Conn
	clientMu  sync.Mutex // held from the first byte of a message to its last

	ledger   ledger
	ctx      context.Context
	end      context.CancelCauseFunc // a cause other than errQuiet is told to the client
	withdraw atomic.Pointer[context.CancelCauseFunc]
	stall    stallWatch
	serving  sync.Mutex // free only while the session waits for a new batch

	// The rest belongs to the goroutine that reads the client.
	requests pipe
	carrying bool            // the data of a COPY
	request  gateway.Request // reused for each action
	pending  pending
	inHand   tab // for the pending message
	batch    batch
	names    names
	scope    scope
	limits   limits
	pinned   sql.Settings
	types    *pgtype.Map

	lookUpPrepared func(string) *sql.Prepared // preparedByName, bound once
	lookUpParam    func(int) string           // and boundText
}

// errQuiet ends a session that has nothing more to tell its client.
var errQuiet = errors.New("the session is over")

func newSession(g *greeting, identity *gateway.Identity) *session {
	s := &session{server: g.server, version: g.version, client: &replay.Conn{Conn: g.conn}, clientRaw: g.raw, share: g.shareOf(identity.Agent)}
	s.connect = gateway.Request{Identity: identity, Protocol: protocolName}
	s.request = gateway.Request{Identity: identity, Protocol: protocolName, Waiter: s, Recent: new(gateway.Recent)}
	s.requests = pipe{source: clientReader{s}, write: s.writeUpstream}
	s.lookUpPrepared, s.lookUpParam = s.preparedByName, s.boundText
	s.inHand.share, s.names.tab.share = s.share, s.share
	s.ledger.init(s.share)
	return s
}

func (s *session) run(ctx context.Context) {
	s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { s.end(errShuttingDown) })()
	s.serving.Lock()
	defer s.release()
	defer s.register(s)()
	defer s.upstream.permit.Watch(&s.connect, s.stillValid, func(err error) { s.end(errors.New(err.Error())) })()

	var (
		running   sync.WaitGroup
		abandoned bool
	)
	running.Add(1)
	context.AfterFunc(s.ctx, func() {
		defer running.Done()
		abandoned = s.ledger.busy()
		s.ledger.close()
		s.hangUp()
	})
	work := func(direction func()) {
		defer s.end(errQuiet)
		defer s.survivePanic()
		direction()
	}
	running.Go(func() { work(s.relayReplies) })
	work(s.serveClient)
	running.Wait()
	if abandoned {
		s.cancelUpstream(context.WithoutCancel(ctx))
	}
	s.ledger.abandon(s.server)
	s.upstream.permit.Finish(gateway.Outcome{Status: gateway.StatusDisconnected})
}

// release gives the agent back what a finished session had of its share.
func (s *session) release() {
	for _, t := range []*tab{&s.inHand, &s.names.tab, &s.ledger.tab} {
		t.set(0)
	}
	s.seat.leave()
	s.share.leave()
}

// hangUp wakes both goroutines, and leaves time for a last word to the client.
func (s *session) hangUp() {
	backend := s.backend.Conn
	if secure, ok := backend.(*tls.Conn); ok {
		backend = secure.NetConn() // closing TLS itself may wait for the server
	}
	// Each fails only if its connection is already closed.
	_ = s.clientRaw.SetWriteDeadline(time.Now().Add(farewellTimeout))
	_ = s.clientRaw.SetReadDeadline(time.Now())
	_ = backend.Close()
}

// serveClient returns once the session should end.
func (s *session) serveClient() {
	if err := s.welcome(); err != nil {
		s.end(s.explainFailure(err))
		return
	}
	err := s.readRequests()
	if problem, ok := errors.AsType[*sql.Error](err); ok {
		_ = s.drain() // what came before the bad message is answered first
		s.end(problem)
		return
	}
	// The client has said goodbye or gone. What it sent before still runs, as
	// it would have without a gateway, and the server hangs up after that.
	if !s.requests.partial {
		s.requests.out = encode(s.requests.out, &pgproto3.Terminate{})
		s.ledger.expectHangUp()
		if s.requests.flush() == nil {
			<-s.ctx.Done()
		}
	}
}

func (s *session) writeUpstream(data []byte) error {
	s.names.unsent = nil
	_, err := s.backend.Conn.Write(data)
	return err
}

// writeClient sends whole messages of the gateway's own.
func (s *session) writeClient(data []byte) error {
	s.clientMu.Lock()
	defer s.clientMu.Unlock()
	_, err := s.client.Write(data)
	return err
}

// stillValid is asked about once a second, and after each reload.
func (s *session) stillValid(cfg *config.Config) error {
	if identity := s.connect.Identity; cfg.MayWrite(identity.Agent, s.upstream.endpoint.Name, identity.Profiles) != s.upstream.writes {
		return errors.New("wirelatch ended the session, because the policy now differs in whether this agent may write; connect again")
	}
	if limit := s.pinned.Limits.IdleInTransaction; limit != 0 && s.stall.length(&s.ledger) > limit {
		s.end(problemf(codeIdleTimeout, "terminating connection due to idle-in-transaction timeout"))
	}
	return nil
}
