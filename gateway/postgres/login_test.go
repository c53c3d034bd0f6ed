package postgres_test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/gateway/postgres"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

func dial(t *testing.T, address string) wire {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return newWire(t, conn)
}

func TestRefusedLogins(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+"agent \"idle\" {}\ndeny \"x\" {\n endpoints = [endpoint.db]\n agents = [agent.idle]\n}")
	coder := s.DatabaseURL("coder", "db")
	for name, tt := range map[string]struct{ url, code, says string }{
		"wrong token":          {coder + "&password=guess", "28P01", "token"},
		"the real password":    {coder + "&password=" + pgtest.Password, "28P01", "token"},
		"another's token":      {coder + "&user=reader", "28P01", `belongs to agent "coder"`},
		"unknown agent":        {s.DatabaseURL("ghost", "db"), "28P01", "not in the gateway's configuration"},
		"unknown database":     {s.DatabaseURL("coder", "shop"), "42501", "choose from db"},
		"replication":          {coder + "&replication=database", "42501", "replication"},
		"replication, hidden":  {coder + "&options=-creplication%3Ddatabase", "08P01", "not a setting"},
		"setting with no rule": {coder + "&session_replication_role=replica", "42501", "set session_replication_role"},
		"the same in options":  {coder + "&options=--session-replication-role%3Dreplica", "42501", "set session_replication_role"},
		"a server switch":      {coder + "&options=-O", "0A000", "-c name=value"},
		"string syntax":        {coder + "&standard_conforming_strings=off", "42501", "standard_conforming_strings"},
		"the server's own no":  {coder + "&TimeZone=Nowhere", "22023", "Nowhere"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := pgconn.Connect(t.Context(), tt.url)
			if reply := wantCode(t, err, tt.code); !strings.Contains(reply.Message, tt.says) {
				t.Errorf("message = %q, want it to say %q", reply.Message, tt.says)
			}
		})
	}
	if strings.Contains(s.AuditText()+s.Logs(), pgtest.Password) {
		t.Error("the real password was logged")
	}
}

func TestStartupSettingsReachTheServer(t *testing.T) {
	t.Parallel()
	conn := pgtest.Connect(t, openShop(t).DatabaseURL("reader", "db")+`&application_name=report&options=-c%20DateStyle%3DSQL,%5C%20DMY`)
	wantValue(t, conn, "show application_name", "report")
	if got := conn.ParameterStatus("DateStyle"); got != "SQL, DMY" {
		t.Errorf("DateStyle = %q", got)
	}
}

func TestTLSFromTheAgent(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	secure := "&sslmode=verify-full&sslrootcert=" + gatewaytest.File(t, string(s.Authority.CertificatePEM()))
	for _, negotiation := range []string{"postgres", "direct"} {
		conn := pgtest.Connect(t, s.DatabaseURL("reader", "db")+secure+"&sslnegotiation="+negotiation)
		if _, ok := conn.Conn().(*tls.Conn); !ok {
			t.Errorf("%s: no TLS", negotiation)
		}
		wantValue(t, conn, "select count(*) from orders", "5")
	}
	if output, err := psql(t, s.DatabaseURL("reader", "db")+secure, "-c", "select 1").CombinedOutput(); err != nil {
		t.Errorf("psql: %v\n%s", err, output)
	}
	withoutALPN := tls.Client(dial(t, s.Settings.Postgres).conn, &tls.Config{RootCAs: s.Roots(), ServerName: "localhost"})
	newWire(t, withoutALPN).expect("FATAL:08P01 closed")
}

// distantListener makes its clients seem to come from another machine.
type distantListener struct{ net.Listener }

type distantConn struct{ net.Conn }

func (l distantListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return distantConn{conn}, err
}

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func TestTokenIsNotAskedForInTheClearOffLoopback(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := inBackground(func() error { return postgres.Serve(t.Context(), s.Gate, distantListener{listener}) })
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	dial(t, listener.Addr().String()).expect("FATAL:28000 closed", startup(pgproto3.ProtocolVersion30))
	url := strings.Replace(s.DatabaseURL("reader", "db"), s.Settings.Postgres, listener.Addr().String(), 1)
	wantValue(t, pgtest.Connect(t, url+"&sslmode=require"), "select 1", "1")
}

func startup(version uint32, more ...string) message {
	params := map[string]string{"user": "reader", "database": "db"}
	for _, name := range more {
		params[name] = "on"
	}
	return &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: params}
}

func TestProtocolNegotiation(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	password := &pgproto3.PasswordMessage{Password: s.Token("reader")}

	w := dial(t, s.Settings.Postgres)
	w.send(&pgproto3.GSSEncRequest{})
	answer := make([]byte, 1)
	if _, err := io.ReadFull(w.conn, answer); err != nil || answer[0] != 'N' {
		t.Fatalf("GSSENC was answered with %q, %v", answer, err)
	}
	w.send(startup(3<<16|9, "_pq_.future"))
	reply, err := w.Receive()
	if negotiated, ok := reply.(*pgproto3.NegotiateProtocolVersion); !ok || negotiated.NewestMinorProtocol != pgproto3.ProtocolVersion32 ||
		strings.Join(negotiated.UnrecognizedOptions, ",") != "_pq_.future" {
		t.Fatalf("got %+v, %v", reply, err)
	}
	w.expect("AuthenticationCleartextPassword AuthenticationOk", password)
	if got := w.until("ready", 1); !strings.HasSuffix(got, "BackendKeyData ready:I") {
		t.Errorf("replies: %s", got)
	}

	dial(t, s.Settings.Postgres).expect("FATAL:0A000 closed", startup(2<<16))
	for _, packet := range []string{"GET / HTTP/1.1\r\n", "\x00\x00\x00\x04", "\x00\x00\x00\x0c\x00\x03\x00\x00user", "\x00\x00\x00\x08\x00\x03\x00\x00"} {
		w := dial(t, s.Settings.Postgres)
		if _, err := io.WriteString(w.conn, packet); err != nil {
			t.Fatal(err)
		}
		w.expect("FATAL:08P01")
	}
	w = dial(t, s.Settings.Postgres)
	w.expect("AuthenticationCleartextPassword", startup(pgproto3.ProtocolVersion30))
	if _, err := w.conn.Write(binary.BigEndian.AppendUint32([]byte{'p'}, 1<<30)); err != nil {
		t.Fatal(err)
	}
	w.expect("FATAL:08P01 closed")
}
