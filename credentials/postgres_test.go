package credentials_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

func TestPostgresLogins(t *testing.T) {
	t.Parallel()
	server, client, stranger := selfSigned(t, "server", time.Hour), selfSigned(t, "by_certificate", time.Hour), selfSigned(t, "by_certificate", time.Hour)
	db, err := scratchpg.Start(t.Context(), scratchpg.Options{
		Settings: []string{"ssl=on", "ssl_ca_file=clients.crt"},
		Files: map[string][]byte{
			"server.crt": []byte(server.certificate), "server.key": []byte(server.key), "clients.crt": []byte(client.certificate),
			"pg_hba.conf": []byte("hostssl all by_certificate all cert\nhost all by_iam all trust\nhost all all all scram-sha-256\nlocal all all scram-sha-256\n"),
		},
	})
	check(t, err)
	t.Cleanup(func() { check(t, db.Stop()) })
	check(t, db.Exec(t.Context(), db.URL("postgres", db.Password, "postgres"),
		"create role by_certificate login; create role by_iam login; create role by_password login password '"+realKey+"'"))
	direct := fmt.Sprint("127.0.0.1:", db.Port)
	rds, tokens := startRDS(t, server, direct)

	certificate := func(p pair) string {
		return "certificate = " + secretFile(t, p.certificate) + "\nkey = " + secretFile(t, p.key)
	}
	iam := func(region string) string {
		return fmt.Sprintf("user = \"by_iam\"\nregion = %q\n%s", region, awsAttributes(t))
	}
	logins := []struct{ name, kind, attributes, address string }{
		{"by_password", "password", "user = \"by_password\"\nsecret = " + secretFile(t, realKey), direct},
		{"by_certificate", "client_certificate", certificate(client), direct},
		{"by_iam", "rds_iam", iam("eu-west-1"), rds},
		{"wrong_password", "password", "user = \"by_password\"\nsecret = " + secretFile(t, "a-wrong-secret"), direct},
		{"wrong_certificate", "client_certificate", certificate(stranger), direct},
		{"wrong_region", "rds_iam", iam("us-east-1"), rds},
	}
	config := "agent \"coder\" {}\n"
	for _, login := range logins {
		config += fmt.Sprintf(`
			credential %[2]q %[1]q {
				%[3]s
			}
			endpoint "postgres" %[1]q {
				address    = %[4]q
				database   = "postgres"
				ca_file    = %[5]q
				credential = credential.%[1]s
			}
			allow %[1]q {
				endpoints = [endpoint.%[1]s]
				verbs     = ["@read"]
			}
		`, login.name, login.kind, login.attributes, login.address, gatewaytest.File(t, server.certificate))
	}
	a := &agent{Gateway: gatewaytest.Start(t, config), t: t}
	for _, login := range logins {
		conn, err := pgconn.Connect(t.Context(), a.DatabaseURL("coder", login.name))
		fmt.Fprintf(&a.received, "%+v\n", err)
		if (err != nil) != strings.HasPrefix(login.name, "wrong") {
			t.Errorf("%s: %v", login.name, err)
		}
		if err != nil {
			continue
		}
		if user := pgtest.Value(t, conn, "select current_user -- "+realKey); user != login.name {
			t.Errorf("%s logged in as %s", login.name, user)
		}
		check(t, conn.Close(t.Context()))
	}
	a.expectNoLeak(append(tokens(), realKey, "a-wrong-secret", lineOf(client.key), lineOf(stranger.key), awsID, awsSecret, awsSession)...)
}

// startRDS stands before a real server, and lets in only an IAM token sent inside TLS.
func startRDS(t *testing.T, identity pair, server string) (address string, tokens func() []string) {
	certificate, err := tls.X509KeyPair([]byte(identity.certificate), []byte(identity.key))
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	var (
		mu   sync.Mutex
		seen []string
	)
	admit := func(raw net.Conn) {
		defer raw.Close()
		first, _ := pgproto3.NewBackend(raw, raw).ReceiveStartupMessage()
		if _, secure := first.(*pgproto3.SSLRequest); !secure {
			return
		}
		_, _ = io.WriteString(raw, "S")
		conn := tls.Server(raw, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
		backend := pgproto3.NewBackend(conn, conn)
		first, _ = backend.ReceiveStartupMessage()
		backend.Send(&pgproto3.AuthenticationCleartextPassword{})
		_ = backend.Flush()
		second, _ := backend.Receive()
		startup, _ := first.(*pgproto3.StartupMessage)
		token, _ := second.(*pgproto3.PasswordMessage)
		if startup == nil || token == nil {
			return
		}
		mu.Lock()
		seen = append(seen, token.Password)
		mu.Unlock()
		if !verifyRDS(token.Password, listener.Addr().String(), startup.Parameters["user"]) {
			backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: "PAM authentication failed: " + token.Password})
			_ = backend.Flush()
			return
		}
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		greeting, _ := startup.Encode(nil)
		_, _ = upstream.Write(greeting)
		go func() {
			_, _ = io.Copy(upstream, conn)
			upstream.Close()
		}()
		_, _ = io.Copy(conn, upstream)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go admit(conn)
		}
	}()
	return listener.Addr().String(), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return seen[:len(seen):len(seen)]
	}
}

// verifyRDS checks a token as RDS does.
func verifyRDS(token, address, user string) bool {
	signed, err := url.Parse("https://" + token)
	if err != nil {
		return false
	}
	query := signed.Query()
	signature, date := query.Get("X-Amz-Signature"), query.Get("X-Amz-Date")
	query.Del("X-Amz-Signature")
	scope := date[:min(8, len(date))] + "/eu-west-1/rds-db/aws4_request"
	canonical := strings.Join([]string{"GET", "/", canonicalQuery(query), "host:" + address, "", "host", sum(nil)}, "\n")
	return signature == awsSignature("AWS4-HMAC-SHA256", date, scope, sum([]byte(canonical))) && isRecent(date) && signed.Host == address &&
		query.Get("X-Amz-Credential") == awsID+"/"+scope && query.Get("X-Amz-Security-Token") == awsSession &&
		query.Get("Action") == "connect" && query.Get("DBUser") == user && query.Get("X-Amz-Expires") == "900"
}
