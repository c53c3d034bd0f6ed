package calls

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

const maxRows = 1000

type sqlArguments struct {
	SQL      string `json:"sql" jsonschema:"one PostgreSQL statement"`
	Params   []any  `json:"params,omitempty" jsonschema:"the values of $1, $2 and so on"`
	Database string `json:"database,omitempty" jsonschema:"the endpoint's name, if there are several"`
}

func sqlTools() []Tool {
	return []Tool{
		newTool("sql_query", Reads, needs("postgres", "select"), func(r *Runner, ctx context.Context, in sqlArguments) Result { return r.sql(ctx, in, true) },
			fmt.Sprintf("Runs one statement in a read-only session. Returns the column names and up to %d rows, each as a JSON array of text.", maxRows)),
		newTool("sql_execute", Destroys, needs("postgres", "insert", "update", "delete", "truncate", "create", "alter", "drop", "grant", "call", "admin", "notify"),
			func(r *Runner, ctx context.Context, in sqlArguments) Result { return r.sql(ctx, in, false) },
			"Runs one statement that changes data or the schema, and commits it. Each call is a session of its own."),
	}
}

func chooseDatabase(outline *agentapi.Outline, name string) (string, error) {
	var names []string
	for _, endpoint := range outline.Endpoints {
		if endpoint.Kind == "postgres" {
			names = append(names, endpoint.Name)
		}
	}
	switch {
	case len(names) == 0:
		return "", errors.New("no rule lets you use a database; ask the operator to add one")
	case name != "":
		return name, nil
	case len(names) > 1:
		return "", fmt.Errorf("there are several databases; set database to one of %s", strings.Join(names, ", "))
	}
	return names[0], nil
}

var holdNotice = lazy.Regexp(`^wirelatch is waiting .*\(hold ([a-z0-9-]{1,20})\)$`)

func (r *Runner) sql(ctx context.Context, in sqlArguments, readOnly bool) Result {
	outline, err := r.Outline(ctx)
	if err != nil {
		return failure(err)
	}
	database, err := chooseDatabase(outline, in.Database)
	if err != nil {
		return failure(err)
	}
	address, needsTLS := r.client.Database(outline, database)
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return failed("The PG variables of this server's environment cannot be used. Start it with those that `wirelatch env` prints, or with none.")
	}
	if needsTLS {
		config.TLSConfig = client.Trusting(outline.CA)
		config.TLSConfig.ServerName = config.Host
	}
	config.RuntimeParams = map[string]string{"application_name": "wirelatch mcp", "client_encoding": "UTF8"}
	if readOnly { // the statement is alone in its session, so nothing can undo this first
		config.RuntimeParams["default_transaction_read_only"] = "on"
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if match := holdNotice().FindStringSubmatch(notice.Message); match != nil {
			noteHold(ctx, match[1])
		}
	}
	dial := config.DialFunc
	config.DialFunc = func(dialling context.Context, network, address string) (net.Conn, error) {
		if cause := context.Cause(ctx); errors.Is(cause, errHungUp) {
			return nil, cause // this is the driver's cancel request, which would withdraw the hold
		}
		return dial(dialling, network, address)
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return sqlFailure(err)
	}
	defer conn.Close(ctx)
	return readRows(conn.ExecParams(ctx, in.SQL, textParams(in.Params), nil, nil, nil), readOnly)
}

func textParams(values []any) [][]byte {
	params := make([][]byte, len(values))
	for i, value := range values {
		if text, ok := value.(string); ok {
			params[i] = []byte(text)
		} else if value != nil {
			params[i], _ = json.Marshal(value) // it was read from JSON
		}
	}
	return params
}

// readRows reads a change to its end, since hanging up would undo it.
func readRows(rows *pgconn.ResultReader, readOnly bool) Result {
	var (
		text  strings.Builder
		names []string
		shown int
		cut   string
	)
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, field := range rows.FieldDescriptions() {
		names = append(names, field.Name)
	}
	if names != nil {
		_ = encoder.Encode(names) // neither strings nor a builder can fail
	}
	for cut == "" && rows.NextRow() {
		row, size := make([]*string, len(names)), text.Len()
		for i, value := range rows.Values() {
			if size += len(value); value != nil && size <= maxReply {
				row[i] = new(string(value))
			}
		}
		if shown == maxRows || size > maxReply {
			cut = fmt.Sprintf("Only the first %d rows are shown. Select fewer rows or shorter columns to see the rest.", shown)
		} else {
			_ = encoder.Encode(row)
			shown++
		}
	}
	if cut != "" && readOnly {
		return Result{Summary: cut, Data: text.String()}
	}
	tag, err := rows.Close()
	if err != nil {
		return sqlFailure(err)
	}
	return Result{Summary: strings.TrimSpace(tag.String() + ". " + cut), Data: text.String()}
}

// sqlFailure treats the message as data, since a server's errors quote rows.
func sqlFailure(err error) Result {
	problem, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return failed("The gateway's Postgres listener gave no answer. Check that it runs, and whether a change went through before you retry.").with([]byte(err.Error()), false)
	}
	hint := "Correct the statement, which must be a single one; information_schema has the names of tables and columns."
	switch problem.Code {
	case "42501":
		hint = "It was refused; see what_may_i_do."
	case "25006":
		hint = "This session only reads; use sql_execute, if you have it."
	}
	message := strings.TrimSpace(strings.Join([]string{problem.Code + ": " + problem.Message, problem.Detail, problem.Hint}, "\n"))
	return failed("The statement did not run. %s", hint).with([]byte(message), false)
}
