package access

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
)

const (
	minStateKey = 32
	keyTimeout  = 10 * time.Second
)

var errWrongStateKey = errors.New("state_key does not open the keys in the shared database; give every replica the same one")

// sharedKeys are [credentials.Keys] in the database, which never sees them in the clear.
type sharedKeys struct {
	db   *sql.DB
	aead cipher.AEAD
}

func newSharedKeys(stateKey string) (sharedKeys, error) {
	if len(stateKey) < minStateKey {
		return sharedKeys{}, fmt.Errorf("state_key must give at least %d random characters; make them with `openssl rand -base64 32`", minStateKey)
	}
	key, err := hkdf.Key(sha256.New, []byte(stateKey), nil, "wirelatch state keys", 32)
	if err != nil {
		return sharedKeys{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return sharedKeys{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sharedKeys{aead: aead}, err
}

// seal binds a key to its name, so that no row can stand in for another.
func (k sharedKeys) seal(name string, content []byte) []byte {
	return k.aead.Seal(nil, nil, content, []byte(name))
}

func (sharedKeys) Place(name string) string { return name + " in the shared database" }

func (k sharedKeys) Load(name string, generate func() ([]byte, error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), keyTimeout)
	defer cancel()
	var sealed []byte
	err := k.db.QueryRowContext(ctx, `SELECT sealed FROM keys WHERE name = $1`, name).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) {
		var content []byte
		if content, err = generate(); err == nil { // replicas that race all get the winner's
			err = k.db.QueryRowContext(ctx, `INSERT INTO keys (name, sealed) VALUES ($1, $2)
				ON CONFLICT (name) DO UPDATE SET sealed = keys.sealed RETURNING sealed`, name, k.seal(name, content)).Scan(&sealed)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", k.Place(name), err)
	}
	content, err := k.aead.Open(nil, nil, sealed, []byte(name))
	if err != nil {
		return nil, errWrongStateKey
	}
	return content, nil
}

func (k sharedKeys) Replace(name string, content []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), keyTimeout)
	defer cancel()
	_, err := k.db.ExecContext(ctx, `UPDATE keys SET sealed = $1 WHERE name = $2`, k.seal(name, content), name)
	return err
}

// RotateKeys replaces the signing key and the CA. The old ones count for the overlap,
// which may be zero. Grants are signed anew if there is one, and else end.
func (s Store) RotateKeys(ctx context.Context, authority *credentials.Authority, overlap time.Duration) (until time.Time, _ error) {
	unlock, err := s.Replica.Lock(ctx, "keys")
	if err != nil {
		return until, err
	}
	defer unlock()
	began := time.Now()
	until = began.Add(overlap).Truncate(time.Second)
	keysEnd := until
	if !until.After(began) {
		keysEnd = time.Unix(0, 0) // so that no clock that is behind, or is put back, lets them count
	}
	if err := errors.Join(s.Signer.Rotate(keysEnd), authority.Rotate(keysEnd)); err != nil {
		return until, err
	}
	// Only so that listings are true: it is the key's end that keeps these out.
	_, err = s.DB.ExecContext(ctx, `UPDATE tokens SET expires_ms = $1 WHERE expires_ms > $1 AND created_ms <= $2 AND revoked IS NULL`, until.UnixMilli(), began.UnixMilli())
	if err != nil {
		return until, err
	}
	grants, err := s.ActiveGrants(ctx)
	for _, grant := range grants {
		sealed, err := s.seal(grant)
		if err == nil {
			_, err = s.DB.ExecContext(ctx, `UPDATE grants SET sealed = $1 WHERE id = $2`, sealed, grant.ID)
		}
		if err != nil {
			return until, err
		}
	}
	return until, err
}
