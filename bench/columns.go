package main

import (
	"context"
	"fmt"
)

// benchColumns runs pgbench's select of abalance with no rule on a column, with
// a rule on another column, and with a mask on that one.
func benchColumns(ctx context.Context, b *bench) error {
	server, _, err := startBenchDatabase(ctx)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // it only tidies up
	const rule = "%s \"column\" {\n endpoints = [endpoint.db]\n targets = [\"public.pgbench_accounts.%s\"]\n}\n"
	names, urls := []string{"no column", "deny", "mask"}, []string{}
	for _, more := range []string{"", fmt.Sprintf(rule, "deny", "filler"), fmt.Sprintf(rule, "mask", "abalance")} {
		g, err := b.startGateway(ctx, fmt.Sprintf(postgresPolicy, server.Address())+more, map[string]string{"password": benchPassword})
		if err != nil {
			return err
		}
		defer g.stop()
		urls = append(urls, g.env["DATABASE_URL"])
	}
	for _, protocol := range []string{"simple", "prepared"} {
		var routes []route
		for i, url := range urls {
			routes = append(routes, route{names[i], func(ctx context.Context) (float64, error) {
				return transactionRate(ctx, "--no-vacuum", "--builtin=select-only", "--protocol="+protocol, fmt.Sprintf("--time=%.0f", max(1, b.duration.Seconds())), url)
			}})
		}
		if err := b.compare(ctx, "select-only "+protocol+", 1 client (tps)", routes...); err != nil {
			return err
		}
	}
	return nil
}
