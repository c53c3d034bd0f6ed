package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testnet"
)

//go:embed postgres.hcl
var postgresPolicy string

const benchPassword = "bench-database-password"

type database struct {
	*scratchpg.Server
	direct databaseWay
}

// A databaseWay is how a client reaches the database, and the process in between.
type databaseWay struct {
	name, url string
	pid       pid
}

// startDatabase serves pgbench's tables until the suite ends.
func (b *bench) startDatabase(ctx context.Context) (database, error) {
	options := scratchpg.Options{Settings: []string{"max_connections=600"}}
	if testnet.Inside() { // where only the bench's own machines can reach it
		options.Settings = append(options.Settings, "listen_addresses=*")
		options.Files = map[string][]byte{"pg_hba.conf": []byte("host all all all scram-sha-256\n")}
	}
	server, err := scratchpg.Start(ctx, options)
	if err != nil {
		return database{}, err
	}
	b.atEnd(func() { _ = server.Stop() })
	db := database{server, databaseWay{name: "direct", url: server.URL("app", benchPassword, "bench")}}
	err = server.Exec(ctx, server.URL("postgres", server.Password, "postgres"),
		"create role app login password '"+benchPassword+"'", "create database bench owner app")
	if err == nil {
		_, err = pgbench(ctx, "--initialize", "--scale=10", db.direct.url)
	}
	return db, err
}

// gatewayToDatabase starts a gateway with postgres.hcl and any more rules.
func (b *bench) gatewayToDatabase(ctx context.Context, db database, name, more string) (databaseWay, error) {
	g, err := b.startGateway(ctx, fmt.Sprintf(postgresPolicy, db.Address())+more, map[string]string{"password": benchPassword})
	if err != nil {
		return databaseWay{}, err
	}
	return databaseWay{name, g.env["DATABASE_URL"], g.pid}, nil
}

func (b *bench) poolerToDatabase(ctx context.Context, db database) (databaseWay, error) {
	pidFile := filepath.Join(db.Dir, "pgbouncer.pid")
	pooler, err := db.StartPooler(ctx, "app", benchPassword, "max_client_conn = 600\ndefault_pool_size = 600\npidfile = "+pidFile)
	if err != nil {
		return databaseWay{}, err
	}
	b.atEnd(func() { _ = pooler.Stop() })
	way := databaseWay{name: "PgBouncer", url: pooler.URL("app", benchPassword, "bench")}
	text, err := os.ReadFile(pidFile)
	if err == nil {
		_, err = fmt.Sscan(string(text), &way.pid)
	}
	return way, err
}

// programsToDatabase starts each program that is compared, with the gateway last.
func (b *bench) programsToDatabase(ctx context.Context, db database) ([]databaseWay, error) {
	pooler, poolerErr := b.poolerToDatabase(ctx, db)
	gated, err := b.gatewayToDatabase(ctx, db, "Wirelatch", "")
	if err = errors.Join(poolerErr, err); err != nil || b.ironProxy == "" {
		return []databaseWay{pooler, gated}, err
	}
	peer, err := b.ironToDatabase(ctx, db)
	return []databaseWay{pooler, peer, gated}, err
}

// connect opens connections and runs a statement on each. The caller calls hangUp even after an error.
func (w databaseWay) connect(ctx context.Context, count int) (hangUp func(), err error) {
	conns := make([]*pgconn.PgConn, count)
	err = inParallel(count, func(i int) (err error) {
		if conns[i], err = pgconn.Connect(ctx, w.url); err != nil {
			return err
		}
		return conns[i].Exec(ctx, "SELECT abalance FROM pgbench_accounts WHERE aid = 1").Close()
	})
	return func() {
		for _, conn := range conns {
			if conn != nil {
				_ = conn.Close(ctx)
			}
		}
	}, err
}

func pgbench(ctx context.Context, args ...string) (string, error) {
	path, err := scratchpg.Program("pgbench")
	if err != nil {
		return "", err
	}
	return outputOf(exec.CommandContext(ctx, path, args...))
}

// A pgbenchLoad is one of pgbench's own scripts.
type pgbenchLoad struct {
	script, protocol string
	clients          int
}

func (l pgbenchLoad) String() string {
	if l.clients == 1 {
		return fmt.Sprintf("%s %s, 1 client", l.script, l.protocol)
	}
	return fmt.Sprintf("%s %s, %d clients", l.script, l.protocol, l.clients)
}

var tpsLine = regexp.MustCompile(`(?m)^tps = ([0-9.]+)`)

// pgbenchRoute has run, which is [pgbench] here or elsewhere, measure the load.
// pgbench counts time in whole seconds, so it is given the number of transactions
// that would have filled the bench's duration at the way's last rate, once for each
// client: a new server process starts cold, and only PgBouncer keeps its own warm.
func (b *bench) pgbenchRoute(load pgbenchLoad, way databaseWay, run func(context.Context, ...string) (string, error)) route {
	var rate float64
	measure := func(ctx context.Context, transactions float64) error {
		output, err := run(ctx, "--no-vacuum", "--builtin="+load.script, "--protocol="+load.protocol,
			fmt.Sprint("--client=", load.clients), fmt.Sprint("--transactions=", 1+int(transactions)/load.clients), way.url)
		if err != nil {
			return err
		}
		match := tpsLine.FindStringSubmatch(output)
		if match == nil {
			return fmt.Errorf("pgbench gave no rate:\n%s", output)
		}
		rate, err = strconv.ParseFloat(match[1], 64)
		return err
	}
	return route{way.name, func(ctx context.Context) (float64, error) {
		if rate == 0 {
			const warmUp = 300
			if err := measure(ctx, warmUp); err != nil {
				return 0, err
			}
		}
		err := measure(ctx, rate*b.duration.Seconds()*float64(load.clients))
		return rate, err
	}}
}

func (b *bench) comparePgbench(ctx context.Context, work string, load pgbenchLoad, ways ...databaseWay) error {
	var routes []route
	for _, way := range ways {
		routes = append(routes, b.pgbenchRoute(load, way, pgbench))
	}
	return b.compare(ctx, work+" (tps)", routes...)
}
