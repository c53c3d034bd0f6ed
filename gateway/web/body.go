package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/parsers/web"
)

// bodyPatience is how long a body that the gateway is waiting to judge may stall.
const bodyPatience = 30 * time.Second

// A Body is a request's body, of which only as much is kept in memory as has
// been looked at. It implements the parser's Body.
type Body struct {
	source io.Reader
	length int64 // -1 if unknown

	// Both are nil when there is no client.
	client http.ResponseWriter
	agent  *allowance

	ended atomic.Bool // source has nothing more

	mu       sync.Mutex
	kept     []byte
	reserved int
	sending  bool
	err      error
}

// Peek returns the first n bytes or more, and fewer only if that is all.
func (b *Body) Peek(n int) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.kept) >= n, int64(len(b.kept)) == b.length:
		return b.kept, nil
	case b.sending:
		return nil, errors.New("the body is already being sent")
	}
	for b.err == nil && len(b.kept) < min(n, web.MaxBody+1) && !b.ended.Load() {
		b.err = b.fill()
	}
	b.setDeadline(time.Time{})
	return b.kept, b.err
}

// fill reads once. Room doubles as bytes arrive, so that a length which is only
// claimed costs nothing.
func (b *Body) fill() error {
	if len(b.kept) == cap(b.kept) {
		room := max(min(2*len(b.kept), web.MaxBody+1), 16<<10)
		if b.length > 0 {
			room = int(min(int64(room), b.length))
		}
		if err := b.reserve(room - cap(b.kept)); err != nil {
			return err
		}
		b.kept = append(make([]byte, 0, room), b.kept...)
	}
	b.setDeadline(time.Now().Add(bodyPatience))
	n, err := b.source.Read(b.kept[len(b.kept):cap(b.kept)])
	b.kept = b.kept[:len(b.kept)+n]
	switch {
	case errors.Is(err, io.EOF), int64(len(b.kept)) == b.length:
		b.length = int64(len(b.kept))
		b.ended.Store(true)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the body stalled for %v", bodyPatience)
	case err != nil:
		return fmt.Errorf("the body broke off: %w", err)
	}
	return nil
}

func (b *Body) setDeadline(deadline time.Time) {
	if b.client != nil {
		_ = http.NewResponseController(b.client).SetReadDeadline(deadline) // a closed connection fails the read instead
	}
}

// Reserve counts memory against the agent until the call is over.
func (b *Body) Reserve(bytes int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reserve(bytes)
}

func (b *Body) reserve(bytes int) error {
	if b.agent == nil {
		return nil
	}
	if !b.agent.memory.take(bytes, maxMemory) {
		return fmt.Errorf("this agent's open requests already fill the %d MiB kept for reading bodies; retry when some have ended", maxMemory>>20)
	}
	b.reserved += bytes
	return nil
}

func (b *Body) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.agent.memory.give(b.reserved)
	b.agent, b.client, b.sending = nil, nil, true
}

// lend returns the request with a body that can be read and still be sent.
func (b *Body) lend(r *http.Request) *http.Request {
	if b.length == 0 {
		return r
	}
	lent := *r
	lent.Body = io.NopCloser(web.NewBodyReader(b))
	return &lent
}

// unread reports whether the client may still be sending.
func (b *Body) unread() bool { return b.length != 0 && !b.ended.Load() }

// send returns the whole body, from its start. Nothing more can be looked at.
func (b *Body) send() *sentBody {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sending = true
	return &sentBody{body: b, kept: b.kept}
}

type sentBody struct {
	body      *Body
	kept      []byte
	abandoned atomic.Bool
}

// abandon keeps a transport that outlives the call away from the client's connection.
func (s *sentBody) abandon() { s.abandoned.Store(true) }

func (s *sentBody) Read(p []byte) (int, error) {
	if s.abandoned.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	if len(s.kept) > 0 {
		n := copy(p, s.kept)
		s.kept = s.kept[n:]
		return n, nil
	}
	if s.body.ended.Load() {
		return 0, io.EOF
	}
	n, err := s.body.source.Read(p)
	if errors.Is(err, io.EOF) {
		s.body.ended.Store(true)
	}
	return n, err
}

func (*sentBody) Close() error { return nil }
