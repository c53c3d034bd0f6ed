package sql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/parsers/sql"
)

var strict = sql.Settings{
	SearchPath: "public", User: pgtest.User, ClientEncoding: "UTF8", ReadOnly: true,
	Limits: sql.Limits{Statement: 30 * time.Second, Lock: 5 * time.Second},
}

func TestSettings(t *testing.T) {
	const refused = "refused 42501"
	for text, want := range map[string]string{
		"set application_name = 'a'; set datestyle = iso, mdy; set time zone interval '1' hour; set names 'utf-8'":       "",
		"set standard_conforming_strings = true; set row_security = off; set idle_in_transaction_session_timeout = 0":    "",
		"set transaction isolation level serializable, read only; set default_transaction_read_only to on":               "",
		"reset work_mem; reset role; set session authorization default; discard all":                                     "",
		"select set_config(name, 'view', false) from pg_settings where name = 'restrict_nonsystem_relation_kind'":        "",
		"select set_config('timezone', $1, true), pg_catalog.set_config('Jit'::text, 'off', false)":                      "",
		"set work_mem = '1GB'; set local app.tenant = 1; set role none":                                                  "set app.tenant, set role, set work_mem",
		"select set_config('ROLE', $1, true)":                                                                            "set role",
		"update pg_settings set setting = 'replica' where name = 'session_replication_role'":                             "set session_replication_role",
		`set "Standard_Conforming_Strings" = of`:                                                                         refused,
		"set backslash_quote = on":                                                                                       refused,
		"set names 'SJIS'":                                                                                               refused,
		"select set_config('client_encoding', $1, false)":                                                                refused,
		"select set_config($1, 'off', false)":                                                                            refused,
		"select set_config('jit'::varchar(1), 'off', false)":                                                             refused,
		"select set_config(name, 'off', false) from pg_settings":                                                         refused,
		"select set_config(name, 'off', false) from pg_settings where name = 'jit' or true":                              refused,
		"select set_config(name, 'off', false) from pg_settings s (a, name) where name = 'jit'":                          refused,
		"with pg_settings as (select 'jit' name) select set_config(name, '', true) from pg_settings where name = 'jit'":  refused,
		"update pg_settings set setting = 'off'":                                                                         refused,
		"merge into pg_settings using t on true when matched then update set setting = 'off'":                            refused,
		"set transaction_read_only = 0":                                                                                  refused,
		"reset transaction_read_only":                                                                                    refused,
		"set default_transaction_read_only = 'n'":                                                                        refused,
		"select set_config('transaction_read_only', null, true)":                                                         refused,
		"set statement_timeout = '0x0'":                                                                                  refused,
		"set statement_timeout = -0":                                                                                     refused,
		"select set_config('statement_timeout', $1, false)":                                                              refused,
		"prepare p as select set_config('statement_timeout', '0', false); execute p":                                     refused,
		"select set_config('statement_timeout', u&'0', false)":                                                           refused,
		"select set_config('lock_timeout', '1s', false); prepare p as select set_config('jit', 'on', false); execute p;": "",
	} {
		if got := describe(parse(t, text).Resolve(offline(strict))); got != want {
			t.Errorf("%s: %q, want %q", text, got, want)
		}
	}
}

// The server says what each rewritten statement really leaves in force.
func TestPinsHoldOnTheServer(t *testing.T) {
	server := pgtest.Connect(t, pgtest.New(t).OwnerURL())
	settings := strict
	settings.ResetUnpins = true
	const pin = "rollback; set statement_timeout = '30s'; set lock_timeout = '5s'; set default_transaction_read_only = on; commit; select 1"
	const show = "\n; select concat_ws(' ', current_setting('statement_timeout'), current_setting('lock_timeout'), " +
		"current_setting('transaction_read_only'), current_setting('default_transaction_read_only'))"
	for text, want := range map[string]string{
		"set statement_timeout = 0; set lock_timeout to 0":                      "30s 5s",
		"select 'é'; set statement_timeout=60000":                               "30s 5s",
		"set local statement_timeout = $$1h$$":                                  "30s 5s",
		"set statement_timeout = '10 s'; set lock_timeout = 250":                "10s 250ms",
		"set lock_timeout = '100us'":                                            "30s 1ms",
		"set lock_timeout = '0.001min'":                                         "30s 60ms",
		"select set_config('statement_timeout', '0'::text, false)":              "30s 5s",
		"reset statement_timeout; set local lock_timeout to default -- x":       "30s 5s",
		"reset default_transaction_read_only":                                   "30s 5s",
		"BEGIN READ WRITE":                                                      "30s 5s",
		"start transaction read only, read /* x */ write deferrable":            "30s 5s",
		"begin; set transaction read write":                                     "30s 5s",
		"set session characteristics as transaction read write, not deferrable": "30s 5s",
	} {
		plan := parse(t, text).Resolve(offline(settings))
		if plan.Problem != nil {
			t.Errorf("%s: %v", text, plan.Problem)
			continue
		}
		sent := text
		if plan.Rewrite != "" {
			sent = plan.Rewrite
		}
		pgtest.Value(t, server, pin)
		if got := pgtest.Value(t, server, sent+show); got != want+" on on" {
			t.Errorf("%s was sent as %s, which left %s", text, sent, got)
		}
	}
	if plan := parse(t, "select 1; discard all").Resolve(offline(settings)); !plan.Unpins || plan.Problem != nil {
		t.Errorf("DISCARD ALL: %+v", plan)
	}
	if plan := parse(t, "reset all; select 1").Resolve(offline(settings)); plan.Problem == nil {
		t.Error("a statement may run with nothing pinned")
	}
	if plan := parse(t, "begin read write; set statement_timeout = 0").Resolve(offline(defaults)); plan.Rewrite != "" {
		t.Errorf("with no limits, sent %s", plan.Rewrite)
	}
}

func TestStartupSetting(t *testing.T) {
	for setting, want := range map[string]string{
		"DateStyle=ISO": "[] ISO", "client_encoding='utf-8'": "[] UTF8", "statement_timeout=0": "[] 30000", "lock_timeout=1s": "[] 1s",
		"role=admin": "[set role] admin", "client_encoding=SJIS": "refused", "default_transaction_read_only=off": "refused",
	} {
		name, value, _ := strings.Cut(setting, "=")
		effects, send, err := sql.StartupSetting(name, value, strict)
		if got := fmt.Sprint(effects, " ", send); err == nil && got != want || err != nil && want != "refused" {
			t.Errorf("%s: %s, %v; want %s", setting, got, err, want)
		}
	}
}
