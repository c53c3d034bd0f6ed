package main

import (
	"context"
	"errors"
	"fmt"
)

// benchColumns runs pgbench's select of abalance with no rule on a column, with
// a rule on another column, and with a mask on that one.
func benchColumns(ctx context.Context, b *bench) error {
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	const rule = "%s \"column\" {\n endpoints = [endpoint.db]\n targets = [\"public.pgbench_accounts.%s\"]\n}\n"
	plain, plainErr := b.gatewayToDatabase(ctx, db, "no column", "")
	denying, denyErr := b.gatewayToDatabase(ctx, db, "deny", fmt.Sprintf(rule, "deny", "filler"))
	masking, maskErr := b.gatewayToDatabase(ctx, db, "mask", fmt.Sprintf(rule, "mask", "abalance"))
	if err := errors.Join(plainErr, denyErr, maskErr); err != nil {
		return err
	}
	for _, load := range []pgbenchLoad{{"select-only", "simple", 1}, {"select-only", "prepared", 1}} {
		if err := b.comparePgbench(ctx, load.String(), load, plain, denying, masking); err != nil {
			return err
		}
	}
	return nil
}
