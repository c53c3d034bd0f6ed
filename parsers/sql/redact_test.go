package sql_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

func TestRedact(t *testing.T) {
	for _, text := range []string{
		`create role a login password 'CANARY' valid until 'KEPT'`,
		`select 'KEPT'; ALTER USER a ENCRYPTED PASSWORD /* x */ E'CAN\'ARY'`,
		`alter role KEPT password $x$CANARY$x$`,
		"alter role KEPT password 'CAN'\n'ARY'",
		`alter role KEPT password U&'CANARY'`,
		`create user mapping for a server s options (user 'KEPT', "password" 'CANARY')`,
		`alter server s options (set host 'KEPT', add sslpassword 'CANARY', secret_access_key 'CANARY')`,
		`create subscription s connection 'host=KEPT password=CANARY' publication p`,
		`alter subscription s connection 'password = ''CAN ARY'' host=KEPT'`,
		`alter system set primary_conninfo = 'postgres://a:CANARY@KEPT/db'`,
		`select * from dblink('password=CANARY', 'select KEPT') as (a int)`,
		`select dblink_exec('KEPT', 'alter role a password ''CANARY''')`,
		`do $$ begin create role a password 'CANARY'; perform 'KEPT'; end $$`,
		`do 'begin execute ''alter role a password ''''CANARY''''''; perform KEPT; end'`,
		`do $$ begin execute format('alter role a password %L', 'CANARY'); perform 'KEPT'; end $$`,
		`do $$ begin execute 'alter role a password ' || quote_literal('CANARY'); perform 'KEPT'; end $$`,
		`update t set hash = crypt('CANARY', gen_salt('bf')) where token = 'KEPT'`,
		`select PGP_SYM_DECRYPT(decode('KEPT', 'hex'), 'CANARY')`,
		`set local app.password to 'CANARY'; update t set token = 'KEPT'`,
		`set "app.api_key" = $$CANARY$$; select 'KEPT'`,
		`alter database KEPT set app.jwt_secret to 'CANARY'`,
		`select set_config('app.secret', 'CANARY', true), set_config('app.user', 'KEPT', true)`,
		`do $$ declare password text := 'CANARY'; begin perform 'KEPT'; end $$`,
	} {
		got := parse(t, text).Redact(text)
		if strings.Contains(got, "CAN") || strings.Contains(got, "ARY") || !strings.Contains(got, "KEPT") {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, text := range []string{
		`creat role KEPT password 'CANARY'`, `create role KEPT password 'CANARY`, `create role KEPT password "CANARY"`,
		`create role KEPT with password = 'CANARY'`, `create role KEPT password CANARY`, `create user KEPT identified by 'CANARY'`,
	} {
		if got := sql.RedactUnparsed(text); strings.Contains(got, "CANARY") || !strings.Contains(got, "KEPT") {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, text := range []string{
		`select 'password=x', password from t`, `alter role a password null`, `alter table t add password text default 'none'`,
		`do $$ begin update t set password = null where a = 'b'; end $$`,
	} {
		if got := parse(t, text).Redact(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
	if !parse(t, "select dblink_connect($1)").HidesParams() || parse(t, "select $1").HidesParams() {
		t.Error("only a connection string's parameters are hidden")
	}
}
