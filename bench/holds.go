package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

const holdsPolicy = `
credential "password" "db" {
  user   = "app"
  secret = file("password")
}
endpoint "postgres" "db" {
  address    = %q
  database   = "postgres"
  credential = credential.db
}
approver "webhook" "service" {
  url    = %q
  secret = file("webhook")
}
hold "changes" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
  approvers = [approver.service]
}
`

// benchHolds times a held UPDATE from its client to a webhook approver, and an
// operator's approval from the socket to the client's result.
func benchHolds(ctx context.Context, b *bench) error {
	asked := make(chan string, approvals.MaxOpen)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Hold approvals.Hold }
		if json.NewDecoder(r.Body).Decode(&request) == nil {
			asked <- request.Hold.ID
		}
		w.WriteHeader(http.StatusServiceUnavailable) // the operator answers instead
	}))
	defer service.Close()
	server, err := scratchpg.Start(ctx, scratchpg.Options{})
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // it only tidies up
	err = server.Exec(ctx, server.URL("postgres", server.Password, "postgres"),
		"create role app login password '"+benchPassword+"'", "create table orders as select 0 as n", "grant all on orders to app")
	if err != nil {
		return err
	}
	secrets := map[string]string{"password": benchPassword, "webhook": "whsec_YmVuY2htYXJrLW9ubHktc2VjcmV0LTMyLWJ5dGVzISE="}
	g, err := b.startGateway(ctx, fmt.Sprintf(holdsPolicy, server.Address(), service.URL), secrets)
	if err != nil {
		return err
	}
	defer g.stop()
	conn, err := pgconn.Connect(ctx, g.env["DATABASE_URL"])
	if err != nil {
		return err
	}
	defer conn.Close(ctx)

	var toApprover, toClient []float64
	operator := console.Client{StateDir: filepath.Join(g.dir, "state")}
	for end := time.Now().Add(b.duration * time.Duration(b.rounds)); time.Now().Before(end); {
		sent, result := time.Now(), make(chan error, 1)
		go func() { result <- conn.Exec(ctx, "UPDATE orders SET n = n + 1").Close() }()
		select {
		case err := <-result:
			return errors.Join(errors.New("the approver was not asked"), err)
		case id := <-asked:
			answered := time.Now()
			if _, err := operator.Answer(ctx, id, approvals.Answer{Approve: true, By: "bench"}); err != nil {
				return err
			}
			if err := <-result; err != nil {
				return err
			}
			toApprover, toClient = append(toApprover, answered.Sub(sent).Seconds()), append(toClient, time.Since(answered).Seconds())
		}
		time.Sleep(20 * time.Millisecond) // within the audit log's rate for one operator
	}
	fmt.Println()
	printRow([]string{fmt.Sprintf("%s, %d of them (ms)", b.heading, len(toClient)), "median", "99th", "slowest"})
	printRow([]string{"---", "--:", "--:", "--:"})
	printLatencies("statement sent to approver asked", toApprover)
	printLatencies("approval given to result received", toClient)
	return nil
}

func printLatencies(name string, seconds []float64) {
	slices.Sort(seconds)
	cells := []string{name}
	for _, percent := range []int{50, 99, 100} {
		cells = append(cells, fmt.Sprintf("%.1f", 1000*seconds[(len(seconds)-1)*percent/100]))
	}
	printRow(cells)
}
