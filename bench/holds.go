package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/approvals"
)

const holdsPolicy = `
credential "password" "db" {
  user   = "app"
  secret = file("password")
}
endpoint "postgres" "db" {
  address    = %q
  database   = "bench"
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
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	secrets := map[string]string{"password": benchPassword, "webhook": "whsec_YmVuY2htYXJrLW9ubHktc2VjcmV0LTMyLWJ5dGVzISE="}
	g, err := b.startGateway(ctx, fmt.Sprintf(holdsPolicy, db.Address(), service.URL), secrets)
	if err != nil {
		return err
	}
	conn, err := pgconn.Connect(ctx, g.env["DATABASE_URL"])
	if err != nil {
		return err
	}
	defer conn.Close(ctx)

	var toApprover, toClient []float64
	operator := g.operator()
	for end := time.Now().Add(b.allRounds()); time.Now().Before(end); {
		sent, result := time.Now(), make(chan error, 1)
		go func() {
			result <- conn.Exec(ctx, "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1").Close()
		}()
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
			toApprover, toClient = append(toApprover, milliseconds(answered.Sub(sent))), append(toClient, milliseconds(time.Since(answered)))
		}
		time.Sleep(20 * time.Millisecond) // within the audit log's rate for one operator
	}
	b.printTimes("statement sent to approver asked", toApprover)
	b.printTimes("approval given to result received", toClient)
	return nil
}
