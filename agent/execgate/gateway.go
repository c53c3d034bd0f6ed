// Package execgate stops every attempt to start a program, and lets it go on only
// if the gateway allows it and the kernel then loads what was allowed.
//
// The agent's processes run under the seccomp [Filter], and [Supervise]
// answers it from outside their reach. With no supervisor, nothing starts. It is
// a tripwire: a program that is allowed can do whatever another could.
package execgate

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Variable is "1" in the environment of a command whose execs are gated.
const Variable = "WIRELATCH_EXEC_GATE"

const (
	maxIdleLinks = 8

	// A verdict that is not there within promptMillis is probably waiting for a
	// person, and the process that asked is then looked at every lookInterval.
	promptMillis = 5
	lookInterval = 100 * time.Millisecond
)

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

type link struct {
	io.ReadWriteCloser
	conn   net.Conn
	reader *bufio.Reader
}

// An asker is whoever waits for a verdict.
type asker interface {
	tell(text string)
	present() bool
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
		l.Close()
	}
	g.idle, g.closed = nil, true
}

func (g *Gateway) dial(ctx context.Context) (*link, error) {
	l := new(link)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { l.conn = info.Conn }})
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {agentapi.ExecProtocol}}
	response, err := g.client.Do(ctx, http.MethodPost, agentapi.ExecPath, header, nil)
	if failure, ok := errors.AsType[*client.Error](err); ok && failure.Status == http.StatusConflict {
		return nil, ErrNoEndpoint
	}
	if err != nil {
		return nil, err
	}
	var upgraded bool
	if l.ReadWriteCloser, upgraded = response.Body.(io.ReadWriteCloser); !upgraded {
		response.Body.Close()
		return nil, errors.New("the gateway did not upgrade the connection; check that WIRELATCH_URL is the gateway's")
	}
	l.reader = bufio.NewReader(l.ReadWriteCloser)
	return l, nil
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
		l.Close()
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
		l.Close()
		// An old connection may be to a gateway that has since restarted.
		if fresh || ctx.Err() != nil || errors.Is(err, errGone) {
			return fmt.Errorf("no verdict came from the gateway: %w", err)
		}
	}
}

func (l *link) exchange(ctx context.Context, frame []byte, who asker) error {
	if _, err := l.Write(frame); err != nil {
		return err
	}
	for prompt := l.answersPromptly(); ; prompt = false {
		if !prompt {
			if err := l.await(ctx, who); err != nil {
				return err
			}
		}
		kind, size, err := agentapi.ReadFrameHeader(l.reader)
		if err != nil {
			return err
		}
		text, err := agentapi.ReadPayload(l.reader, size)
		switch {
		case err != nil:
			return err
		case kind == agentapi.FrameAllowed:
			return nil
		case kind != agentapi.FrameHeld:
			return &Refusal{text}
		}
		who.tell(text)
	}
}

// answersPromptly waits on this thread. The supervisor's goroutines are locked to
// theirs, so Go's poller would wake a second thread only for it to wake this one.
func (l *link) answersPromptly() (ready bool) {
	conn := l.conn
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, promptMillis) //nolint:gosec // descriptors are small
		ready = n > 0
	}) == nil && ready
}

// await returns once there is something to read, or nobody left to read it for.
func (l *link) await(ctx context.Context, who asker) error {
	for {
		if err := l.conn.SetReadDeadline(time.Now().Add(lookInterval)); err != nil {
			return err
		}
		switch _, err := l.reader.Peek(1); {
		case err == nil:
			return l.conn.SetReadDeadline(time.Time{})
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case !who.present():
			return errGone
		}
	}
}
