package postgres_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

const showPins = "select concat_ws(' ', current_setting('transaction_read_only'), current_setting('statement_timeout'), current_setting('lock_timeout'))"

// startPooler returns the address of PgBouncer in front of the database.
func startPooler(t *testing.T, server *scratchpg.Server, settings string) string {
	t.Helper()
	pooler, err := server.StartPooler(t.Context(), pgtest.User, pgtest.Password, settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pooler.Stop() })
	return pooler.Address()
}

func TestPinsSurviveEveryReset(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t, shopSchema)
	const ignored = "ignore_startup_parameters = default_transaction_read_only, statement_timeout, lock_timeout, idle_in_transaction_session_timeout"
	for name, address := range map[string]string{
		"direct":                          db.Address(),
		"PgBouncer":                       startPooler(t, db.Server, ""),
		"PgBouncer that ignores the pins": startPooler(t, db.Server, ignored),
	} {
		g := gatewaytest.Start(t, gatewaytest.PostgresEndpoint(t, db, address, `statement_timeout = "1m"`)+shopRules)
		for _, attempt := range [][]string{
			{"select 1"},
			{"begin read write"},
			{"begin", "set transaction read write"},
			{"set session characteristics as transaction read write"},
			{"reset all"},
			{"discard all"},
			{"begin", "reset all"},
			{"begin", "reset all", "commit and chain"},
			{"begin", "reset all", "commit"},
			{"reset statement_timeout"},
			{"set statement_timeout = 0"},
			{"set statement_timeout to default"},
			{"set statement_timeout = '1h'", "set lock_timeout = 0"},
		} {
			t.Run(name+"/"+strings.Join(attempt, "; "), func(t *testing.T) {
				conn := pgtest.Connect(t, g.DatabaseURL("reader", "db"))
				var pipeline []message
				for _, text := range attempt {
					mustRun(t, conn, text)
					pipeline = append(pipeline, extended(text)...)
				}
				wantValue(t, conn, showPins, "on 1min 30s")

				w := hijack(t, g.DatabaseURL("reader", "db"))
				w.send(slices.Concat(pipeline, extended(showPins), []message{syncMessage})...)
				if got := w.until("ready", 1); !strings.Contains(got, "row[on 1min 30s]") {
					t.Errorf("in a pipeline: %s", got)
				}
			})
		}
		conn := pgtest.Connect(t, g.DatabaseURL("coder", "db"))
		wantValue(t, conn, "set statement_timeout = '5s'; "+showPins, "off 5s 30s")
		if results, err := conn.Exec(t.Context(), "reset all; "+showPins).ReadAll(); err != nil {
			wantCode(t, err, "42501")
		} else if got := string(results[1].Rows[0][0]); got != "off 1min 30s" {
			t.Errorf("%s: after RESET ALL in the same message: %s", name, got)
		}
	}
}

func TestStartupCannotRaiseALimit(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, `statement_timeout = "1m"`, shopRules)
	wantValue(t, pgtest.Connect(t, s.DatabaseURL("reader", "db")+"&statement_timeout=0&lock_timeout=2000"), showPins, "on 1min 2s")
}

func TestPinsNeverRaiseTheServersOwnLimits(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.db.Run(t, "alter database "+s.db.Name+" set statement_timeout = '7s'")
	wantValue(t, s.connect("reader"), "set statement_timeout = 0; "+showPins, "on 7s 30s")
}

func TestReloadThatChangesTheSessionsTermsEndsIt(t *testing.T) {
	t.Parallel()
	const readerWrites = "allow \"more\" {\n endpoints = [endpoint.db]\n verbs = [\"delete\"]\n}\n"
	s := openShopWith(t, "", shopRules+sleepRule)
	reader, coder := s.wire("reader"), s.wire("coder")
	s.Reconfigure(s.endpoint + shopRules + sleepRule + readerWrites)
	reader.expect("FATAL:57P01 closed")
	coder.expect("DELETE_1 ready:I", query("delete from orders where id = 1"))

	coder.send(query("select pg_sleep(60)"))
	s.awaitSleepers("1")
	s.Reconfigure(strings.Replace(s.endpoint, "credential.db", "credential.db\nlock_timeout = \"1s\"", 1) + shopRules)
	coder.expect("FATAL:57P01 closed")
	s.awaitSleepers("0")
}

func TestBatchLeftOpenIsEndedLikeAnIdleTransaction(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.db.Run(t, "alter database "+s.db.Name+" set idle_in_transaction_session_timeout = '1s'")
	w := s.wire("coder")
	w.expect("ParseComplete BindComplete INSERT_0_1 FATAL:25P03 closed", append(extended("insert into notes values (1)"), flushMessage)...)
	s.wantStored("select count(*) from notes", "0")
}
