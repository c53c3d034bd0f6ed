package access

import (
	"context"
	"database/sql"
	"slices"
	"time"
)

// slots is how finely a window slides. Spending counts for up to one slot longer.
const slots = 60

// An Amount is some of a budget.
type Amount struct{ Actions, Rows int64 }

// An Account is one agent's spending under one rule.
type Account struct {
	Agent, Rule string
	Window      time.Duration

	// Due is what is to be spent now.
	Due Amount
}

// Spend shows fits what each account has spent within its window, and adds what
// is due to all of them unless it objects. No other spending comes between, so
// long as every caller lists accounts in the same order.
func (s Store) Spend(ctx context.Context, accounts []Account, fits func(i int, spent Amount) bool) error {
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	for i, account := range accounts {
		spent, err := account.lock(ctx, tx)
		if err != nil || !fits(i, spent) {
			return err
		}
		slot := account.Window / slots
		if err := account.add(ctx, tx, time.Now().Truncate(slot).Add(slot+account.Window).UnixMilli(), account.Due); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(accounts, func(a Account) bool { return a.Due != Amount{} }) {
		return nil
	}
	return tx.Commit()
}

func (a Account) add(ctx context.Context, tx *sql.Tx, until int64, amount Amount) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO spending (agent, rule_name, until_ms, actions, changed) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (agent, rule_name, until_ms) DO UPDATE SET actions = spending.actions + excluded.actions, changed = spending.changed + excluded.changed`,
		a.Agent, a.Rule, until, amount.Actions, amount.Rows)
	return err
}

func (a Account) lock(ctx context.Context, tx *sql.Tx) (spent Amount, _ error) {
	if err := a.add(ctx, tx, 0, Amount{}); err != nil {
		return spent, err
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM spending WHERE agent = $1 AND rule_name = $2 AND until_ms BETWEEN 1 AND $3`, a.Agent, a.Rule, time.Now().UnixMilli())
	if err != nil {
		return spent, err
	}
	err = tx.QueryRowContext(ctx, `SELECT sum(actions), sum(changed) FROM spending WHERE agent = $1 AND rule_name = $2`, a.Agent, a.Rule).Scan(&spent.Actions, &spent.Rows)
	return spent, err
}
