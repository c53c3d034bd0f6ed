package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/approvals"
)

// benchReplicas times what lands on one replica until it has its effect on another.
func benchReplicas(ctx context.Context, b *bench) error {
	db, err := b.startDatabase(ctx)
	if err == nil {
		err = db.Exec(ctx, db.URL("postgres", db.Password, "postgres"), "create database state owner app")
	}
	if err != nil {
		return err
	}
	b.settings = "state = file(\"state-url\")\nstate_key = file(\"state-key\")"
	files := map[string]string{
		"password": benchPassword, "state-url": db.URL("app", benchPassword, "state"), "state-key": "YmVuY2htYXJrLW9ubHktc2VjcmV0LTMyLWJ5dGVzISE=",
	}
	serving, servingErr := b.startGateway(ctx, fmt.Sprintf(postgresPolicy, db.Address()), files)
	other, err := b.startGateway(ctx, fmt.Sprintf(postgresPolicy, db.Address()), files)
	if err := errors.Join(servingErr, err); err != nil {
		return err
	}
	var answers, stops []float64
	for end := time.Now().Add(b.allRounds()); time.Now().Before(end); {
		answer, stop, err := crossReplicas(ctx, serving, other)
		if err != nil {
			return err
		}
		answers, stops = append(answers, milliseconds(answer)), append(stops, milliseconds(stop))
	}
	b.printTimes("approval on one to result on the other", answers)
	b.printTimes("stop on one to session ended on the other", stops)
	return nil
}

// crossReplicas has the other replica approve a session's statement, and then stop its agent.
func crossReplicas(ctx context.Context, serving, other *gateway) (answer, stop time.Duration, err error) {
	conn, err := pgconn.Connect(ctx, serving.env["DATABASE_URL"])
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close(ctx)
	operator, result := other.operator(), make(chan error, 1)
	go func() { result <- conn.Exec(ctx, "DELETE FROM pgbench_history WHERE aid = 1").Close() }()
	var holds []approvals.Hold
	for len(holds) == 0 && err == nil && len(result) == 0 {
		holds, err = operator.Holds(ctx, false)
	}
	if len(holds) == 0 {
		return 0, 0, errors.Join(errors.New("the statement was not held"), err)
	}
	began := time.Now()
	if _, err = operator.Answer(ctx, holds[0].ID, approvals.Answer{Approve: true, By: "bench"}); err == nil {
		err = <-result
	}
	if answer, began = time.Since(began), time.Now(); err == nil {
		_, err = operator.Supervise(ctx, approvals.Order{Mode: approvals.Stopped, By: "bench"})
	}
	if err != nil {
		return 0, 0, err
	}
	_ = conn.WaitForNotification(ctx) // none comes, so it returns as the session ends
	stop = time.Since(began)
	_, err = operator.Supervise(ctx, approvals.Order{Mode: approvals.Running, By: "bench"})
	time.Sleep(100 * time.Millisecond) // for that to cross too
	return answer, stop, err
}
