package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var pgbenchLoads = []pgbenchLoad{
	{"select-only", "simple", 1}, {"select-only", "simple", 8},
	{"select-only", "extended", 1}, {"select-only", "extended", 8},
	{"select-only", "prepared", 1}, {"select-only", "prepared", 8},
	{"tpcb-like", "simple", 1}, {"tpcb-like", "simple", 8},
}

const copyWork = "COPY out (MiB/s)"

func benchPostgres(ctx context.Context, b *bench) error {
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	programs, err := b.programsToDatabase(ctx, db)
	if err != nil {
		return err
	}
	ways := append([]databaseWay{db.direct}, programs...)
	for _, load := range pgbenchLoads {
		if err := b.comparePgbench(ctx, load.String(), load, ways...); err != nil {
			return err
		}
	}
	var copies []route
	for _, way := range ways {
		copies = append(copies, route{way.name, func(ctx context.Context) (float64, error) { return b.copyOut(ctx, way) }})
	}
	return b.compare(ctx, copyWork, copies...)
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func (b *bench) copyOut(ctx context.Context, way databaseWay) (float64, error) {
	const rows = 200_000
	conn, err := pgconn.Connect(ctx, way.url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	var size byteCounter
	rate, err := b.repeat(ctx, func(ctx context.Context) error {
		size = 0
		tag, err := conn.CopyTo(ctx, &size, fmt.Sprintf("COPY (SELECT * FROM pgbench_accounts LIMIT %d) TO STDOUT", rows))
		return wantRows(tag, rows, err)
	})
	return rate * float64(size) / mebibyte, err
}

func wantRows(tag pgconn.CommandTag, rows int, err error) error {
	if err == nil && tag.RowsAffected() != int64(rows) {
		err = fmt.Errorf("got %q, not %d rows", tag, rows)
	}
	return err
}

// PgBouncer keeps the server's connections after its clients have gone.
const endOtherSessions = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = user AND pid <> pg_backend_pid()"

// benchMemory reads each program's memory soon after its start, and with
// connections open that have each run a statement.
func benchMemory(ctx context.Context, b *bench) error {
	if err := errors.Join(uncache(b.binary), uncache(b.ironProxy)); err != nil {
		return err
	}
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	ways, err := b.programsToDatabase(ctx, db)
	if err != nil {
		return err
	}
	time.Sleep(b.allRounds()) // for the work of starting to end
	b.heading = "resident memory (MiB)"
	for _, way := range ways {
		if err := b.printMemory(ctx, db, way, func(whileOpen func()) error { return way.hold(ctx, whileOpen) }); err != nil {
			return err
		}
	}
	return nil
}

const heldConnections = 500

func (w databaseWay) hold(ctx context.Context, whileOpen func()) error {
	hangUp, err := w.connect(ctx, heldConnections)
	defer hangUp()
	if err == nil {
		whileOpen()
	}
	return err
}

func (b *bench) printMemory(ctx context.Context, db database, way databaseWay, hold func(whileOpen func()) error) error {
	busy := fmt.Sprint(heldConnections, " Postgres connections")
	cells := []string{way.name, way.pid.memory(resident), way.pid.memory(mappedFiles), dash, dash}
	err := hold(func() { cells[3], cells[4] = way.pid.memory(resident), way.pid.memory(mappedFiles) })
	if err != nil && !b.excuse(ctx, way.name, busy, err) {
		return fmt.Errorf("%s: %w", way.name, err)
	}
	b.printUnder([]string{"idle", "of that, files", busy, "of that, files"}, cells)
	return db.Exec(ctx, db.direct.url, endOtherSessions)
}
