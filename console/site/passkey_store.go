package site

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/go-webauthn/webauthn/webauthn"
)

// A passkey is one enrolled device. Each is a WebAuthn user of its own, so that
// enrolling never overwrites a key that the device holds for another gateway.
type passkey struct {
	Person        string
	Created, Used time.Time

	handle     string
	credential webauthn.Credential
}

// ID names the passkey in forms and in the audit log.
func (p *passkey) ID() string { return base64.RawURLEncoding.EncodeToString(p.credential.ID) }

func (p *passkey) WebAuthnID() []byte          { return []byte(p.handle) }
func (p *passkey) WebAuthnName() string        { return p.Person }
func (p *passkey) WebAuthnDisplayName() string { return p.Person }
func (p *passkey) WebAuthnCredentials() []webauthn.Credential {
	return []webauthn.Credential{p.credential}
}

type passkeyStore struct{ db *sql.DB }

func (s passkeyStore) add(ctx context.Context, p *passkey) error {
	credential, err := json.Marshal(p.credential)
	if err == nil {
		_, err = s.db.ExecContext(ctx, `INSERT INTO passkeys (id, person, handle, credential, created_ms, used_ms) VALUES ($1, $2, $3, $4, $5, $5)`,
			p.ID(), p.Person, p.handle, string(credential), time.Now().UnixMilli())
	}
	return err
}

// touch keeps the counter by which a cloned key gives itself away.
func (s passkeyStore) touch(ctx context.Context, p *passkey) error {
	credential, err := json.Marshal(p.credential)
	if err == nil {
		_, err = s.db.ExecContext(ctx, `UPDATE passkeys SET credential = $1, used_ms = $2 WHERE id = $3`, string(credential), time.Now().UnixMilli(), p.ID())
	}
	return err
}

func (s passkeyStore) remove(ctx context.Context, id string) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM passkeys WHERE id = $1`, id)
	return err
}

// list returns the passkeys that keep accepts.
func (s passkeyStore) list(ctx context.Context, keep func(*passkey) bool) (passkeys []*passkey, err error) {
	rows, err := s.db.QueryContext(ctx, `SELECT person, handle, credential, created_ms, used_ms FROM passkeys ORDER BY person, created_ms`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			p             passkey
			credential    []byte
			created, used int64
		)
		if err := rows.Scan(&p.Person, &p.handle, &credential, &created, &used); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(credential, &p.credential); err != nil {
			return nil, err
		}
		if p.Created, p.Used = time.UnixMilli(created), time.UnixMilli(used); keep(&p) {
			passkeys = append(passkeys, &p)
		}
	}
	return passkeys, rows.Err()
}
