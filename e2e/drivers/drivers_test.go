package drivers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/wirelatch/wirelatch/internal/testprograms"
)

// jdbcDriver is where Debian's libpostgresql-jdbc-java puts it.
const jdbcDriver = "/usr/share/java/postgresql.jar"

func TestNodePostgres(t *testing.T) {
	t.Parallel()
	openShop(t).compareProgram(t, "oak table 5",
		"env", "NODE_PATH="+testprograms.NodeModules(t), testprograms.Path(t, "clients", "node"), "testdata/node.js")
}

func TestPsycopgAndSQLAlchemy(t *testing.T) {
	t.Parallel()
	openShop(t).compareProgram(t, "CREATE TABLE orders", testprograms.Path(t, "psycopg", "python"), "testdata/reflect.py")
}

func TestJDBC(t *testing.T) {
	t.Parallel()
	const startQuickly = "-XX:TieredStopAtLevel=1"
	classes := t.TempDir()
	environment{}.run(t, "javac", "-J"+startQuickly, "-cp", jdbcDriver, "-d", classes, "testdata/Metadata.java")
	openShop(t).compareProgram(t, "customers_name_trigrams", "java", startQuickly, "-cp", jdbcDriver+":"+classes, "Metadata")
}

func TestPgx(t *testing.T) {
	t.Parallel()
	r := openShop(t)
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			r.compare(t, "Customer 2", func(e environment) string {
				const prefix = "DATABASE_URL="
				url := e[slices.IndexFunc(e, func(entry string) bool { return strings.HasPrefix(entry, prefix) })][len(prefix):]
				return usePgx(t, url+"&default_query_exec_mode="+mode)
			})
		})
	}
}

func usePgx(t *testing.T, url string) string {
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var output strings.Builder
	show := func(rows pgx.Rows) error {
		values, err := pgx.CollectRows(rows, pgx.RowToMap)
		fmt.Fprintln(&output, values)
		return err
	}
	conn, err := pgx.Connect(ctx, url)
	check(err)
	defer conn.Close(ctx)
	check(conn.Ping(ctx))
	types, err := conn.LoadTypes(ctx, []string{"order_state", "_order_state", "address", "price"})
	check(err)
	conn.TypeMap().RegisterTypes(types)

	var batch pgx.Batch
	batch.Queue("select id, name, home, tags, profile, changed_at from customers where id < $1 order by id", 3).Query(show)
	batch.Queue("select id, placed_on from orders where state = $1 order by id", "paid").Query(show)
	batch.Queue("select indexdef from pg_indexes where tablename = $1 order by 1", "customers").Query(show)
	check(conn.SendBatch(ctx, &batch).Close())

	check(pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.Serializable, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		return pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error {
			rows, _ := nested.Query(ctx, "select name, photo from products where name % $1 order by id", "oak tabel") // show returns the error
			return show(rows)
		})
	}))
	_, err = conn.PgConn().CopyTo(ctx, &output, "copy countries to stdout")
	check(err)
	check(conn.DeallocateAll(ctx))
	return output.String()
}
