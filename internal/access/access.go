// Package access stores what operators change while a gateway runs: orders to
// pause or stop, notes, tokens and grants. The gateway puts them in force.
package access

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/store"
)

// keptExpired is how long a token or grant is still listed after its expiry.
const keptExpired = 7 * 24 * time.Hour

// A Store uses a database opened by the store package.
type Store struct {
	DB      *sql.DB
	Signer  *credentials.Signer
	Keys    credentials.Keys
	Replica *store.Replica // nil unless the state is shared
}

// A Revocation says who ended a token or grant early.
type Revocation struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Time   time.Time `json:"time"`
}

func (r Revocation) encode() string {
	encoded, _ := json.Marshal(r) // two strings and the present time
	return string(encoded)
}

func decodeRevocation(column []byte) (revocation *Revocation, err error) {
	if column != nil {
		err = json.Unmarshal(column, &revocation)
	}
	return revocation, err
}

func state(revoked *Revocation, expires time.Time) string {
	switch {
	case revoked != nil:
		return "revoked"
	case !time.Now().Before(expires):
		return "expired"
	}
	return "active"
}

func collect[T any](ctx context.Context, s Store, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	rows, err := s.DB.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	items := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

// Orders lists those in force, the one for all agents first.
func (s Store) Orders(ctx context.Context) ([]approvals.Order, error) {
	return collect(ctx, s, func(rows *sql.Rows) (order approvals.Order, err error) {
		var since int64
		err = rows.Scan(&order.Agent, &order.Mode, &order.By, &order.Reason, &since)
		order.Since = time.UnixMilli(since)
		return order, err
	}, `SELECT agent, mode, given_by, reason, since_ms FROM orders ORDER BY agent`)
}

// Give stores an order. Resuming all agents lifts every order. A pause never
// replaces a stop, which another replica may just have given.
func (s Store) Give(ctx context.Context, order approvals.Order) (err error) {
	if order.Mode == approvals.Running {
		_, err = s.DB.ExecContext(ctx, `DELETE FROM orders WHERE $1 IN ('', agent)`, order.Agent)
		return err
	}
	_, err = s.DB.ExecContext(ctx, `INSERT INTO orders (agent, mode, given_by, reason, since_ms) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (agent) DO UPDATE SET mode = excluded.mode, given_by = excluded.given_by, reason = excluded.reason, since_ms = excluded.since_ms
		WHERE excluded.mode = 'stopped' OR orders.mode <> 'stopped'`,
		order.Agent, order.Mode, order.By, order.Reason, order.Since.UnixMilli())
	return err
}

// A Note is an owner's word to an agent, not yet delivered.
type Note struct {
	Agent string `json:"agent"`
	Text  string `json:"text"`
	By    string `json:"by"`
}

func scanNote(rows *sql.Rows) (note Note, err error) {
	err = rows.Scan(&note.Agent, &note.Text, &note.By)
	return note, err
}

// Notes lists those that wait.
func (s Store) Notes(ctx context.Context) ([]Note, error) {
	return collect(ctx, s, scanNote, `SELECT agent, note, given_by FROM notes ORDER BY agent`)
}

// LeaveNote replaces the agent's note.
func (s Store) LeaveNote(ctx context.Context, note Note) error {
	_, err := s.DB.ExecContext(ctx, `INSERT INTO notes (agent, note, given_by) VALUES ($1, $2, $3)
		ON CONFLICT (agent) DO UPDATE SET note = excluded.note, given_by = excluded.given_by`, note.Agent, note.Text, note.By)
	return err
}

// TakeNote removes the agent's note and returns its text, if there was one.
func (s Store) TakeNote(ctx context.Context, agent string) (string, error) {
	notes, err := collect(ctx, s, scanNote, `DELETE FROM notes WHERE agent = $1 RETURNING agent, note, given_by`, agent)
	if len(notes) == 0 {
		return "", err
	}
	return notes[0].Text, err
}
