package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

// A tunnel is a connection that an agent has opened to one host.
type tunnel struct {
	replayConn
	session *session
	host    config.Host
	alias   config.Host // of the cluster, if a peer has dialled its real server

	// refused is set if the tunnel is open only to say why it leads nowhere.
	refused *Failure

	batch batch
}

func (t *tunnel) Write(p []byte) (int, error) { return t.batch.write(t.Conn, p) }

// serveProxy answers what is sent to the proxy itself.
func (s *server) serveProxy(w http.ResponseWriter, r *http.Request) {
	if s.openDoor(w, r) {
		return
	}
	if r.Method != http.MethodConnect && r.URL.Host == "" && !isAPI(r) {
		w.Header().Set("Connection", "close")
		failure := failed(http.StatusBadRequest, "this is the wirelatch proxy, not a web server", "Name it in HTTPS_PROXY, as `wirelatch env` does.")
		failure.Write(w)
		return
	}
	session, failure := s.login(r.Context().Value(connKey{}).(*client), r)
	switch {
	case failure != nil && r.Method == http.MethodConnect:
		refuseTunnel(w, failure)
	case failure != nil:
		w.Header().Set("Connection", "close")
		failure.Write(w)
	case r.Method == http.MethodConnect:
		s.connect(w, r, session)
	case isAPI(r) && !isPoll(r):
		s.serveAPI(w, r, session)
	default:
		s.serve(w, r, session, config.HostOf(r.URL.Host, r.URL.Scheme != "https"))
	}
}

// serveTunnel answers what is sent through a tunnel.
func (s *server) serveTunnel(w http.ResponseWriter, r *http.Request) {
	t := r.Context().Value(connKey{}).(*tunnel)
	if t.refused == nil {
		s.serve(w, r, t.session, t.destination(r))
		return
	}
	w.Header().Set("Connection", "close")
	reject(w, r, &Body{source: r.Body, length: r.ContentLength}, nil, t.refused)
}

func (s *server) connect(w http.ResponseWriter, r *http.Request, session *session) {
	t := &tunnel{session: session, host: config.HostOf(r.URL.Host, false)}
	cfg := s.gate.Config()
	if peer := r.Context().Value(connKey{}).(*client).peer; peer != nil {
		t.alias = peer.Alias
	}
	endpoint := cfg.Route(cmp.Or(t.alias, t.host))
	if passesThrough(endpoint) {
		s.serve(w, r, session, t.host)
		return
	}
	// Node and gRPC open a tunnel for plain HTTP too.
	if endpoint == nil && cfg.Route(config.Host{Name: t.host.Name, Port: t.host.Port, Plain: true}) == nil {
		request := &gateway.Request{
			Identity: session.identity, Protocol: "http",
			Action: policy.Action{Text: "CONNECT " + r.URL.Host, Problem: errUndeclared(t.host)},
		}
		session.withhold(&request.Action)
		_, refusal := s.gate.Admit(r.Context(), request)
		t.refused = refused(refusal)
		// Clients show no body from a refused CONNECT, so it is given inside.
		if t.host.Patterns() == nil || !session.allowance.mayCertify(t.host.Name) {
			refuseTunnel(w, t.refused)
			return
		}
	}
	if !t.open(w) {
		return
	}
	var conn net.Conn = t
	if t.host.Plain = t.Ahead[0] != tlsHandshakeRecord; !t.host.Plain {
		settings := s.tunnelTLS
		if endpoint != nil && endpoint.HTTP != nil && endpoint.HTTP.Git {
			settings = s.gitTLS
		}
		conn = tls.Server(t, settings)
	}
	s.tunnels.offer(conn)
}

// open takes over the connection, and waits for the first bytes of the tunnel.
func (t *tunnel) open(w http.ResponseWriter) bool {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return false
	}
	// Some clients open a tunnel well before they need it.
	err = conn.SetDeadline(time.Now().Add(idleTimeout))
	if err == nil {
		_, err = io.WriteString(conn, established)
	}
	if err == nil {
		_, err = buffered.Peek(1)
	}
	if err != nil || conn.SetDeadline(time.Time{}) != nil {
		conn.Close()
		return false
	}
	first, _ := buffered.Peek(buffered.Reader.Buffered())
	t.replayConn = replayConn{Conn: conn, Ahead: bytes.Clone(first)}
	return true
}

// refuseTunnel puts the reason in the status line, the one part of a refused
// CONNECT that most clients report.
func refuseTunnel(w http.ResponseWriter, failure *Failure) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	header, body := http.Header{}, failure.json()
	failure.setHeaders(header)
	response := http.Response{
		StatusCode: failure.Status, Status: fmt.Sprintf("%d %.500s", failure.Status, asciiOnly(failure.Line())),
		ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
	var whole bytes.Buffer
	if response.Write(&whole) == nil && conn.SetDeadline(time.Now().Add(headerTimeout)) == nil {
		_, _ = whole.WriteTo(conn) // there is nobody else to tell
	}
}

// A tunnelListener hands open tunnels to an HTTP server.
type tunnelListener struct {
	ctx     context.Context
	stop    context.CancelFunc
	address net.Addr
	opened  chan net.Conn
}

func newTunnelListener(ctx context.Context, address net.Addr) *tunnelListener {
	ctx, stop := context.WithCancel(ctx)
	return &tunnelListener{ctx: ctx, stop: stop, address: address, opened: make(chan net.Conn)}
}

func (l *tunnelListener) offer(conn net.Conn) {
	select {
	case l.opened <- conn:
	case <-l.ctx.Done():
		conn.Close()
	}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.opened:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.stop()
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return l.address }
