package postgres

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/rawconn"
)

// An upstream is an admitted session's way to its database.
type upstream struct {
	permit   *gateway.Permit
	endpoint *config.Endpoint
	writes   bool
}

// baseConfig spells out all that pgconn would take from this process's PG*
// variables, which may well point at the gateway itself.
var baseConfig = sync.OnceValues(func() (*pgconn.Config, error) {
	return pgconn.ParseConfig("host=upstream port=5432 user=none password=none dbname=none passfile='' connect_timeout=0 " +
		"sslmode=disable sslrootcert='' sslcert='' sslkey='' sslcertmode=allow sslnegotiation=postgres channel_binding=prefer " +
		"require_auth='' target_session_attrs=any min_protocol_version=3.0 max_protocol_version=3.0")
})

func (u upstream) host() config.Host { return u.endpoint.Hosts[0] }

func (u upstream) connect(ctx context.Context, settings map[string]string) (*pgconn.PgConn, error) {
	base, err := baseConfig()
	if err != nil {
		return nil, err
	}
	login, err := u.permit.DatabaseLogin(ctx, u.writes)
	if err != nil {
		return nil, err
	}
	attempts, err := u.encryptions(login.Certificate)
	if err != nil {
		return nil, err
	}
	cfg := base.Copy()
	cfg.Host, cfg.Database, cfg.RuntimeParams = u.host().Name, u.endpoint.Postgres.Database, settings
	if port, err := strconv.ParseUint(u.host().Port, 10, 16); err == nil {
		cfg.Port = uint16(port) // for error messages: the permit does the dialling
	}
	cfg.User, cfg.Password = login.User, login.Password.Reveal()
	cfg.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	cfg.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := u.permit.Dial(ctx, u.host())
		if err != nil {
			return nil, err
		}
		return rawconn.Wrap(conn), nil
	}
	cfg.TLSConfig, cfg.Fallbacks = attempts[0], nil
	for _, attempt := range attempts[1:] {
		cfg.Fallbacks = append(cfg.Fallbacks, &pgconn.FallbackConfig{Host: cfg.Host, Port: cfg.Port, TLSConfig: attempt})
	}
	return pgconn.ConnectConfig(ctx, cfg)
}

// encryptions lists the ways to try, as libpq reads sslmode. nil is no TLS.
func (u upstream) encryptions(certificate *tls.Certificate) ([]*tls.Config, error) {
	mode := u.endpoint.Postgres.SSLMode
	if mode == "disable" || u.host().IsSocket() {
		return []*tls.Config{nil}, nil
	}
	secure, err := u.permit.UpstreamTLS(u.host())
	if err != nil {
		return nil, err
	}
	if certificate != nil {
		secure.Certificates = []tls.Certificate{*certificate}
	}
	secure.InsecureSkipVerify = mode != "verify-full"
	if secure.InsecureSkipVerify && (mode == "verify-ca" || secure.RootCAs != nil) {
		secure.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state, secure.RootCAs) }
	}
	switch mode {
	case "allow":
		return []*tls.Config{nil, secure}, nil
	case "prefer":
		return []*tls.Config{secure, nil}, nil
	default:
		return []*tls.Config{secure}, nil
	}
}

// verifyChain checks who vouches for the server, but not its name.
func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
