package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// ErrNotEmpty means that a database already has some gateway's state.
var ErrNotEmpty = errors.New("the shared database already holds state, which is never overwritten; name an empty database in state")

// Fill copies every table of a SQLite database, and the sealed keys, into the shared
// one. It copies all or nothing, and returns how many rows that was.
func (r *Replica) Fill(ctx context.Context, from *sql.DB, keys map[string][]byte) (copied int, _ error) {
	var names string
	err := from.QueryRowContext(ctx, `SELECT group_concat(name, ',') FROM sqlite_master
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%'`).Scan(&names)
	if err != nil {
		return 0, err
	}
	tx, err := r.DB.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	for table := range strings.SplitSeq("keys,"+names, ",") {
		var used bool
		if _, err := tx.ExecContext(ctx, `LOCK TABLE `+table); err != nil {
			return 0, err
		}
		if err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM `+table+`)`).Scan(&used); err != nil {
			return 0, err
		} else if used {
			return 0, ErrNotEmpty
		}
	}
	for table := range strings.SplitSeq(names, ",") {
		rows, err := copyTable(ctx, from, tx, table)
		if err != nil {
			return 0, fmt.Errorf("copying %s: %w", table, err)
		}
		copied += rows
	}
	for name, sealed := range keys {
		if _, err := tx.ExecContext(ctx, `INSERT INTO keys (name, sealed) VALUES ($1, $2)`, name, sealed); err != nil {
			return 0, err
		}
	}
	return copied, tx.Commit()
}

func copyTable(ctx context.Context, from *sql.DB, to *sql.Tx, table string) (copied int, _ error) {
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table) //nolint:gosec // the migrations name the tables
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return 0, err
	}
	values, targets, marks := make([]any, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range columns {
		targets[i], marks[i] = &values[i], fmt.Sprint("$", i+1)
	}
	insert := fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(columns, ", "), strings.Join(marks, ", ")) //nolint:gosec // and the columns
	for ; rows.Next(); copied++ {
		if err := rows.Scan(targets...); err != nil {
			return 0, err
		}
		if _, err := to.ExecContext(ctx, insert, values...); err != nil {
			return 0, err
		}
	}
	return copied, rows.Err()
}
