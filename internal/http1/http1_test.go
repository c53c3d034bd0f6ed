package http1

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// A stage is a server that writes what its test says, to the byte.
type stage struct {
	Client
	t                     *testing.T
	url                   string
	connections, requests atomic.Int32
	closed                chan struct{} // has an item for each connection that has ended
}

// newStage answers the nth request, counted from 1, and hangs up if told to.
func newStage(t *testing.T, answer func(n int32) (reply string, hangUp bool)) *stage {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &stage{t: t, url: "http://" + listener.Addr().String(), closed: make(chan struct{}, 16)}
	s.MaxIdle, s.IdleTimeout = 4, time.Hour
	s.Dial = func(r *http.Request) (*Conn, error) {
		socket, err := net.Dial("tcp", r.URL.Host)
		conn, _ := NewConn(socket, nil)
		return conn, err
	}
	t.Cleanup(func() { listener.Close(); s.CloseIdleConnections() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.connections.Add(1)
			go func() {
				defer func() { conn.Close(); s.closed <- struct{}{} }()
				for reader := bufio.NewReader(conn); ; {
					if _, err := http.ReadRequest(reader); err != nil {
						return
					}
					reply, hangUp := answer(s.requests.Add(1))
					if _, err := io.WriteString(conn, reply); err != nil || hangUp {
						return
					}
				}
			}()
		}
	}()
	return s
}

func (s *stage) do(ctx context.Context, method string) (string, error) {
	request, _ := http.NewRequestWithContext(ctx, method, s.url, nil)
	response, err := s.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (s *stage) want(method, body string, connections int32) {
	s.t.Helper()
	if got, err := s.do(s.t.Context(), method); got != body || err != nil || s.connections.Load() != connections {
		s.t.Fatalf("got %.20q (%v) after %d connections, want %.20q after %d", got, err, s.connections.Load(), body, connections)
	}
}

func TestConnectionIsKeptAfterEveryKindOfBody(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	s := newStage(t, func(n int32) (string, bool) {
		return []string{
			"HTTP/1.1 103 Early Hints\r\n\r\n" + ok,
			"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
			"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n" + long,
			"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
			"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok",
			ok,
		}[n-1], false
	})
	s.want("GET", "ok", 1)
	s.want("GET", "ab", 1)
	s.want("GET", long, 1)
	s.want("HEAD", "", 1)
	s.want("GET", "ok", 1)
	s.want("GET", "ok", 2)
}

func TestSurplusNeverAnswersTheNextRequest(t *testing.T) {
	s := newStage(t, func(int32) (string, bool) { return ok + strings.Replace(ok, "ok", "no", 1), false })
	s.want("GET", "ok", 1)
	s.want("GET", "ok", 2)
}

func TestWriteAvoidsAConnectionThatWasClosed(t *testing.T) {
	s := newStage(t, func(int32) (string, bool) { return ok, true })
	s.want("POST", "ok", 1)
	<-s.closed
	for deadline := time.Now().Add(30 * time.Second); s.idle[0].silent(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the closing was never noticed")
		}
	}
	s.want("POST", "ok", 2)
}

func TestOnlyReadsAreSentTwice(t *testing.T) {
	s := newStage(t, func(n int32) (string, bool) {
		if n%2 == 0 {
			return "", true
		}
		return ok, false
	})
	s.want("GET", "ok", 1)
	s.want("GET", "ok", 2)
	if _, err := s.do(t.Context(), "DELETE"); !errors.Is(err, errUnanswered) || s.requests.Load() != 4 {
		t.Errorf("got %v after %d requests", err, s.requests.Load())
	}
}

func TestBadResponsesFail(t *testing.T) {
	replies := []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nok",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n",
		"HTTP/1.1 101 Switching Protocols\r\n\r\n",
		"HTTP/1.1 099 Odd\r\n\r\n" + ok,
		strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 100) + ok,
		"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2<<20) + "\r\n\r\n",
	}
	s := newStage(t, func(n int32) (string, bool) { return replies[n-1], true })
	for _, reply := range replies {
		if body, err := s.do(t.Context(), "POST"); err == nil {
			t.Errorf("%.60q passed for %q", reply, body)
		}
	}
}

func TestContextEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("stopped")
	s := newStage(t, func(int32) (string, bool) {
		cancel(cause)
		return "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", false
	})
	if _, err := s.do(ctx, "GET"); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	<-s.closed
}

func TestIdleConnectionIsClosed(t *testing.T) {
	s := newStage(t, func(int32) (string, bool) { return ok, false })
	s.IdleTimeout = time.Millisecond
	s.want("GET", "ok", 1)
	<-s.closed
}
