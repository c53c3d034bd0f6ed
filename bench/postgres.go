package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

//go:embed postgres.hcl
var postgresPolicy string

const benchPassword = "bench-database-password"

// startBenchDatabase returns a server with pgbench's tables, and their URL.
func startBenchDatabase(ctx context.Context) (*scratchpg.Server, string, error) {
	server, err := scratchpg.Start(ctx, scratchpg.Options{})
	if err != nil {
		return nil, "", err
	}
	direct := server.URL("app", benchPassword, "bench")
	err = server.Exec(ctx, server.URL("postgres", server.Password, "postgres"),
		"create role app login password '"+benchPassword+"'", "create database bench owner app")
	if err == nil {
		_, err = pgbench(ctx, "--initialize", "--scale=10", direct)
	}
	if err != nil {
		return nil, "", errors.Join(err, server.Stop())
	}
	return server, direct, nil
}

func benchPostgres(ctx context.Context, b *bench) error {
	server, direct, err := startBenchDatabase(ctx)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // it only tidies up
	pooler, err := server.StartPooler(ctx, "app", benchPassword, "")
	if err != nil {
		return err
	}
	defer pooler.Stop() //nolint:errcheck // it only tidies up
	g, err := b.startGateway(ctx, fmt.Sprintf(postgresPolicy, server.Address()), map[string]string{"password": benchPassword})
	if err != nil {
		return err
	}
	defer g.stop()

	for _, load := range []struct{ script, protocol string }{
		{"select-only", "simple"}, {"select-only", "extended"}, {"select-only", "prepared"}, {"tpcb-like", "simple"},
	} {
		for _, clients := range []int{1, 8} {
			via := func(name, url string) route {
				return route{name, func(ctx context.Context) (float64, error) {
					return transactionRate(ctx, "--no-vacuum", "--builtin="+load.script, "--protocol="+load.protocol,
						fmt.Sprintf("--client=%d", clients), fmt.Sprintf("--time=%.0f", max(1, b.duration.Seconds())), url)
				}}
			}
			err := b.compare(ctx, fmt.Sprintf("%s %s, %d clients (tps)", load.script, load.protocol, clients),
				via("direct", direct), via("PgBouncer", pooler.URL("app", benchPassword, "bench")), via("Wirelatch", g.env["DATABASE_URL"]))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func pgbench(ctx context.Context, args ...string) ([]byte, error) {
	path, err := scratchpg.Program("pgbench")
	if err != nil {
		return nil, err
	}
	output, err := exec.CommandContext(ctx, path, args...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("pgbench: %w\n%s", err, output)
	}
	return output, nil
}

var tpsLine = regexp.MustCompile(`(?m)^tps = ([0-9.]+)`)

func transactionRate(ctx context.Context, args ...string) (float64, error) {
	output, err := pgbench(ctx, args...)
	if err != nil {
		return 0, err
	}
	return rateIn(output)
}

func rateIn(output []byte) (float64, error) {
	match := tpsLine.FindSubmatch(output)
	if match == nil {
		return 0, fmt.Errorf("pgbench gave no rate:\n%s", output)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
