package main

import (
	"context"
	"fmt"
	"strings"
)

// benchLimits measures the same policy without and with a row limit. With one
// on writes alone, reads must cost what they did.
func benchLimits(ctx context.Context, b *bench) error {
	server, _, err := startBenchDatabase(ctx)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // it only tidies up
	// Waiting for the disk would hide the cost of counting.
	if err := server.Exec(ctx, server.URL("postgres", server.Password, "postgres"), "alter database bench set synchronous_commit = off"); err != nil {
		return err
	}
	urls := map[string]string{}
	for limit, verbs := range map[string]string{"": "", "max_rows": `["insert", "update"]`, "max_result_rows": `["select"]`} {
		policy := fmt.Sprintf(postgresPolicy, server.Address())
		if limit != "" {
			policy += fmt.Sprintf("allow \"limited\" {\n endpoints = [endpoint.db]\n verbs = %s\n %s = 100\n}\n", verbs, limit)
		}
		g, err := b.startGateway(ctx, policy, map[string]string{"password": benchPassword})
		if err != nil {
			return err
		}
		defer g.stop()
		urls[limit] = g.env["DATABASE_URL"]
	}
	for _, load := range []string{
		"simple-update simple max_rows", "simple-update prepared max_rows", "select-only prepared max_rows", "select-only prepared max_result_rows",
	} {
		words := strings.Fields(load)
		script, protocol, limit := words[0], words[1], words[2]
		via := func(name, url string) route {
			return route{name, func(ctx context.Context) (float64, error) {
				return transactionRate(ctx, "--no-vacuum", "--builtin="+script, "--protocol="+protocol, fmt.Sprintf("--time=%.0f", max(1, b.duration.Seconds())), url)
			}}
		}
		if err := b.compare(ctx, fmt.Sprintf("%s %s, %s (tps)", script, protocol, limit), via("no limit", urls[""]), via("with the limit", urls[limit])); err != nil {
			return err
		}
	}
	return nil
}
