package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A job is work that comes in any size.
type job struct {
	work  string
	usual int

	// start returns a new gateway, so that its peak of memory is this size's alone.
	start func(ctx context.Context, size int) (pid, step, error)
}

// benchScale does each job at its usual size and at ten times that. A job whose
// time grows no faster than itself has a growth of 10 at most.
func benchScale(ctx context.Context, b *bench) error {
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	server, err := b.startAPI(ctx, api{Name: "protocols"})
	if err != nil {
		return err
	}
	onDatabase := func(do func(context.Context, databaseWay, int) error) func(context.Context, int) (pid, step, error) {
		return func(ctx context.Context, size int) (pid, step, error) {
			way, err := b.gatewayToDatabase(ctx, db, "Wirelatch", "")
			return way.pid, func(ctx context.Context) error { return do(ctx, way, size) }, err
		}
	}
	// onAPI makes the calls one after another, on one connection.
	onAPI := func(prepare func(size int) (policy string, calls []call)) func(context.Context, int) (pid, step, error) {
		return func(ctx context.Context, size int) (pid, step, error) {
			policy, calls := prepare(size)
			_, way, err := b.gatewayToAPI(ctx, policy, server)
			transport := way.transport(ctx)
			return way.pid, func(ctx context.Context) (err error) {
				for i := 0; err == nil && i < len(calls); i++ {
					err = calls[i].make(ctx, way, transport)
				}
				return err
			}, err
		}
	}
	for _, job := range []job{
		{"a streamed request body, 6 MiB", 6 * mebibyte, onAPI(streamedBody)},
		{"a request body that a rule reads, 1 MiB", mebibyte, onAPI(inspectedBody)},
		{"a result set, 100,000 rows", 100_000, onDatabase(selectRows)},
		{"100 rules, and a request for each", 100, onAPI(requestForEachRule)},
		{"25 Postgres connections", 25, onDatabase(openConnections)},
		{"a schema change among 1,000 tables", 1000, b.changeSchema},
	} {
		if err := b.scale(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) scale(ctx context.Context, job job) error {
	if !b.work.MatchString(job.work) {
		return nil
	}
	if err := uncache(b.binary); err != nil {
		return err
	}
	var routes []route
	var gateways []pid
	for _, size := range []int{job.usual, 10 * job.usual} {
		gateway, do, err := job.start(ctx, size)
		if err != nil {
			return fmt.Errorf("%s: %w", job.work, err)
		}
		gateways = append(gateways, gateway)
		routes = append(routes, route{fmt.Sprint("size ", size), func(ctx context.Context) (float64, error) {
			began := time.Now()
			err := do(ctx)
			return milliseconds(time.Since(began)), err
		}})
	}
	times, err := b.interleave(ctx, job.work, routes)
	if err != nil {
		return err
	}
	b.printUnder([]string{"ms", "ms at 10×", "growth", "peak MiB", "peak MiB at 10×"}, []string{
		job.work, figure(median(times[0])), figure(median(times[1])), ratio(times[1], times[0]),
		gateways[0].memory(peakResident), gateways[1].memory(peakResident),
	})
	return nil
}

func streamedBody(size int) (string, []call) {
	return protocolsPolicy, []call{{method: http.MethodPost, path: "/shop.Echo/Upload", body: noise()[:size], answer: len(jsonResult)}}
}

func inspectedBody(size int) (string, []call) {
	const words = "late orders"
	return protocolsPolicy, []call{post("/mcp", strings.Replace(toolCall, words, strings.Repeat(words, size/len(words)), 1), len(jsonResult))}
}

func requestForEachRule(rules int) (policy string, calls []call) {
	endpoint, _, _ := strings.Cut(httpsPolicy, "allow ")
	for i := range rules {
		calls = append(calls, call{method: http.MethodGet, path: fmt.Sprintf("/r%d/7", i), answer: len(jsonResult)})
	}
	return endpoint + numberedRules(rules), calls
}

func selectRows(ctx context.Context, way databaseWay, rows int) error {
	conn, err := pgconn.Connect(ctx, way.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	tag, err := conn.ExecParams(ctx, fmt.Sprint("SELECT * FROM pgbench_accounts LIMIT ", rows), nil, nil, nil, nil).Close()
	return wantRows(tag, rows, err)
}

func openConnections(ctx context.Context, way databaseWay, count int) error {
	hangUp, err := way.connect(ctx, count)
	hangUp()
	return err
}

// changeSchema has a database of its own, since the catalog is what grows.
func (b *bench) changeSchema(ctx context.Context, tables int) (pid, step, error) {
	db, err := b.startDatabase(ctx)
	if err == nil {
		err = db.Exec(ctx, db.direct.url, fmt.Sprintf(manyTables, tables), "analyze")
	}
	if err != nil {
		return 0, nil, err
	}
	way, err := b.gatewayToDatabase(ctx, db, "Wirelatch", statementsPolicy)
	return way.pid, func(ctx context.Context) error {
		return db.Exec(ctx, way.url, "GRANT SELECT ON wide_1 TO postgres", "SELECT FROM wide_1")
	}, err
}
