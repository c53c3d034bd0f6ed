package agentenv

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
)

// directPostgresVariables describe a connection to the real server. Left set,
// each would win over PGHOST, or ask for a login that the gateway does not offer.
var directPostgresVariables = strings.Fields(`
	PGCHANNELBINDING PGCLUSTER PGGSSENCMODE PGHOSTADDR PGMINPROTOCOLVERSION PGOPTIONS PGPASSFILE
	PGREQUIREAUTH PGREQUIREPEER PGREQUIRESSL PGSERVICE PGSERVICEFILE PGSSLCERT PGSSLCERTMODE PGSSLCRL
	PGSSLCRLDIR PGSSLKEY PGSSLNEGOTIATION PGSSLPASSWORD PGSSLROOTCERT PGTARGETSESSIONATTRS`)

func addPostgres(b *builder) {
	// For a database that this agent may not use, these hold someone else's login.
	for _, endpoint := range b.config.Endpoints {
		if endpoint.Postgres != nil {
			b.Unset = append(b.Unset, "DATABASE_URL", "PGPASSWORD", config.VariableName(endpoint.Name, "DATABASE_URL"))
		}
	}
	databases := slices.DeleteFunc(slices.Clone(b.endpoints), func(e *config.Endpoint) bool { return e.Postgres == nil })
	if len(databases) == 0 {
		return
	}
	const origin = "the Postgres listener"
	address, needsTLS := b.config.Gateway.AgentAddress(b.config.Gateway.Postgres)
	host, port, _ := net.SplitHostPort(address) // the configuration has checked it
	query := url.Values{"sslmode": {"disable"}}
	if needsTLS {
		query = url.Values{"sslmode": {"verify-full"}, "sslrootcert": {b.caFile}}
		b.set(origin, b.caFile, "PGSSLROOTCERT")
	}
	urlOf := func(database *config.Endpoint) string {
		u := url.URL{Scheme: "postgres", User: b.login(), Host: address, Path: database.Name}
		u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // libpq reads + as itself
		return u.String()
	}
	b.set(origin, urlOf(databases[0]), "DATABASE_URL")
	if len(databases) > 1 {
		for _, database := range databases {
			b.set(fmt.Sprintf("endpoint %q (%s)", database.Name, config.Position(database.At)), urlOf(database), config.VariableName(database.Name, "DATABASE_URL"))
		}
	}
	b.set(origin, host, "PGHOST")
	b.set(origin, port, "PGPORT")
	b.set(origin, b.agent, "PGUSER")
	b.set(origin, b.token, "PGPASSWORD")
	b.set(origin, databases[0].Name, "PGDATABASE")
	b.set(origin, query.Get("sslmode"), "PGSSLMODE")
	b.Unset = append(b.Unset, directPostgresVariables...)
}
