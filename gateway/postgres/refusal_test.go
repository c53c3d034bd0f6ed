package postgres_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestRefusalSaysWhyAndWhatNext(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+`
		deny "keep-orders" {
		  endpoints = [endpoint.db]
		  verbs     = ["delete"]
		  reason    = "Orders are kept for ever"
		}`)
	reply := wantCode(t, run(t.Context(), s.connect("coder"), "delete from orders"), "42501")
	if want := `wirelatch denied delete public.orders (rule "keep-orders"): Orders are kept for ever`; reply.Message != want {
		t.Errorf("message = %q, want %q", reply.Message, want)
	}
	id := strings.TrimSuffix(strings.TrimPrefix(reply.Detail, "Audit id "), ".")
	if id == "" || !strings.Contains(s.AuditText(), id) || reply.Hint == "" {
		t.Errorf("detail %q and hint %q do not lead to the audit record and a next step", reply.Detail, reply.Hint)
	}
}

func TestDenialAbortsTheTransactionInPsql(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	cmd := psql(t, s.DatabaseURL("coder", "db"))
	cmd.Stdin = strings.NewReader("BEGIN;\ninsert into orders values (9, 9);\ndelete from orders;\nCOMMIT;\nselect count(*) from orders;\n")
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "ERROR:  wirelatch denied delete public.orders") || !strings.HasSuffix(string(output), "ROLLBACK\n5\n") {
		t.Errorf("psql: %v\n%s", err, output)
	}
}

func TestDenialAbortsTheTransactionInPgx(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	modes := []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol}
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) {
			ctx := t.Context()
			cfg, err := pgx.ParseConfig(s.DatabaseURL("coder", "db"))
			if err != nil {
				t.Fatal(err)
			}
			cfg.DefaultQueryExecMode = mode
			conn, err := pgx.ConnectConfig(ctx, cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close(ctx)

			err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
				if _, err := tx.Exec(ctx, "insert into orders values ($1, $2)", 9, 9); err != nil {
					t.Fatal(err)
				}
				_, err := tx.Exec(ctx, "delete from orders where id = $1", 1)
				wantCode(t, err, "42501")
				return nil // and so commit
			})
			if err == nil {
				t.Error("the commit succeeded")
			}

			var batch pgx.Batch
			batch.Queue("insert into orders values ($1, $2)", 9, 9)
			batch.Queue("delete from orders where id = $1", 1)
			wantCode(t, conn.SendBatch(ctx, &batch).Close(), "42501")

			var count int
			if err := conn.QueryRow(ctx, "select count(*) from orders where id > $1", 0).Scan(&count); err != nil || count != 5 {
				t.Errorf("count = %d, %v; want 5", count, err)
			}
		})
	}
}

// Each script is sent through the gateway with a denied statement in it, and
// straight to the server with a syntax error in its place.
func TestDenialIsAnsweredLikeAServerError(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	const insert = "insert into notes values (1, 'x')"
	sync := []message{syncMessage}
	for name, script := range map[string]func(bad string) []message{
		"simple": func(bad string) []message {
			return []message{query("begin"), query(insert), query(bad), query("select 1"), query("commit")}
		},
		"one message": func(bad string) []message { return []message{query(insert + "; " + bad)} },
		"savepoint": func(bad string) []message {
			return []message{query("begin; savepoint a"), query(bad), query("rollback to a"), query("select 1"), query("commit")}
		},
		"pipeline": func(bad string) []message {
			return slices.Concat(extended("begin"), extended(insert), extended(bad), extended("commit"), sync, extended("commit"), sync)
		},
		"implicit transaction": func(bad string) []message {
			return slices.Concat(extended(insert), extended(bad), extended(insert), sync)
		},
		"query inside a failed batch": func(bad string) []message {
			return slices.Concat(extended(bad), []message{query(insert), syncMessage})
		},
		"query after a server error": func(bad string) []message {
			return slices.Concat(extended("select 1 / 0"), []message{query(bad), syncMessage})
		},
		"query ends an implicit transaction": func(bad string) []message {
			return append(extended(insert), query(bad))
		},
		"failed parse keeps the named statement": func(bad string) []message {
			return []message{parse("s", "select 7"), syncMessage, parse("s", bad), syncMessage, bind("", "s"), execute(""), syncMessage}
		},
		"failed parse drops the unnamed statement": func(bad string) []message {
			return []message{parse("", "select $1::text"), syncMessage, parse("", bad), syncMessage, bind("", "", "x"), execute(""), syncMessage}
		},
		"bind of what never parsed": func(bad string) []message {
			return []message{parse("s", bad), syncMessage, bind("", "s"), execute(""), syncMessage}
		},
		"copy data after the error": func(bad string) []message {
			return []message{query(bad), &pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			transcript := func(url, bad string) string {
				w := hijack(t, url)
				w.send(append(script(bad), query("select 'end', count(*) from notes"))...)
				return w.until("row[end", 1)
			}
			want := strings.ReplaceAll(transcript(s.db.OwnerURL(), "nonsense"), "42601", "42501")
			if got := transcript(s.DatabaseURL("coder", "db"), "delete from orders"); got != want {
				t.Errorf("replies\n\t%s\nwant\n\t%s", got, want)
			}
			if !strings.HasSuffix(want, "row[end 0]") {
				t.Errorf("the insert was kept: %s", want)
			}
		})
	}
}

func TestEveryExecutionIsAnAction(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	w := s.wire("coder")
	w.expect("ParseComplete ready:I", parse("add", "insert into notes values ($1, $2)"), syncMessage)
	for _, body := range []string{"first", "second"} {
		w.expect("BindComplete INSERT_0_1 ready:I", bind("", "add", "1", body), execute(""), syncMessage)
		if !strings.Contains(s.AuditText(), "'"+body+"'") {
			t.Errorf("the audit log lacks the execution with %q", body)
		}
	}
	w.expect("BEGIN ready:T BindComplete ready:T", query("begin"), bind("early", "add", "1", "bound before the reload"), syncMessage)

	s.Reconfigure(s.endpoint + shopRules + "deny \"frozen\" {\n endpoints = [endpoint.db]\n verbs = [\"insert\"]\n}")
	w.expect("ERROR:42501 ready:E ROLLBACK ready:I", execute("early"), syncMessage, query("commit"))
	w.expect("ERROR:42501 ready:I", bind("", "add", "1", "third"), execute(""), syncMessage)
	w.expect("ERROR:42501 ready:I", query("execute add(1, 'fourth')"))
	s.wantStored("select count(*) from notes", "2")
}
