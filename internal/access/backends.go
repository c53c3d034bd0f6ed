package access

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"time"
)

// InvitationLifetime is how long a backend has to join.
const InvitationLifetime = time.Hour

// A Backend is another machine that may carry out actions.
type Backend struct {
	Name      string    `json:"name"`
	Key       string    `json:"key,omitempty"` // in hex, once it has joined
	Connected time.Time `json:"last_connected,omitzero"`
}

// InviteBackend returns a secret that lets one machine join under the name. A
// machine that has the name keeps it until then.
func (s Store) InviteBackend(ctx context.Context, name string) (string, error) {
	secret := rand.Text()
	_, err := s.DB.ExecContext(ctx, `INSERT INTO backends (name, public_key, invitation, invitation_ends_ms, connected_ms) VALUES ($1, '', $2, $3, 0)
		ON CONFLICT (name) DO UPDATE SET invitation = excluded.invitation, invitation_ends_ms = excluded.invitation_ends_ms`,
		name, hashInvitation(secret), time.Now().Add(InvitationLifetime).UnixMilli())
	return secret, err
}

func hashInvitation(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// JoinBackend spends an invitation on a key, and reports whether it was good.
func (s Store) JoinBackend(ctx context.Context, name, secret string, key ed25519.PublicKey) (bool, error) {
	return s.changesRow(ctx, `UPDATE backends SET public_key = $1, invitation = '' WHERE name = $2 AND invitation = $3 AND invitation_ends_ms > $4`,
		hex.EncodeToString(key), name, hashInvitation(secret), time.Now().UnixMilli())
}

// GreetBackend notes that a backend has dialled in, and reports whether the key is that name's.
func (s Store) GreetBackend(ctx context.Context, name string, key ed25519.PublicKey) (bool, error) {
	return s.changesRow(ctx, `UPDATE backends SET connected_ms = $1 WHERE name = $2 AND public_key = $3`, time.Now().UnixMilli(), name, hex.EncodeToString(key))
}

// IsBackend reports whether the key is still that name's.
func (s Store) IsBackend(ctx context.Context, name string, key ed25519.PublicKey) (is bool, err error) {
	err = s.DB.QueryRowContext(ctx, `SELECT count(*) > 0 FROM backends WHERE name = $1 AND public_key = $2`, name, hex.EncodeToString(key)).Scan(&is)
	return is, err
}

// RemoveBackend forgets a backend's key and invitation.
func (s Store) RemoveBackend(ctx context.Context, name string) error {
	removed, err := s.changesRow(ctx, `DELETE FROM backends WHERE name = $1`, name)
	if err == nil && !removed {
		err = fmt.Errorf("no backend is named %q; `wirelatch backend list` shows them", name)
	}
	return err
}

// Backends lists them by name.
func (s Store) Backends(ctx context.Context) ([]Backend, error) {
	return collect(ctx, s, func(rows *sql.Rows) (backend Backend, err error) {
		var connected int64
		if err = rows.Scan(&backend.Name, &backend.Key, &connected); connected != 0 {
			backend.Connected = time.UnixMilli(connected)
		}
		return backend, err
	}, `SELECT name, public_key, connected_ms FROM backends ORDER BY name`)
}

func (s Store) changesRow(ctx context.Context, statement string, args ...any) (bool, error) {
	result, err := s.DB.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
