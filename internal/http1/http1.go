// Package http1 sends small HTTP/1.1 requests from the caller's own goroutine.
//
// net/http's Transport hands each request to two others, so that bodies can
// stream both ways at once. A request that is whole in memory has no need of
// that, and it is a tenth of such a request's cost. net/http still writes the
// request and reads the response.
package http1

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// MaxBody fits in a socket's buffer, so that sending it never waits for a
	// server that is itself waiting to send.
	MaxBody = 16 << 10

	maxInterimResponses = 16
)

// A Client keeps connections between requests. It is safe for concurrent use.
type Client struct {
	// Dial connects to the host of a request's URL.
	Dial func(*http.Request) (*Conn, error)

	MaxIdle     int
	IdleTimeout time.Duration

	mu       sync.Mutex
	idle     []*link // the oldest first
	sweeping bool
}

// A link is a connection and its buffers.
type link struct {
	*Conn
	origin    origin
	allowed   io.LimitedReader // bounds a response's header
	reader    *bufio.Reader
	idleSince time.Time
}

type origin struct{ scheme, host string }

// RoundTrip implements [http.RoundTripper] for a request that neither upgrades
// nor expects, and whose body of at most MaxBody can be read without waiting.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	message := messages.Get().(*bytes.Buffer)
	defer messages.Put(message)
	message.Reset()
	if err := write(message, request); err != nil {
		return nil, err
	}
	if l := c.kept(request); l != nil {
		response, err := c.exchange(l, request, message.Bytes())
		// A server may close an idle connection just as a request sets out. The second
		// try is on a new one, or a request that crashes its handler would go down them all.
		if !errors.Is(err, errUnanswered) || !isSafe(request) {
			return response, err
		}
	}
	l, err := c.connect(request)
	if err != nil {
		return nil, err
	}
	return c.exchange(l, request, message.Bytes())
}

var messages = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// write refuses a header that net/http would send altered.
func write(message *bytes.Buffer, request *http.Request) error {
	for name, values := range request.Header {
		if !httpguts.ValidHeaderFieldName(name) || slices.ContainsFunc(values, func(value string) bool { return !httpguts.ValidHeaderFieldValue(value) }) {
			return fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
	}
	return request.Write(message)
}

func isSafe(r *http.Request) bool {
	return r.ContentLength == 0 && (r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions)
}

func originOf(request *http.Request) origin { return origin{request.URL.Scheme, request.URL.Host} }

// kept returns an idle connection that is still good, or nil.
func (c *Client) kept(request *http.Request) *link {
	to := originOf(request)
	for l := c.take(to); l != nil; l = c.take(to) {
		// Anything that has come unasked is a goodbye, or would pass for the next response.
		if l.reader.Buffered() == 0 && l.silent() {
			return l
		}
		l.Close()
	}
	return nil
}

func (c *Client) connect(request *http.Request) (*link, error) {
	conn, err := c.Dial(request)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, origin: originOf(request), allowed: io.LimitedReader{R: conn}}
	l.reader = bufio.NewReader(&l.allowed)
	return l, nil
}

var errUnanswered = errors.New("the server closed the connection without an answer")

func (c *Client) exchange(l *link, request *http.Request, message []byte) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Err() != nil {
		c.keep(l)
		return nil, context.Cause(ctx)
	}
	b := &body{client: c, link: l, ctx: ctx, forget: context.AfterFunc(ctx, func() { l.socket.Close() })}
	response, err := l.ask(request, message)
	if err != nil {
		b.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	b.content, b.reusable = response.Body, !response.Close
	switch length := response.ContentLength; {
	case response.Body == http.NoBody:
		b.end(true)
	case length > 0 && length <= int64(l.reader.Buffered()):
		content := make([]byte, length)
		_, err = io.ReadFull(response.Body, content)
		b.end(err == nil)
		response.Body = arrived{bytes.NewReader(content)}
	default:
		response.Body = b
	}
	return response, err
}

func (l *link) ask(request *http.Request, message []byte) (*http.Response, error) {
	l.allowed.N = http.DefaultMaxHeaderBytes
	_, err := l.Write(message)
	if err == nil {
		_, err = l.reader.Peek(1)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnanswered, err)
	}
	for range maxInterimResponses {
		response, err := http.ReadResponse(l.reader, request)
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode < http.StatusContinue:
			return nil, fmt.Errorf("the server sent the status %03d, which HTTP does not have", response.StatusCode)
		case response.StatusCode == http.StatusSwitchingProtocols:
			return nil, errors.New("the server switched protocols unasked")
		case response.StatusCode >= http.StatusOK:
			l.allowed.N = math.MaxInt64
			return response, nil
		}
	}
	return nil, errors.New("the server sent only interim responses")
}

// An arrived body is whole in memory, which its Len method shows.
type arrived struct{ *bytes.Reader }

func (arrived) Close() error { return nil }

// A body has its connection until it ends or is closed.
type body struct {
	client   *Client
	link     *link
	content  io.Reader
	reusable bool

	ctx    context.Context
	forget func() bool
	ended  atomic.Bool
	err    error
}

func (b *body) Read(p []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err
	}
	if n, b.err = b.content.Read(p); errors.Is(b.err, io.EOF) {
		b.end(true)
	} else if b.err != nil {
		b.end(false)
		b.err = cmp.Or(context.Cause(b.ctx), b.err)
	}
	return n, b.err
}

func (b *body) Close() error {
	b.end(false)
	return nil
}

func (b *body) end(whole bool) {
	switch {
	case b.ended.Swap(true):
	case b.forget() && whole && b.reusable:
		b.client.keep(b.link)
	default:
		b.link.Close()
	}
}
