package access

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

const grantPurpose = "grant"

// A Grant is a scope that one agent has for a while.
type Grant struct {
	ID       string `json:"id"`
	Agent    string `json:"agent"`
	Endpoint string `json:"endpoint"`

	// Verbs and Targets are as in a rule.
	Verbs   []string `json:"verbs,omitempty"`
	Targets []string `json:"targets,omitempty"`

	// One that came of approving a hold has that hold's effects instead.
	HoldID  string         `json:"hold,omitempty"`
	Effects []string       `json:"effects,omitempty"`
	Exact   []policy.Exact `json:"exact,omitempty"`

	// Rule is the hold rule that it stands in for. With none, it switches on
	// rules that say granted = true.
	Rule string `json:"rule,omitempty"`

	// People are the declared ones among that hold's approvers.
	People []string `json:"people,omitempty"`

	By      string      `json:"by"`
	Reason  string      `json:"reason,omitempty"`
	Created time.Time   `json:"created"`
	Expires time.Time   `json:"expires"`
	Revoked *Revocation `json:"revoked,omitempty"`
}

// State is "active", "expired" or "revoked".
func (g Grant) State() string { return state(g.Revoked, g.Expires) }

// Scope says what is granted, in one line that is safe to show.
func (g Grant) Scope() string {
	switch {
	case g.Effects != nil:
		return plaintext.Line("exactly " + strings.Join(g.Effects, ", "))
	case g.Targets == nil:
		return plaintext.Line(strings.Join(g.Verbs, ", ") + " on any target")
	}
	return plaintext.Line(strings.Join(g.Verbs, ", ") + " on " + strings.Join(g.Targets, ", "))
}

func (s Store) seal(grant Grant) (string, error) {
	content, err := json.Marshal(grant)
	if err != nil {
		return "", err
	}
	return s.Signer.Seal(grantPurpose, content)
}

// AddGrant signs and stores a grant.
func (s Store) AddGrant(ctx context.Context, grant Grant) error {
	sealed, err := s.seal(grant)
	if err != nil {
		return err
	}
	if _, err := s.DB.ExecContext(ctx, `DELETE FROM grants WHERE expires_ms < $1`, time.Now().Add(-keptExpired).UnixMilli()); err != nil {
		return err
	}
	_, err = s.DB.ExecContext(ctx, `INSERT INTO grants (id, sealed, expires_ms) VALUES ($1, $2, $3)`, grant.ID, sealed, grant.Expires.UnixMilli())
	return err
}

// Grants lists them oldest first, those lately ended too.
func (s Store) Grants(ctx context.Context) ([]Grant, error) {
	return s.grants(ctx, `SELECT id, sealed, revoked FROM grants`)
}

// ActiveGrants lists those in force.
func (s Store) ActiveGrants(ctx context.Context) ([]Grant, error) {
	grants, err := s.grants(ctx, `SELECT id, sealed, revoked FROM grants WHERE revoked IS NULL AND expires_ms > $1`, time.Now().UnixMilli())
	return slices.DeleteFunc(grants, func(g Grant) bool { return g.State() != "active" }), err // by the expiry that is signed
}

// RevokeGrant ends an active grant.
func (s Store) RevokeGrant(ctx context.Context, id string, revocation Revocation) (Grant, error) {
	grants, err := s.grants(ctx, `UPDATE grants SET revoked = $1 WHERE id = $2 AND revoked IS NULL AND expires_ms > $3 RETURNING id, sealed, revoked`,
		revocation.encode(), id, time.Now().UnixMilli())
	if err != nil {
		return Grant{}, err
	}
	if len(grants) == 0 {
		return Grant{}, errors.New("no active grant has that id; `wirelatch grant list` shows them")
	}
	return grants[0], nil
}

// grants leaves out any row that this gateway's key did not sign.
func (s Store) grants(ctx context.Context, statement string, args ...any) ([]Grant, error) {
	grants, err := collect(ctx, s, func(rows *sql.Rows) (grant Grant, err error) {
		var (
			id, sealed string
			revoked    []byte
		)
		if err := rows.Scan(&id, &sealed, &revoked); err != nil {
			return grant, err
		}
		if content, err := s.Signer.Unseal(grantPurpose, sealed); err != nil || json.Unmarshal(content, &grant) != nil || grant.ID != id {
			return Grant{}, nil
		}
		grant.Revoked, err = decodeRevocation(revoked)
		return grant, err
	}, statement, args...)
	grants = slices.DeleteFunc(grants, func(g Grant) bool { return g.ID == "" })
	slices.SortFunc(grants, func(a, b Grant) int { return a.Created.Compare(b.Created) })
	return grants, err
}
