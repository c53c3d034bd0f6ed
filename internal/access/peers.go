package access

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

const maxPeers = 4096

// A Peer is a machine whose WireGuard key stands for an agent.
type Peer struct {
	ID   string `json:"id"`
	Name string `json:"name"`

	// Number is that of its address in the tunnel. Its join code has the next.
	Number uint16 `json:"number"`

	// PublicKey is empty until the machine has used its join code.
	PublicKey string `json:"public_key"`

	PeerTerms

	// The time of its latest handshake, and the address that it came from.
	Seen     time.Time `json:"seen,omitzero"`
	SeenFrom string    `json:"seen_from,omitempty"`
}

// PeerTerms are fixed when a peer is added.
type PeerTerms struct {
	Agent    string    `json:"agent"`
	Profiles []string  `json:"profiles,omitempty"`
	By       string    `json:"by"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"` // zero for never

	// CodeKey is the public half of its join code, if it was given one.
	CodeKey     string    `json:"code_key,omitempty"`
	CodeExpires time.Time `json:"code_expires,omitzero"`
}

// State is "active", "invited" or "expired".
func (p Peer) State() string {
	switch now := time.Now(); {
	case !p.Expires.IsZero() && !now.Before(p.Expires), p.PublicKey == "" && !now.Before(p.CodeExpires):
		return "expired"
	case p.PublicKey == "":
		return "invited"
	}
	return "active"
}

// Peers lists them by name.
func (s Store) Peers(ctx context.Context) ([]Peer, error) {
	return collect(ctx, s, func(rows *sql.Rows) (p Peer, err error) {
		var (
			terms []byte
			seen  int64
		)
		if err := rows.Scan(&p.ID, &p.Name, &p.Number, &p.PublicKey, &terms, &seen, &p.SeenFrom); err != nil {
			return p, err
		}
		if seen != 0 {
			p.Seen = time.UnixMilli(seen)
		}
		return p, json.Unmarshal(terms, &p.PeerTerms)
	}, `SELECT id, name, number, COALESCE(public_key, ''), terms, seen_ms, seen_from FROM peers ORDER BY name`)
}

// AddPeer gives the peer an id, an address, and a name if it has none.
func (s Store) AddPeer(ctx context.Context, p Peer) (Peer, error) {
	others, err := s.Peers(ctx)
	if err != nil {
		return p, err
	}
	suffix := strings.ToLower(rand.Text()[:10])
	if p.ID = "peer-" + suffix; p.Name == "" {
		p.Name = p.Agent + "-" + suffix[:5]
	}
	switch {
	case len(others) >= maxPeers:
		return p, fmt.Errorf("a gateway can have %d peers; remove some", maxPeers)
	case !regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,79}$`).MatchString(p.Name):
		return p, errors.New("a peer's name is up to 80 letters, digits, _, . and -, starting with a letter or digit")
	case slices.ContainsFunc(others, func(other Peer) bool { return other.Name == p.Name || other.ID == p.Name }):
		return p, fmt.Errorf("there is a peer named %q already; remove it, or choose another --name", p.Name)
	case hasKey(others, p.PublicKey):
		return p, errKeyTaken
	}
	// At random, so that a new peer does not get a packet meant for a removed one.
	for p.Number = 0; p.Number == 0 || slices.ContainsFunc(others, func(other Peer) bool { return other.Number == p.Number }); {
		var random [2]byte
		rand.Read(random[:])
		p.Number = binary.BigEndian.Uint16(random[:]) % 0xfffe &^ 1
	}
	terms, err := json.Marshal(p.PeerTerms)
	if err == nil {
		_, err = s.DB.ExecContext(ctx, `INSERT INTO peers (id, name, number, public_key, terms) VALUES ($1, $2, $3, NULLIF($4, ''), $5)`,
			p.ID, p.Name, p.Number, p.PublicKey, string(terms))
	}
	return p, err
}

var (
	errKeyTaken  = errors.New("another peer has that key; give each machine one of its own")
	errCodeSpent = errors.New("this code has been used or has expired; get another with `wirelatch peer add AGENT --join`")
)

func hasKey(peers []Peer, key string) bool {
	return key != "" && slices.ContainsFunc(peers, func(p Peer) bool { return p.PublicKey == key || p.CodeKey == key })
}

// JoinPeer spends a peer's join code on a key.
func (s Store) JoinPeer(ctx context.Context, id, key string) (Peer, error) {
	peers, err := s.Peers(ctx)
	if err != nil {
		return Peer{}, err
	}
	at := slices.IndexFunc(peers, func(p Peer) bool { return p.ID == id && p.State() == "invited" })
	switch {
	case at < 0:
		return Peer{}, errCodeSpent
	case hasKey(peers, key):
		return Peer{}, errKeyTaken
	}
	err = s.DB.QueryRowContext(ctx, `UPDATE peers SET public_key = $1 WHERE id = $2 AND public_key IS NULL RETURNING public_key`, key, id).Scan(&peers[at].PublicKey)
	if errors.Is(err, sql.ErrNoRows) {
		err = errCodeSpent
	}
	return peers[at], err
}

// RemovePeer takes a name or an id.
func (s Store) RemovePeer(ctx context.Context, name string) (Peer, error) {
	peers, err := s.Peers(ctx)
	if err != nil {
		return Peer{}, err
	}
	var names []string
	for _, p := range peers {
		if names = append(names, p.Name); p.Name == name || p.ID == name {
			_, err := s.DB.ExecContext(ctx, `DELETE FROM peers WHERE id = $1`, p.ID)
			return p, err
		}
	}
	return Peer{}, fmt.Errorf("no peer is named %q; %s", name, policy.Suggest(name, names))
}

// SeePeer notes a handshake.
func (s Store) SeePeer(ctx context.Context, id string, when time.Time, from string) error {
	_, err := s.DB.ExecContext(ctx, `UPDATE peers SET seen_ms = $1, seen_from = $2 WHERE id = $3`, when.UnixMilli(), from, id)
	return err
}
