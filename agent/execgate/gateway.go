// Package execgate stops every attempt to start a program, and lets it go on only
// if the gateway allows it and the kernel then loads what was allowed.
//
// The agent's processes run under the seccomp [Filter], and [Supervise]
// answers it from outside their reach. With no supervisor, nothing starts. It is
// a tripwire: a program that is allowed can do whatever another could.
package execgate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Variable is "1" in the environment of a command whose execs are gated.
const Variable = "WIRELATCH_EXEC_GATE"

const maxIdleLinks = 8

// ErrNoEndpoint means that the agent's commands are not judged.
var ErrNoEndpoint = errors.New("the agent has no exec endpoint")

var errGone = errors.New("the process has gone")

// A Refusal is the gateway's no, in words for the agent.
type Refusal struct{ Text string }

func (r *Refusal) Error() string { return r.Text }

// A Gateway judges commands. It keeps a connection open, and opens another only
// while that one is busy, so a held command delays no other.
type Gateway struct {
	client *client.Client

	mu     sync.Mutex
	idle   []*link
	closed bool
}

// An asker is whoever waits for a verdict.
type asker interface {
	tell(text string)
	present() bool

	// meanwhile may use the time that the gateway takes.
	meanwhile()

	// allowed hears whether the arguments mattered.
	allowed(anyArguments bool)
}

// Connect returns [ErrNoEndpoint] if the agent needs no gate.
func Connect(ctx context.Context, c *client.Client) (*Gateway, error) {
	g := &Gateway{client: c}
	l, err := g.dial(ctx)
	if err != nil {
		return nil, err
	}
	g.idle = []*link{l}
	return g, nil
}

// Close ends the connections, each once it is idle.
func (g *Gateway) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, l := range g.idle {
		l.stream.Close()
	}
	g.idle, g.closed = nil, true
}

func (g *Gateway) dial(ctx context.Context) (*link, error) {
	var conn net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { conn = info.Conn }})
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {agentapi.ExecProtocol}}
	response, err := g.client.Do(ctx, http.MethodPost, agentapi.ExecPath, header, nil)
	if failure, ok := errors.AsType[*client.Error](err); ok && failure.Status == http.StatusConflict {
		return nil, ErrNoEndpoint
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		response.Body.Close()
		return nil, errors.New("the gateway did not upgrade the connection; check that WIRELATCH_URL is the gateway's")
	}
	return newLink(conn) // the gateway sends nothing unasked, so the body holds nothing
}

func (g *Gateway) take() (l *link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if last := len(g.idle) - 1; last >= 0 {
		l, g.idle = g.idle[last], g.idle[:last]
	}
	return l
}

func (g *Gateway) give(l *link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || len(g.idle) == maxIdleLinks {
		l.stream.Close()
		return
	}
	g.idle = append(g.idle, l)
}

// judge returns nil only if the gateway allows the command.
func (g *Gateway) judge(ctx context.Context, kind agentapi.FrameKind, payload string, who asker) (err error) {
	for {
		l := g.take()
		fresh := l == nil
		if fresh {
			if l, err = g.dial(ctx); err != nil {
				return err
			}
		}
		err = l.exchange(ctx, agentapi.Frame(kind, payload), who)
		if _, refused := errors.AsType[*Refusal](err); refused || err == nil {
			g.give(l)
			return err
		}
		l.stream.Close()
		// An old connection may be to a gateway that has since restarted.
		if fresh || ctx.Err() != nil || errors.Is(err, errGone) {
			return fmt.Errorf("no verdict came from the gateway: %w", err)
		}
	}
}

func (l *link) exchange(ctx context.Context, frame []byte, who asker) error {
	l.awaited = func() error {
		if !who.present() {
			return errGone
		}
		return ctx.Err()
	}
	if _, err := l.stream.Write(frame); err != nil {
		return err
	}
	for who.meanwhile(); ; {
		kind, size, err := agentapi.ReadFrameHeader(l.reader)
		if err != nil {
			return err
		}
		text, err := agentapi.ReadPayload(l.reader, size)
		switch {
		case err != nil:
			return err
		case kind == agentapi.FrameAllowed:
			who.allowed(text == agentapi.AnyArguments)
			return nil
		case kind != agentapi.FrameHeld:
			return &Refusal{text}
		}
		who.tell(text)
	}
}
