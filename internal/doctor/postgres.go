package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/gateway/postgres"
	"github.com/wirelatch/wirelatch/internal/config"
)

// hostPowers reach past the database, to the server's files and programs.
var hostPowers = []string{"SUPERUSER", "pg_execute_server_program", "pg_write_server_files", "pg_read_server_files"}

func checkPostgres(ctx context.Context, p *patient, endpoint *config.Endpoint) []Finding {
	writer, someWrite := endpoint.Postgres.WriteCredential, false
	for agent := range p.config.Agents {
		someWrite = someWrite || p.config.MayWrite(agent, endpoint.Name, nil)
	}
	findings := p.logIn(ctx, endpoint, endpoint.Credential, someWrite && writer == nil)
	switch {
	case writer == nil:
		return findings
	case p.lacks(ctx, writer):
		return append(findings, untried()...)
	}
	return append(findings, p.logIn(ctx, endpoint, writer, true)...)
}

// logIn tries one of the endpoint's credentials, and weighs its role.
func (p *patient) logIn(ctx context.Context, endpoint *config.Endpoint, credential *config.Credential, needsWrites bool) []Finding {
	permit, writes := p.examiner.Permit(endpoint), credential == endpoint.Postgres.WriteCredential
	if _, err := permit.DatabaseLogin(ctx, writes); err != nil {
		return []Finding{refusedLogin(credential, err)}
	}
	role, err := postgres.ReadRole(ctx, permit, endpoint, writes)
	if err != nil {
		return []Finding{loginFailure(endpoint, credential, err)}
	}
	const advice = "Use a role that has only what the rules allow, so that the database refuses whatever the policy misses."
	findings := []Finding{found(Passed, "it logs in to database %q as %q, on PostgreSQL %s", endpoint.Postgres.Database, role.Name, role.ServerVersion)}
	powers := strings.Join(role.Powers, ", ")
	switch {
	case slices.Contains(role.Powers, "SUPERUSER"):
		return append(findings, found(Failed, "role %q is a superuser or can become one, and so can run programs on the server", role.Name).mend(advice))
	case slices.ContainsFunc(role.Powers, func(power string) bool { return slices.Contains(hostPowers, power) }):
		return append(findings, found(Failed, "role %q can reach the server's own files or programs, with %s", role.Name, powers).mend(advice))
	case powers != "":
		return append(findings, found(Warning, "role %q has %s", role.Name, powers).mend(advice))
	case role.Writes && !needsWrites:
		return append(findings, found(Warning, "role %q can change tables, though it serves only agents that may not", role.Name).mend(advice))
	}
	return findings
}

func loginFailure(endpoint *config.Endpoint, credential *config.Credential, err error) Finding {
	at := config.Position(endpoint.At)
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered && strings.Contains(err.Error(), "server refused TLS"):
		return found(Failed, "the server has no TLS, which sslmode %q needs", endpoint.Postgres.SSLMode).mend(`Turn on ssl in the server. On a network that you trust, set sslmode = "prefer" at %s.`, at)
	case !answered:
		return unreachable(endpoint, err)
	case refusal.Code == "3D000":
		return found(Failed, "%s", refusal.Message).mend("Set database, at %s, to one that exists.", at)
	case strings.Contains(refusal.Message, "pg_hba.conf"):
		return found(Failed, "%s", refusal.Message).mend("Add a line for this machine to the server's pg_hba.conf.")
	case strings.HasPrefix(refusal.Code, "28"):
		return refusedLogin(credential, errors.New(refusal.Message))
	}
	return found(Failed, "%v", refusal).mend("See the server's log.")
}
