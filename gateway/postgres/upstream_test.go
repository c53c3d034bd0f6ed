package postgres_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

// selfSigned returns a certificate that is its own authority, and its key.
func selfSigned(t *testing.T, name string) (certificate, key []byte) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		t.Fatal(err)
	}
	if key, err = x509.MarshalPKCS8PrivateKey(private); err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestUpstreamLogins(t *testing.T) {
	t.Parallel()
	serverCertificate, serverKey := selfSigned(t, "localhost")
	clientCertificate, clientKey := selfSigned(t, "by_certificate")
	stranger, _ := selfSigned(t, "localhost")
	server, err := scratchpg.Start(t.Context(), scratchpg.Options{
		Settings: []string{"ssl=on", "ssl_ca_file=clients.crt"},
		Files: map[string][]byte{
			"server.crt": serverCertificate, "server.key": serverKey, "clients.crt": clientCertificate,
			"pg_hba.conf": []byte("hostssl all by_certificate 127.0.0.1/32 cert\nhost all by_md5 127.0.0.1/32 md5\n" +
				"host all all 127.0.0.1/32 scram-sha-256\nlocal all all scram-sha-256\n"),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	err = server.Exec(t.Context(), server.URL("postgres", server.Password, "postgres"), fmt.Sprintf(`
		create role by_scram login password '%[1]s'; create role writer login password '%[1]s'; create role by_certificate login;
		set password_encryption = md5; create role by_md5 login password '%[1]s'`, pgtest.Password))
	if err != nil {
		t.Fatal(err)
	}

	file := func(content []byte) string { return gatewaytest.File(t, string(content)) }
	hcl := fmt.Sprintf("agent \"coder\" {}\nagent \"reader\" {}\ncredential \"client_certificate\" \"by_certificate\" {\n user = \"by_certificate\"\n certificate = file(%q)\n key = file(%q)\n}\n",
		file(clientCertificate), file(clientKey))
	for name, login := range map[string][2]string{
		"by_scram": {"by_scram", pgtest.Password}, "by_md5": {"by_md5", pgtest.Password}, "writer": {"writer", pgtest.Password}, "wrong": {"by_scram", "not-the-password"},
	} {
		hcl += fmt.Sprintf("credential \"password\" %q {\n user = %q\n secret = file(%q)\n}\n", name, login[0], file([]byte(login[1])))
	}
	named := fmt.Sprintf("localhost:%d", server.Port)
	trusting := fmt.Sprintf("ca_file = %q\n", file(serverCertificate))
	mistrusting := fmt.Sprintf("ca_file = %q\n", file(stranger))
	cases := []struct{ name, address, credential, more, want string }{
		{"verified", named, "by_scram", trusting, "by_scram true"},
		{"wrong-authority", named, "by_scram", mistrusting, ""},
		{"wrong-name", server.Address(), "by_scram", trusting, ""},
		{"no-authority", named, "by_scram", `sslmode = "verify-full"`, ""},
		{"verify-ca", server.Address(), "by_scram", trusting + `sslmode = "verify-ca"`, "by_scram true"},
		{"verify-ca-wrong", named, "by_scram", mistrusting + `sslmode = "verify-ca"`, ""},
		{"require", named, "by_scram", `sslmode = "require"`, "by_scram true"},
		{"disable", named, "by_scram", `sslmode = "disable"`, "by_scram false"},
		{"md5", named, "by_md5", "", "by_md5 true"},
		{"certificate", named, "by_certificate", trusting, "by_certificate true"},
		{"socket", fmt.Sprintf("%s/.s.PGSQL.%d", server.Dir, server.Port), "by_scram", "", "by_scram false"},
		{"wrong-password", named, "wrong", "", ""},
		{"dead", gatewaytest.FreeAddress(t), "by_scram", "", ""},
		{"two-logins", named, "by_scram", "write_credential = credential.writer", "by_scram true"},
	}
	for _, c := range cases {
		hcl += fmt.Sprintf("endpoint \"postgres\" %q {\n address = %q\n database = \"postgres\"\n credential = credential.%s\n %s\n}\n", c.name, c.address, c.credential, c.more)
		hcl += fmt.Sprintf("allow %q {\n endpoints = [endpoint.%[1]s]\n verbs = [\"select\"]\n}\n", c.name)
	}
	hcl += "allow \"write\" {\n endpoints = [endpoint.two-logins, endpoint.verified]\n agents = [agent.coder]\n verbs = [\"call\"]\n}"
	g := gatewaytest.Start(t, hcl)

	const whoAmI = "select current_user || ' ' || ssl from pg_stat_ssl where pid = pg_backend_pid()"
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if c.want != "" {
				wantValue(t, pgtest.Connect(t, g.DatabaseURL("reader", c.name)), whoAmI, c.want)
				return
			}
			_, err := pgconn.Connect(t.Context(), g.DatabaseURL("reader", c.name))
			if reply := wantCode(t, err, "08001"); strings.Contains(reply.Message, "by_scram") || !strings.Contains(g.Logs(), "endpoint="+c.name+" ") {
				t.Errorf("the agent was told %q, and the operator:\n%s", reply.Message, g.Logs())
			}
		})
	}
	wantValue(t, pgtest.Connect(t, g.DatabaseURL("coder", "two-logins")), whoAmI, "writer true")

	conn := pgtest.Connect(t, g.DatabaseURL("coder", "verified"))
	done := inBackground(func() error { return run(t.Context(), conn, "select pg_sleep(60)") })
	gatewaytest.Eventually(t, "a cancel over TLS", func() bool { return conn.CancelRequest(t.Context()) == nil && len(done) > 0 })
	wantCode(t, <-done, "57014")
}

func TestLostUpstream(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t, shopSchema)
	tap := gatewaytest.NewTap(t, db.Address())
	g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, db, tap.Address, "")+shopRules)
	w := hijack(t, g.DatabaseURL("reader", "db"))
	tap.Cut()
	w.expect("FATAL:08006 closed")

	db.Run(t, "create view newer as select 7") // so that the catalog's own connection is needed again
	conn := pgtest.Connect(t, g.DatabaseURL("reader", "db"))
	wantValue(t, conn, "select * from newer", "7")

	db.Run(t, fmt.Sprintf("select pg_terminate_backend(%d)", conn.PID()))
	_, err := conn.ReceiveMessage(t.Context())
	wantCode(t, err, "57P01")
}

// A slowWriter makes pgconn start a background read during the login.
type slowWriter struct{ net.Conn }

func (c slowWriter) Write(p []byte) (int, error) {
	if p[0] == 'p' {
		defer time.Sleep(40 * time.Millisecond)
	}
	return c.Conn.Write(p)
}

func TestLoginSurvivesSlowWrites(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	g := gatewaytest.StartWith(t, gatewaytest.PostgresEndpoint(t, db, db.Address(), "")+shopRules, gateway.Dialer{
		Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return slowWriter{conn}, err
		},
	})
	wantValue(t, pgtest.Connect(t, g.DatabaseURL("reader", "db")), "select 1", "1")
}
