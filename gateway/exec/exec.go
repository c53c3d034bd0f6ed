// Package exec judges the commands that an agent's exec gate asks about. The
// gateway runs nothing itself: a verdict is all that it sends back.
package exec

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
)

// An agent may have maxLarge commands of more than smallFrame bytes in the
// gateway's memory at a time. Further ones wait their turn.
const (
	smallFrame = 16 << 10
	maxLarge   = 4
)

const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + agentapi.ExecProtocol + "\r\n\r\n"

type server struct {
	large sync.Map // an agent's name to its chan struct{}
}

// Routes are the exec gate's part of the agent's API.
func Routes() web.Routes {
	return web.Routes{http.MethodPost + " " + agentapi.ExecPath: new(server).serve}
}

// A session is one connection. It judges one command at a time, so a gate opens
// another while a command is held.
type session struct {
	gate     *gateway.Gate
	identity *gateway.Identity
	conn     net.Conn
	reader   *bufio.Reader
	large    chan struct{}

	call *web.APICall // which knows the agent's token

	config    *config.Config
	endpoints []*config.Endpoint // the agent's, in config
}

func (srv *server) serve(call *web.APICall) {
	if call.Barred() {
		return
	}
	s := &session{gate: call.Gate, identity: call.Identity, call: call}
	if len(s.currentEndpoints()) == 0 {
		call.Fail(http.StatusConflict, errNoEndpoint.Error(), "Its commands are not judged.")
		return
	}
	if call.Request.Header.Get("Upgrade") != agentapi.ExecProtocol {
		call.Fail(http.StatusUpgradeRequired, "this call needs an upgrade to "+agentapi.ExecProtocol, "Use `wirelatch run`.")
		return
	}
	defer call.Endless()()
	conn, buffered, err := http.NewResponseController(call.Writer).Hijack()
	if err != nil {
		call.Fail(http.StatusHTTPVersionNotSupported, "this call needs HTTP/1.1", "Use `wirelatch run`.")
		return
	}
	defer conn.Close()
	large, _ := srv.large.LoadOrStore(s.identity.Agent, make(chan struct{}, maxLarge))
	s.conn, s.reader, s.large = conn, bufio.NewReader(conn), large.(chan struct{})
	if buffered.Reader.Buffered() > 0 {
		return // frames may only follow the reply
	}
	for _, err = io.WriteString(conn, switching); err == nil; {
		err = s.answerNext(call.Request.Context())
	}
}

func (s *session) currentEndpoints() []*config.Endpoint {
	if cfg := s.gate.Config(); cfg != s.config {
		s.config, s.endpoints = cfg, cfg.ExecEndpoints(s.identity.Agent)
	}
	return s.endpoints
}

func (s *session) answerNext(ctx context.Context) error {
	kind, size, err := agentapi.ReadFrameHeader(s.reader)
	if err != nil {
		return err
	}
	if size > smallFrame {
		select {
		case s.large <- struct{}{}:
			defer func() { <-s.large }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	payload, err := agentapi.ReadPayload(s.reader, size)
	if err != nil {
		return err
	}
	byPaths, refusal := s.judge(ctx, kind, payload)
	if refusal != nil {
		failure := web.Failure{Failure: agentapi.Failure{Message: refusal.Error(), Hint: refusal.Hint()}, Refusal: refusal}
		if refusal.Problem != nil {
			failure.Hint = "It did not run."
		}
		return s.send(agentapi.FrameRefused, failure.Line())
	}
	if byPaths {
		return s.send(agentapi.FrameAllowed, agentapi.AnyArguments)
	}
	return s.send(agentapi.FrameAllowed, "")
}

func (s *session) send(kind agentapi.FrameKind, text string) error {
	_, err := s.conn.Write(agentapi.Frame(kind, text))
	return err
}
