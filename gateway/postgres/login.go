package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// connectTimeout covers dialling the server, logging in and loading its catalog.
const connectTimeout = 60 * time.Second

// login admits the connection as an action of its own, whose effects are its
// startup settings, and only then connects upstream.
func (g *greeting) login(ctx context.Context, identity *gateway.Identity) (_ *session, err error) {
	if g.gate.Draining() {
		return nil, errNoNewSessions
	}
	s := newSession(g, identity)
	name := cmp.Or(g.params["database"], g.params["user"], identity.Agent)
	cfg := g.gate.Config()
	settings, problem := startupSettings(g.params)
	s.connect.Action.Text = "connect " + name
	if endpoint, err := g.endpoint(cfg, identity, name); err != nil {
		problem = err
	} else {
		s.connect.Endpoint, s.request.Endpoint = endpoint, endpoint
		s.pinned = sql.Settings{ReadOnly: !cfg.MayWrite(identity.Agent, endpoint.Name, identity.Profiles), Limits: endpoint.Postgres.Limits}
	}
	if problem == nil {
		s.connect.Action.Effects, _, problem = judgeSettings(settings, s.pinned)
	}
	if problem == nil {
		problem = s.share.enter()
	}
	if problem == nil {
		g.leaveLobby()
		defer func() {
			if err != nil {
				s.seat.leave()
				s.share.leave()
			}
		}()
	}
	s.connect.Action.Problem = problem
	permit, refusal := g.gate.Admit(ctx, &s.connect)
	if refusal != nil {
		return nil, refusal
	}
	s.upstream = upstream{permit: &permit, endpoint: s.connect.Endpoint, writes: !s.pinned.ReadOnly}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := s.open(ctx, settings); err != nil {
		permit.Finish(gateway.Outcome{Error: err.Error()})
		return nil, s.explainFailure(err)
	}
	return s, nil
}

func unknownDatabase(cfg *config.Config, identity *gateway.Identity, name string) error {
	var names []string
	for _, endpoint := range cfg.EndpointsFor(identity.Agent, identity.Profiles...) {
		if endpoint.Postgres != nil {
			names = append(names, endpoint.Name)
		}
	}
	return fmt.Errorf("no postgres endpoint is named %q; %s", name, policy.Suggest(name, names))
}

// explainFailure passes on what the server said, and keeps the network's
// details for the operator.
func (s *session) explainFailure(err error) error {
	name := s.upstream.endpoint.Name
	if problem, ok := errors.AsType[*sql.Error](err); ok {
		return problem
	} else if errors.Is(err, errQuiet) {
		return err // the client has left, or has been told why
	}
	s.upstream.permit.UpstreamFailed()
	s.gate.Log.Error("cannot use the database", "endpoint", name, "error", s.gate.Redact(err.Error()))
	reply, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return problemf(codeCannotConnect, "wirelatch cannot reach the database of endpoint %q; the gateway's log says why", name)
	case strings.HasPrefix(reply.Code, "28"):
		return problemf(codeCannotConnect, "the database of endpoint %q refused the gateway's own login; the gateway's log says why", name)
	default:
		return problemf(reply.Code, "%s", s.gate.Redact(reply.Message))
	}
}

// open connects upstream.
func (s *session) open(ctx context.Context, settings map[string]string) error {
	s.database = s.server.database(s.upstream)
	snapshot, err := s.database.catalog(s.upstream, maxCatalogAge)
	if err != nil {
		return err
	}
	s.pinned.Limits = stricter(s.pinned.Limits, snapshot.roleLimits)
	if _, settings, err = judgeSettings(settings, s.pinned); err != nil {
		return err
	}
	if s.seat, err = s.usherOf(s.database, s.upstream).takeSeat(s.upstream, s.connect.Identity.Agent); err != nil {
		return err
	}
	conn, err := s.connectPinned(ctx, settings)
	s.seat.settle()
	if err != nil {
		return err
	}
	// After a slow write pgconn keeps a read going, which would steal a reply.
	if err = conn.SyncConn(ctx); err == nil {
		s.backend, err = conn.Hijack()
	}
	if err == nil {
		s.charset, err = newCharset(conn.ParameterStatus("client_encoding"), conn.ParameterStatus("server_encoding"))
	}
	if err == nil && conn.ParameterStatus("standard_conforming_strings") != "on" {
		err = errors.New("the server did not turn standard_conforming_strings on")
	}
	if err != nil {
		return errors.Join(err, conn.Conn().Close())
	}
	s.pinned.ClientEncoding = s.charset.client
	return nil
}

// connectPinned sets the pins as startup parameters, to which RESET returns.
// A pooler refuses or ignores those, and then they are set by hand.
func (s *session) connectPinned(ctx context.Context, settings map[string]string) (*pgconn.PgConn, error) {
	settings["standard_conforming_strings"] = "on"
	if !s.database.pooled.Load() {
		pinned := pins(s.pinned)
		maps.Copy(pinned, settings)
		conn, err := s.upstream.connect(ctx, pinned)
		if reply, ok := errors.AsType[*pgconn.PgError](err); !ok || reply.Code != codeProtocolViolation {
			return conn, err
		}
	}
	conn, err := s.upstream.connect(ctx, settings)
	if err == nil {
		s.database.pooled.Store(true)
	}
	return conn, err
}

// welcome completes the client's login, once the session's scope is known.
func (s *session) welcome() error {
	silence := time.AfterFunc(connectTimeout, func() { s.end(s.explainFailure(context.DeadlineExceeded)) })
	defer silence.Stop()
	messages := []pgproto3.Message{&pgproto3.AuthenticationOk{}}
	for _, name := range slices.Sorted(maps.Keys(s.backend.ParameterStatuses)) {
		messages = append(messages, &pgproto3.ParameterStatus{Name: name, Value: s.backend.ParameterStatuses[name]})
	}
	s.backend.ParameterStatuses, s.backend.Frontend, s.backend.Config = nil, nil, nil // most of a session's memory
	if s.writeClient(encode(nil, messages...)) != nil {
		return errQuiet
	}
	if err := s.askScope(); err != nil {
		return err
	}
	key := &pgproto3.BackendKeyData{ProcessID: s.key.pid, SecretKey: []byte(s.key.secret)}
	if s.writeClient(encode(nil, key, &pgproto3.ReadyForQuery{TxStatus: statusIdle})) != nil {
		return errQuiet
	}
	return nil
}
