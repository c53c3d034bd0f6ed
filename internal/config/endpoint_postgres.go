package config

import (
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// Postgres is what an endpoint of kind "postgres" adds to its one host.
type Postgres struct {
	Database string
	SSLMode  string
	Limits   sql.Limits

	// MaxAgentConnections, if set, replaces the limit that the server's own imply.
	MaxAgentConnections int64

	// WriteCredential, if set, is used for agents that some rule lets write.
	WriteCredential *Credential
}

// MayWrite reports whether any rule could let the agent change the endpoint's
// database, with a token that has these profiles.
func (c *Config) MayWrite(agent, endpoint string, profiles []string) bool {
	writes := func(verb *policy.VerbSpec) bool { return verb.Class != policy.Read && verb.Verb != "set" }
	return c.Policy.Grants(agent, endpoint, writes, profiles...)
}

// SSLModes are libpq's, and mean the same.
var SSLModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

func decodePostgres(b *block, e *Endpoint) {
	e.CAFile = b.path("ca_file", "")
	b.require("address", `"db.internal:5432"`)
	b.require("credential", "credential.NAME")
	host := b.postgresHost()
	sslMode := "verify-full"
	if host.IsSocket() || IsLoopback(host.Name) {
		sslMode = "prefer"
	}
	if e.CAFile != "" {
		sslMode = "verify-full"
	}
	logsIn := func(c *Credential) bool { return c.Database != nil }
	e.Hosts = []Host{host}
	e.Vocabularies = []*policy.Vocabulary{sql.Vocabulary}
	e.Credential = b.credential("credential", e, logsIn)
	e.Postgres = &Postgres{
		Database:        b.text("database", e.Name),
		SSLMode:         b.oneOf("sslmode", sslMode, SSLModes...),
		WriteCredential: b.credential("write_credential", e, logsIn),
		Limits: sql.Limits{
			Statement:         b.serverLimit("statement_timeout", 15*time.Minute),
			Lock:              b.serverLimit("lock_timeout", 30*time.Second),
			IdleInTransaction: b.serverLimit("idle_in_transaction_timeout", 5*time.Minute),
		},
	}
	e.Postgres.MaxAgentConnections = b.count("max_agent_connections", 0)
	if idle := e.Postgres.Limits.IdleInTransaction; idle != 0 && idle <= approvals.MaxWaitInTransaction {
		b.fail(b.at("idle_in_transaction_timeout"), "a hold inside a transaction waits up to %v, so this must be longer", approvals.MaxWaitInTransaction)
	}
}

func (b *block) postgresHost() Host {
	address := b.text("address", "localhost")
	if filepath.IsAbs(address) {
		if !strings.HasPrefix(filepath.Base(address), ".s.PGSQL.") {
			address = filepath.Join(address, ".s.PGSQL.5432")
		}
		return Host{Name: address}
	}
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		name, port = strings.Trim(address, "[]"), "5432"
	}
	host := NewHost(name, port)
	if !validHostName(host.Name) || !validPort(port) {
		b.fail(b.at("address"), `address is a host and port such as "db.internal:5432", or the path of a Unix socket; `+"`wirelatch init --postgres URL` converts a URL")
	}
	return host
}

func (b *block) serverLimit(name string, fallback time.Duration) time.Duration {
	const most = 24 * 24 * time.Hour // the server counts milliseconds in 32 bits
	limit := b.duration(name, fallback)
	if limit > most {
		b.fail(b.at(name), `%s can be %v at most; "0" means no limit`, name, most)
	}
	return limit
}
