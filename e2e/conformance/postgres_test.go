package conformance

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// postgres looks for the marker in the very bytes that the server is sent.
func postgres(t *testing.T, insert func(*pgconn.PgConn) error) subject {
	db := pgtest.New(t, "create table notes (body text)")
	tap := gatewaytest.NewTap(t, db.Address())
	return subject{
		hcl: gatewaytest.PostgresEndpoint(t, db, tap.Address, `sslmode = "disable"`), endpoint: "db", verb: "insert", otherUse: "update",
		connect: func(g *gatewaytest.Gateway) func() error {
			conn := pgtest.Connect(t, g.DatabaseURL("coder", "db"))
			return func() error { return insert(conn) }
		},
		reached: func() bool { return strings.Contains(tap.Sent(), marker) },
	}
}

const insertMarker = "insert into notes values ('" + marker + "')"

func postgresSimple(t *testing.T) subject {
	return postgres(t, func(conn *pgconn.PgConn) error { return conn.Exec(t.Context(), insertMarker).Close() })
}

func postgresExtended(t *testing.T) subject {
	return postgres(t, func(conn *pgconn.PgConn) error {
		return conn.ExecParams(t.Context(), insertMarker, nil, nil, nil, nil).Read().Err
	})
}

func postgresPrepared(t *testing.T) subject {
	return postgres(t, func(conn *pgconn.PgConn) error {
		if _, err := conn.Prepare(t.Context(), "add", "insert into notes values ($1)", nil); err != nil {
			return err
		}
		return conn.ExecPrepared(t.Context(), "add", [][]byte{[]byte(marker)}, nil, nil).Read().Err
	})
}

func postgresCopy(t *testing.T) subject {
	return postgres(t, func(conn *pgconn.PgConn) error {
		_, err := conn.CopyFrom(t.Context(), strings.NewReader(marker+"\n"), "copy notes from stdin")
		return err
	})
}
