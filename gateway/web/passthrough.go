package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/rawconn"
)

func passesThrough(endpoint *config.Endpoint) bool {
	return endpoint != nil && endpoint.HTTP != nil && endpoint.HTTP.Passthrough
}

// passThrough joins the agent to the host without opening its TLS.
func (x *exchange) passThrough(w http.ResponseWriter, permit *gateway.Permit, host config.Host) {
	ctx, end := context.WithCancelCause(x.Request.Context())
	defer end(nil)
	defer permit.Watch(&x.request, nil, end)()

	outcome := gateway.Outcome{Status: "200"}
	upstream, err := permit.Dial(ctx, host)
	if err != nil {
		failure := unreachable(x.Endpoint, permit, err)
		outcome.Status = strconv.Itoa(failure.Status)
		if refuseTunnel(w, failure); ctx.Err() == nil && failure.Status >= http.StatusInternalServerError {
			permit.UpstreamFailed()
		}
	} else {
		err = joinTLS(ctx, w, rawconn.Wrap(upstream), host)
	}
	if err != nil {
		outcome.Error = describeEnd(cmp.Or(context.Cause(ctx), err))
	}
	permit.Finish(outcome)
}

func joinTLS(ctx context.Context, w http.ResponseWriter, upstream net.Conn, host config.Host) error {
	defer upstream.Close()
	t := new(tunnel)
	if !t.open(w) {
		return context.Canceled
	}
	defer t.Close()
	defer context.AfterFunc(ctx, func() { t.Close() })()
	hello, err := readHello(t, host)
	if err != nil {
		return err
	}
	return join(ctx, t, upstream, hello)
}

// readHello returns the bytes of a TLS ClientHello that asks for the host.
func readHello(conn net.Conn, host config.Host) (io.Reader, error) {
	if err := conn.SetReadDeadline(time.Now().Add(headerTimeout)); err != nil {
		return nil, err
	}
	tap := &tappedConn{Conn: conn}
	problem := errors.New("only TLS is passed through, and the connection did not begin with it")
	_ = tls.Server(tap, &tls.Config{ // it ends, on purpose, as soon as the hello is read
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			problem = sameServerName(hello.ServerName, host)
			return nil, io.EOF
		},
	}).Handshake()
	return &tap.seen, cmp.Or(problem, conn.SetReadDeadline(time.Time{}))
}

// A tappedConn keeps what is read from it, and sends nothing.
type tappedConn struct {
	net.Conn
	seen bytes.Buffer
}

func (c *tappedConn) Read(p []byte) (int, error) { return io.TeeReader(c.Conn, &c.seen).Read(p) }

func (*tappedConn) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
