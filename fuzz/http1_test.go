package fuzz

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/http1"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

// Whatever a server says, and then closes on, our client reads as net/http's
// does, or refuses. What is left over never passes for the next response.
func FuzzResponsesAgreeWithNetHTTP(f *testing.F) {
	const ok, next = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nnext"
	dir, err := scratchpg.MakeDir("wirelatch-fuzz-") // short enough for a socket
	must(f, err)
	socket := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	must(f, err)
	f.Cleanup(func() { _, _ = listener.Close(), os.Remove(dir) })
	var reply atomic.Pointer[string]
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answerOnce(conn.(*net.UnixConn), map[string]string{"/": *reply.Load(), "/next": next})
		}
	}()
	for _, text := range []string{
		ok, ok + ok, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\n" + ok, "HTTP/1.0 200 OK\nA: b\n c\n\nto the end",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: T\r\n\r\n2;x\r\nok\r\n0\r\nT: v\r\n\r\n" + ok,
		"HTTP/1.1 204 None\r\nContent-Length: 2\r\n\r\nok", ok[:len(ok)-1], "HTTP/1.1 101 Switching\r\n\r\n",
	} {
		f.Add(text, false)
	}
	f.Add(ok, true)
	f.Fuzz(func(t *testing.T, text string, head bool) {
		reply.Store(&text)
		ours := &http1.Client{MaxIdle: 1, IdleTimeout: time.Second, Dial: func(*http.Request) (*http1.Conn, error) {
			raw, err := net.Dial("unix", socket)
			must(t, err)
			conn, _ := http1.NewConn(raw, nil)
			return conn, nil
		}}
		defer ours.CloseIdleConnections()
		theirs := &http.Transport{DisableCompression: true, DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", socket)
		}}
		method := map[bool]string{false: http.MethodGet, true: http.MethodHead}[head]
		got, err := fetch(t, ours, method, "/")
		if want, wantErr := fetch(t, theirs, method, "/"); err == nil && got != want {
			t.Errorf("we read %s, and net/http %s (%v)", got, want, wantErr)
		} else if err != nil && wantErr == nil && want >= "200" && strings.Count(text, "HTTP/") < 16 {
			t.Errorf("we refuse what net/http reads as %s: %v", want, err)
		}
		// Up to the size of its buffer, all that the server wrote has been seen.
		if got, err := fetch(t, ours, http.MethodGet, "/next"); err == nil && !strings.Contains(got, `"next"`) && len(text) < 4096 {
			t.Errorf("the next response is %s", got)
		}
	})
}

// answerOnce goes on reading after its reply, so that a client can send into a used connection.
func answerOnce(conn *net.UnixConn, replies map[string]string) {
	defer conn.Close()
	if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.WriteString(conn, replies[request.URL.Path]) // the client may have left
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
	}
}

func fetch(t *testing.T, client http.RoundTripper, method, path string) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), method, "http://server"+path, nil)
	must(t, err)
	response, err := client.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%03d %q %q %q", response.StatusCode, response.Header, content, response.Trailer), err
}
