package explain

import (
	"errors"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

const withoutCatalog = "This was judged without the live catalog: views, triggers, functions and the search path may add effects."

// readSQL resolves the text as the first message of a session with the server's default settings.
func readSQL(cfg *config.Config, q Question) (policy.Action, error) {
	endpoint, err := endpointFor(cfg, q, "SQL", func(e *config.Endpoint) bool { return e.Postgres != nil })
	if err != nil {
		return policy.Action{}, err
	}
	if q.Headers != nil || q.Body != "" {
		return policy.Action{}, errors.New("SQL has no headers or body")
	}
	action := policy.Action{Agent: q.Agent, Endpoint: endpoint.Name}
	var script *sql.Script
	if script, action.Problem = sql.NewParser().Parse(q.Action); action.Problem == nil {
		mayWrite := cfg.Policy.Grants(q.Agent, endpoint.Name, func(verb *policy.VerbSpec) bool { return verb.Class != policy.Read && verb.Verb != "set" })
		scope := sql.NewScope(sql.Settings{SearchPath: "public", ClientEncoding: "UTF8", ReadOnly: !mayWrite, Limits: endpoint.Postgres.Limits})
		plan := script.Resolve(sql.Context{Catalog: sql.Builtin(), Scope: scope})
		action.Effects, action.Problem = plan.Effects, plan.Problem
	}
	return action, nil
}
