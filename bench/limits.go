package main

import (
	"context"
	"errors"
	"fmt"
)

// benchLimits measures the same policy without and with a row limit. With one
// on writes alone, reads must cost what they did.
func benchLimits(ctx context.Context, b *bench) error {
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	const rule = "allow \"limited\" {\n endpoints = [endpoint.db]\n verbs = %s\n %s = 100\n}\n"
	plain, plainErr := b.gatewayToDatabase(ctx, db, "no limit", "")
	writes, writesErr := b.gatewayToDatabase(ctx, db, "with the limit", fmt.Sprintf(rule, `["insert", "update"]`, "max_rows"))
	reads, readsErr := b.gatewayToDatabase(ctx, db, "with the limit", fmt.Sprintf(rule, `["select"]`, "max_result_rows"))
	// Waiting for the disk would hide the cost of counting.
	if err := errors.Join(plainErr, writesErr, readsErr, db.Exec(ctx, db.direct.url, "alter database bench set synchronous_commit = off")); err != nil {
		return err
	}
	for _, row := range []struct {
		load    pgbenchLoad
		limit   string
		limited databaseWay
	}{
		{pgbenchLoad{"simple-update", "simple", 1}, "max_rows", writes},
		{pgbenchLoad{"simple-update", "prepared", 1}, "max_rows", writes},
		{pgbenchLoad{"select-only", "prepared", 1}, "max_rows", writes},
		{pgbenchLoad{"select-only", "prepared", 1}, "max_result_rows", reads},
	} {
		if err := b.comparePgbench(ctx, fmt.Sprint(row.load, ", ", row.limit), row.load, plain, row.limited); err != nil {
			return err
		}
	}
	return nil
}
