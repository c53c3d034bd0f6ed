package server

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// A pipeListener has one connection in memory, so that the clock can jump.
type pipeListener struct {
	conn  chan net.Conn
	life  context.Context
	close context.CancelFunc
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conn:
		return conn, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	l.close()
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

// A localPipe may carry a token without TLS.
type localPipe struct{ net.Conn }

func (localPipe) RemoteAddr() net.Addr { return pipeListener{}.Addr() }

func TestSilenceRunsOutOfTime(t *testing.T) {
	const linger = 5 * time.Second // for the rest of a refused body
	const api = `endpoint "http" "api" { hosts = ["api.test"] }
allow "gets" {
  endpoints = [endpoint.api]
  verbs     = ["get"]
}
allow "orders" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  require   = http.body.total < 100
}`
	for _, tt := range []struct {
		name, listener string
		says           func(token string) []byte
		closedAfter    time.Duration
		hears          string
	}{
		{"a client that does not log in", "postgres", text(""), 15 * time.Second, ""},
		{"a database that does not answer a login", "postgres", logIn, 60 * time.Second, "08001"},
		{"unfinished headers", "proxy", text("GET /ca.pem HTTP/1.1\r\nHost: 127.0.0.1\r\n"), 15 * time.Second, ""},
		{"an idle connection", "proxy", text("GET https://api.test/ HTTP/1.1\r\nHost: api.test\r\nProxy-Authorization: Bearer TOKEN\r\n\r\n"), 10*time.Second + 5*time.Minute, "502"},
		{"an upstream's handshake", "proxy", text("GET https://api.test/ HTTP/1.1\r\nHost: api.test\r\nProxy-Authorization: Bearer TOKEN\r\nConnection: close\r\n\r\n"), 10 * time.Second, "502"},
		{"a body that a rule reads", "proxy", text("POST https://api.test/ HTTP/1.1\r\nHost: api.test\r\nProxy-Authorization: Bearer TOKEN\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{"), 30*time.Second + linger, "stalled for 30s"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withFollowed(t, reloadBase+api, func(t *testing.T, f followed) {
				token, err := f.Gate.Access.Mint(t.Context(), "coder", time.Hour)
				f.must(err)
				client := f.connect(tt.listener)
				began := time.Now()
				go func() { _, _ = client.Write(tt.says(token)) }() // what it hears tells
				f.must(client.SetReadDeadline(began.Add(time.Hour)))
				heard, err := io.ReadAll(client)
				if err != nil || time.Since(began) != tt.closedAfter || !strings.Contains(string(heard), tt.hears) {
					t.Errorf("closed after %v (%v), having heard %q", time.Since(began), err, heard)
				}
			})
		})
	}
}

// connect serves one connection, before upstreams that accept and then say nothing.
func (f followed) connect(attribute string) net.Conn {
	f.Gate.Dialer.Resolve = func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
	}
	f.Gate.Dialer.Connect = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }() // until the gateway gives up
		return near, nil
	}
	client, accepted := net.Pipe()
	listener := pipeListener{conn: make(chan net.Conn, 1)}
	listener.life, listener.close = context.WithCancel(f.t.Context())
	listener.conn <- localPipe{accepted}
	all := protocols(f.Gate.Config().Gateway)
	serve := all[slices.IndexFunc(all, func(p protocol) bool { return p.attribute == attribute })].serve
	served := make(chan error)
	go func() { served <- serve(f.t.Context(), f.Gate, listener) }()
	f.t.Cleanup(func() { f.must(<-served) })
	return client
}

func text(request string) func(token string) []byte {
	return func(token string) []byte { return []byte(strings.Replace(request, "TOKEN", token, 1)) }
}

func logIn(token string) []byte {
	startup, _ := (&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "coder", "database": "db"}}).Encode(nil)
	all, _ := (&pgproto3.PasswordMessage{Password: token}).Encode(startup) // neither is too long
	return all
}
