package postgres

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/replay"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

const (
	// loginTimeout is how long a stranger may take to show a token.
	loginTimeout = 15 * time.Second

	// maxStartupBytes is the server's own limit, and ours for the token too.
	maxStartupBytes = 10000

	cancelRequestCode = 80877102
	sslRequestCode    = 80877103
	gssRequestCode    = 80877104

	tlsHandshakeByte = 0x16
	alpnName         = "postgresql"
)

// A greeting is a connection that has not logged in yet.
type greeting struct {
	*server
	raw, conn  net.Conn          // conn is raw, or TLS over it
	peer       *gateway.PeerConn // raw, if that has come through the tunnel
	leaveLobby func()

	version uint32
	params  map[string]string
}

// greet returns the session of a client that has logged in, or else nil.
func (g *greeting) greet(ctx context.Context) *session {
	conn := g.raw
	g.peer, _ = conn.(*gateway.PeerConn)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer g.leaveLobby()
	s, err := g.run(ctx)
	if _, lost := errors.AsType[net.Error](err); err != nil && !lost && !errors.Is(err, io.EOF) {
		_ = g.send(errorResponse("FATAL", err)) // the connection ends either way
	}
	return s
}

func (g *greeting) run(ctx context.Context) (*session, error) {
	if err := g.raw.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return nil, err
	}
	code, body, err := g.negotiateEncryption(ctx)
	if err != nil {
		return nil, err
	}
	if code == cancelRequestCode {
		g.cancel(ctx, body)
		return nil, nil
	}
	if err := g.readStartup(code, body); err != nil {
		return nil, err
	}
	identity, err := g.identify(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.raw.SetDeadline(time.Time{}); err != nil {
		return nil, err
	}
	return g.login(ctx, identity)
}

// identify asks for the token, unless a peer's key has said who this is.
func (g *greeting) identify(ctx context.Context) (*gateway.Identity, error) {
	if g.peer != nil {
		return g.peer.Identity, nil
	}
	if g.conn == g.raw && g.gate.NeedsTLS(g.raw) {
		return nil, problemf(codeBadAuthorization, "wirelatch requires TLS from other machines; connect with sslmode=verify-full and the CA from `wirelatch env`")
	}
	token, err := g.askPassword()
	if err != nil {
		return nil, err
	}
	identity, err := g.gate.Identify(ctx, g.params["user"], token, g.raw.RemoteAddr().String())
	if err != nil {
		return nil, &sql.Error{Code: codeBadPassword, Message: "wirelatch refused the login: " + err.Error(), Hint: "The password is the agent's token from `wirelatch env`."}
	}
	return identity, nil
}

func (g *greeting) send(messages ...pgproto3.Message) error {
	_, err := g.conn.Write(encode(nil, messages...))
	return err
}

// negotiateEncryption returns the first packet that is not about encryption.
// Nothing is read ahead, so no plain byte can pass for one sent inside TLS.
func (g *greeting) negotiateEncryption(ctx context.Context) (code uint32, body []byte, err error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(g.raw, first); err != nil {
		return 0, nil, err
	}
	g.raw = &replay.Conn{Conn: g.raw, Ahead: first}
	g.conn = g.raw
	if first[0] == tlsHandshakeByte {
		if protocol, err := g.startTLS(ctx); err != nil {
			return 0, nil, err
		} else if protocol != alpnName {
			return 0, nil, problemf(codeProtocolViolation, "a direct TLS connection must offer the ALPN protocol %q", alpnName)
		}
	}
	for range 3 { // GSS, TLS, and the packet itself
		if body, err = g.readPacket(); err != nil {
			return 0, nil, err
		}
		if len(body) < 4 {
			break
		}
		switch code = binary.BigEndian.Uint32(body); {
		case code == sslRequestCode && g.conn == g.raw:
			if _, err = g.conn.Write([]byte{'S'}); err == nil {
				_, err = g.startTLS(ctx)
			}
		case code == sslRequestCode || code == gssRequestCode:
			_, err = g.conn.Write([]byte{'N'})
		default:
			return code, body[4:], nil
		}
		if err != nil {
			return 0, nil, err
		}
	}
	return 0, nil, malformed("startup packet")
}

func (g *greeting) startTLS(ctx context.Context) (protocol string, err error) {
	conn := tls.Server(g.raw, g.serverTLS())
	g.conn = conn
	err = conn.HandshakeContext(ctx)
	return conn.ConnectionState().NegotiatedProtocol, err
}

// readPacket reads a length and the body that it announces.
func (g *greeting) readPacket() ([]byte, error) {
	var length uint32
	if err := binary.Read(g.conn, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length < 4 || length > maxStartupBytes {
		return nil, malformed("length of a startup packet; is this a PostgreSQL client?")
	}
	body := make([]byte, length-4)
	_, err := io.ReadFull(g.conn, body)
	return body, err
}

// readStartup is by hand because pgproto3 refuses the versions that must be negotiated.
func (g *greeting) readStartup(version uint32, body []byte) error {
	if version>>16 != 3 {
		return problemf(codeUnsupported, "unsupported frontend protocol %d.%d: wirelatch supports 3.0 to 3.2", version>>16, version&0xffff)
	}
	g.version, g.params = min(version, pgproto3.ProtocolVersion32), map[string]string{}
	var unknown []string
	for !bytes.Equal(body, []byte{0}) {
		name, rest, _ := cutString(body)
		value, rest, ok := cutString(rest)
		if !ok || len(name) == 0 {
			return malformed("startup packet")
		}
		if body = rest; strings.HasPrefix(string(name), "_pq_.") {
			unknown = append(unknown, string(name))
		} else {
			g.params[string(name)] = string(value)
		}
	}
	if g.version == version && unknown == nil {
		return nil
	}
	// Despite its name, the field carries the major version too.
	return g.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: g.version, UnrecognizedOptions: unknown})
}

func (g *greeting) askPassword() (string, error) {
	if err := g.send(&pgproto3.AuthenticationCleartextPassword{}); err != nil {
		return "", err
	}
	kind := make([]byte, 1)
	if _, err := io.ReadFull(g.conn, kind); err != nil {
		return "", err
	}
	body, err := g.readPacket()
	if err != nil {
		return "", err
	}
	password, rest, ok := cutString(body)
	if kind[0] != 'p' || !ok || len(rest) > 0 {
		return "", malformed("password message")
	}
	return string(password), nil
}

func cutString(body []byte) (text, rest []byte, ok bool) {
	return bytes.Cut(body, []byte{0})
}
