package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	poolSize       = 16
	connectTimeout = 3 * time.Second

	// A replica that freezes or is cut off must not keep its locks.
	sessionSettings = `SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '15s'; SET default_transaction_isolation = 'read committed'`
)

// Connect opens the PostgreSQL database that replicas share, and creates or
// updates its tables. No error repeats the URL.
func Connect(ctx context.Context, address string) (*Replica, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	r := &Replica{config: config, id: strings.ToLower(rand.Text()), born: time.Now(), hurry: make(chan struct{}, 1), next: newRound()}
	config.ConnectTimeout, config.DialFunc = connectTimeout, r.lines.dial
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, sessionSettings).Close() }
	r.DB = stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(_ context.Context, conn stdlib.ShouldPingParams) bool {
		// Whatever ended the follower's connections has probably ended those in the pool.
		return conn.IdleDuration > min(time.Second, time.Since(r.born)-time.Duration(r.failed.Load()))
	}))
	r.DB.SetMaxOpenConns(poolSize)
	r.DB.SetMaxIdleConns(poolSize)
	r.DB.SetConnMaxIdleTime(time.Minute)
	if err := r.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the shared state: %w", err), r.DB.Close())
	}
	return r, nil
}

func (r *Replica) migrate(ctx context.Context) error {
	unlock, err := r.Lock(ctx, "schema")
	if err != nil {
		return err
	}
	defer unlock()
	if err := migrate(ctx, r.DB, goose.DialectPostgres, "migrations", goose.DefaultTablename); err != nil {
		return err
	}
	return migrate(ctx, r.DB, goose.DialectPostgres, "postgres", "goose_replicas_version")
}

// parseURL spells out what the driver would take from PG* variables, which in an
// operator's shell may be those that `wirelatch env` printed.
func parseURL(address string) (*pgx.ConnConfig, error) {
	malformed := errors.New("state must give a URL such as postgres://USER:PASSWORD@HOST/DATABASE, with special characters in the password percent-encoded")
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "postgres" && parsed.Scheme != "postgresql") || len(parsed.Path) < 2 {
		return nil, malformed
	}
	query, host := parsed.Query(), parsed.Hostname()
	if query.Has("host") {
		host = query.Get("host")
	}
	if host == "" {
		return nil, malformed
	}
	defaults := map[string]string{"sslmode": "verify-full", "sslrootcert": "", "target_session_attrs": "read-write", "application_name": "wirelatch state"}
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || host == "localhost" || strings.HasPrefix(host, "/") {
		defaults["sslmode"] = "prefer"
	}
	if parsed.Port() == "" {
		defaults["port"] = "5432"
	}
	for name, value := range defaults {
		if !query.Has(name) {
			query.Set(name, value)
		}
	}
	parsed.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(parsed.String())
	if err != nil {
		return nil, errors.New("the URL that state gives has a parameter that cannot be used; check sslmode, and the files that it names")
	}
	return config, nil
}

// lines are the open connections to the database.
type lines struct{ open sync.Map }

type line struct {
	net.Conn
	of *lines
}

func (l *line) Close() error {
	l.of.open.Delete(l)
	return l.Conn.Close()
}

func (ls *lines) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l := &line{conn, ls}
	ls.open.Store(l, nil)
	return l, nil
}

// cut fails every statement that waits on a database which has gone silent.
func (ls *lines) cut() {
	for l := range ls.open.Range {
		_ = l.(*line).Close() // its user hears of it
	}
}
