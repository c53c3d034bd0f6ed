package access

import (
	"context"
	"database/sql"
	"time"
)

// slots is how finely a window slides. Spending counts for up to one slot longer.
const slots = 60

// An Amount is some of a budget.
type Amount struct {
	Actions int64

	// Changed rows are known, and Reserved ones are what running statements may change.
	Changed, Reserved int64
}

// An Account is one agent's spending under one rule, in one slot of time.
type Account struct {
	Agent, Rule string
	Until       time.Time
}

// AccountNow is the account that spending goes to at present.
func AccountNow(agent, rule string, window time.Duration) Account {
	slot := window / slots
	return Account{agent, rule, time.Now().Truncate(slot).Add(slot + window)}
}

// Spend shows decide what each account's agent has spent under its rule, and
// adds the amounts that it returns, if any. No other spending comes between.
func (s Store) Spend(ctx context.Context, accounts []Account, decide func(spent []Amount) []Amount) error {
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	spent := make([]Amount, len(accounts))
	for i, account := range accounts {
		if spent[i], err = lockSpending(ctx, tx, account); err != nil {
			return err
		}
	}
	amounts := decide(spent)
	if amounts == nil {
		return nil
	}
	for i, amount := range amounts {
		if _, err := tx.ExecContext(ctx, addSpending, accounts[i].with(amount)...); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Amend adds to an account, whatever is in it.
func (s Store) Amend(ctx context.Context, account Account, amount Amount) error {
	_, err := s.DB.ExecContext(ctx, addSpending, account.with(amount)...)
	return err
}

const addSpending = `INSERT INTO spending (agent, rule_name, until_ms, actions, changed, reserved) VALUES ($1, $2, $3, $4, $5, $6)
	ON CONFLICT (agent, rule_name, until_ms) DO UPDATE SET actions = spending.actions + excluded.actions,
	changed = spending.changed + excluded.changed, reserved = spending.reserved + excluded.reserved`

func (a Account) with(amount Amount) []any {
	return []any{a.Agent, a.Rule, a.Until.UnixMilli(), amount.Actions, amount.Changed, amount.Reserved}
}

func lockSpending(ctx context.Context, tx *sql.Tx, a Account) (spent Amount, err error) {
	a.Until = time.UnixMilli(0)
	if _, err := tx.ExecContext(ctx, addSpending, a.with(Amount{})...); err != nil {
		return spent, err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM spending WHERE agent = $1 AND rule_name = $2 AND until_ms BETWEEN 1 AND $3`, a.Agent, a.Rule, time.Now().UnixMilli())
	if err != nil {
		return spent, err
	}
	err = tx.QueryRowContext(ctx, `SELECT sum(actions), sum(changed), sum(reserved) FROM spending WHERE agent = $1 AND rule_name = $2`, a.Agent, a.Rule).
		Scan(&spent.Actions, &spent.Changed, &spent.Reserved)
	return spent, err
}
