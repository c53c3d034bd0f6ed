package access

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Token is the record of one. The token itself is never stored.
type Token struct {
	ID      string      `json:"id"`
	Agent   string      `json:"agent"`
	Created time.Time   `json:"created"`
	Expires time.Time   `json:"expires"`
	Revoked *Revocation `json:"revoked,omitempty"`
}

// State is "active", "expired" or "revoked".
func (t Token) State() string { return state(t.Revoked, t.Expires) }

// A TokenChoice names one token, one agent's, or all.
type TokenChoice struct {
	ID    string `json:"id,omitempty"`
	Agent string `json:"agent,omitempty"`
	All   bool   `json:"all,omitempty"`
}

// Mint returns a new token once it is on record, where it can be revoked.
func (s Store) Mint(ctx context.Context, agent string, ttl time.Duration, profiles ...string) (string, error) {
	token, _, err := s.mint(ctx, agent, ttl, keptExpired, profiles)
	return token, err
}

// Lend is [Store.Mint] for the token of one run of a tool. There are many, so its
// record goes as soon as it has expired.
func (s Store) Lend(ctx context.Context, agent string, ttl time.Duration, profiles []string) (token, id string, _ error) {
	return s.mint(ctx, agent, ttl, 0, profiles)
}

func (s Store) mint(ctx context.Context, agent string, ttl, kept time.Duration, profiles []string) (token, id string, _ error) {
	token, err := s.Signer.Mint(agent, ttl, profiles...)
	if err != nil {
		return "", "", err
	}
	claims, err := s.Signer.Inspect(token)
	if err != nil {
		return "", "", err
	}
	now := time.Now().UnixMilli()
	if _, err = s.DB.ExecContext(ctx, `DELETE FROM tokens WHERE kept_ms < $1`, now); err == nil {
		_, err = s.DB.ExecContext(ctx, `INSERT INTO tokens (id, agent, created_ms, expires_ms, kept_ms) VALUES ($1, $2, $3, $4, $5)`,
			claims.ID, agent, now, claims.Expires.UnixMilli(), claims.Expires.Add(kept).UnixMilli())
	}
	if err != nil {
		return "", "", fmt.Errorf("recording the token: %w", err)
	}
	return token, claims.ID, nil
}

const columns = `id, agent, created_ms, expires_ms, revoked`

func scanToken(rows *sql.Rows) (token Token, err error) {
	var (
		created, expires int64
		revoked          []byte
	)
	if err := rows.Scan(&token.ID, &token.Agent, &created, &expires, &revoked); err != nil {
		return token, err
	}
	token.Created, token.Expires = time.UnixMilli(created), time.UnixMilli(expires)
	token.Revoked, err = decodeRevocation(revoked)
	return token, err
}

// Tokens lists them oldest first, those lately expired too.
func (s Store) Tokens(ctx context.Context) ([]Token, error) {
	return collect(ctx, s, scanToken, `SELECT `+columns+` FROM tokens ORDER BY created_ms, id`)
}

// FindToken takes a token's id, or the token itself.
func (s Store) FindToken(ctx context.Context, idOrToken string) (Token, error) {
	id := strings.TrimSpace(idOrToken)
	if claims, err := s.Signer.Inspect(id); err == nil {
		id = claims.ID
	}
	tokens, err := collect(ctx, s, scanToken, `SELECT `+columns+` FROM tokens WHERE id = $1`, id)
	if len(tokens) == 0 {
		return Token{}, cmp.Or(err, errors.New("no such token; `wirelatch token list --all` shows them"))
	}
	return tokens[0], err
}

// RevokedTokens lists those that only their revocation keeps out.
func (s Store) RevokedTokens(ctx context.Context) ([]Token, error) {
	return collect(ctx, s, scanToken, `SELECT `+columns+` FROM tokens WHERE revoked IS NOT NULL AND expires_ms > $1`, time.Now().UnixMilli())
}

// RevokedAmong lists the revoked ones of the tokens with these ids. It needs shared state.
func (s Store) RevokedAmong(ctx context.Context, ids []string) ([]Token, error) {
	return collect(ctx, s, scanToken, `SELECT `+columns+` FROM tokens WHERE revoked IS NOT NULL AND id = ANY($1)`, ids)
}

// RevokeTokens returns those of the chosen that were active.
func (s Store) RevokeTokens(ctx context.Context, choice TokenChoice, revocation Revocation) ([]Token, error) {
	if choice == (TokenChoice{}) {
		return nil, errors.New("say which tokens to revoke")
	}
	chosen := `id = $3` // which the index finds
	if choice.ID == "" {
		chosen = `$3 = ''`
	}
	tokens, err := collect(ctx, s, scanToken, `UPDATE tokens SET revoked = $1
		WHERE revoked IS NULL AND expires_ms > $2 AND `+chosen+` AND $4 IN ('', agent) RETURNING `+columns,
		revocation.encode(), time.Now().UnixMilli(), choice.ID, choice.Agent)
	if err == nil && len(tokens) == 0 && choice.ID != "" {
		err = errors.New("no active token has that id; `wirelatch token list` shows them")
	}
	return tokens, err
}
