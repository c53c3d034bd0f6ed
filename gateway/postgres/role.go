package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A Role is what the database lets one of the gateway's logins do.
type Role struct {
	Name, ServerVersion string

	// Powers are those beyond its tables that it has, or can take with SET ROLE:
	// attributes such as SUPERUSER, and roles such as pg_read_server_files.
	Powers []string

	// Writes says that it can change some table's rows.
	Writes bool
}

const roleQuery = `
SELECT current_user,
  (SELECT pg_catalog.string_agg(DISTINCT power, ',' ORDER BY power)
   FROM pg_catalog.pg_roles r, pg_catalog.unnest(ARRAY[
     CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN rolcreaterole THEN 'CREATEROLE' END, CASE WHEN rolcreatedb THEN 'CREATEDB' END,
     CASE WHEN rolreplication THEN 'REPLICATION' END, CASE WHEN rolbypassrls THEN 'BYPASSRLS' END,
     CASE WHEN rolname IN ('pg_execute_server_program', 'pg_read_server_files', 'pg_write_server_files', 'pg_write_all_data',
       'pg_signal_backend', 'rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin') THEN rolname::pg_catalog.text END]) power
   WHERE pg_catalog.pg_has_role(r.oid, 'MEMBER')),
  EXISTS (SELECT FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
   WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)'
     AND (pg_catalog.has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR pg_catalog.has_any_column_privilege(c.oid, 'INSERT, UPDATE')))`

// ReadRole logs in as a session that writes would, or as one that does not.
func ReadRole(ctx context.Context, permit *gateway.Permit, endpoint *config.Endpoint, writes bool) (Role, error) {
	conn, err := upstream{permit: permit, endpoint: endpoint, writes: writes}.connect(ctx, map[string]string{"application_name": "wirelatch doctor", "client_encoding": "UTF8"})
	if err != nil {
		return Role{}, err
	}
	defer func() { _ = conn.Close(ctx) }() // all that is needed has been read
	results, err := conn.Exec(ctx, roleQuery).ReadAll()
	if err != nil {
		return Role{}, err
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 3 {
		return Role{}, errors.New("the server did not describe the role")
	}
	row := results[0].Rows[0]
	version, _, _ := strings.Cut(conn.ParameterStatus("server_version"), " ")
	return Role{
		Name: string(row[0]), ServerVersion: version, Writes: string(row[2]) == "t",
		Powers: strings.FieldsFunc(string(row[1]), func(r rune) bool { return r == ',' }),
	}, nil
}
