package credentials

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"
)

const signingKeyFile = "token.key"

// A Signer mints and verifies the tokens that identify agents.
type Signer struct {
	keys     Keys
	ring     atomic.Pointer[[]signingKey] // newest first
	verified *lru.Cache[string, Claims]
}

type signingKey struct {
	id      string
	public  ed25519.PublicKey
	private func() ed25519.PrivateKey // a closure, so that fmt cannot reach the key; nil once retired
	until   time.Time
}

// OpenSigner loads the signing key in stateDir, creating it on first use.
func OpenSigner(stateDir string) (*Signer, error) { return LoadSigner(Folder(stateDir)) }

// LoadSigner is [OpenSigner] for keys that are kept anywhere.
func LoadSigner(keys Keys) (*Signer, error) {
	verified, err := lru.New[string, Claims](cachedTokens)
	if err != nil {
		return nil, err
	}
	s := &Signer{keys: keys, verified: verified}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload takes up a rotation that another process has made.
func (s *Signer) Reload() error {
	generations, err := loadGenerations(s.keys, signingKeyFile, generateSigningKey)
	if err != nil {
		return err
	}
	ring := make([]signingKey, len(generations))
	for i, g := range generations {
		if ring[i], err = parseSigningKey(g); err != nil {
			return errUnusableKey(s.keys.Place(signingKeyFile), err)
		}
	}
	s.ring.Store(&ring)
	return nil
}

// Rotate signs with a new key from now on. What older ones signed counts until then.
// Their public halves are kept for good, for the audit log's checkpoints.
func (s *Signer) Rotate(until time.Time) error {
	err := rotate(s.keys, signingKeyFile, generateSigningKey, until, func(old generation) ([]byte, error) {
		key, err := parseSigningKey(old)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKIXPublicKey(key.public)
		return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
	})
	if err != nil {
		return err
	}
	return s.Reload()
}

func parseSigningKey(g generation) (signingKey, error) {
	key := signingKey{until: g.until}
	if parsed, err := jwt.ParseEdPrivateKeyFromPEM(g.content); err == nil {
		private := parsed.(ed25519.PrivateKey)
		key.public, key.private = private.Public().(ed25519.PublicKey), func() ed25519.PrivateKey { return private }
	} else if parsed, err := jwt.ParseEdPublicKeyFromPEM(g.content); err == nil && !g.until.IsZero() {
		key.public = parsed.(ed25519.PublicKey)
	} else {
		return key, errors.New("not an Ed25519 private key in PEM form")
	}
	fingerprint := sha256.Sum256(key.public)
	key.id = hex.EncodeToString(fingerprint[:4])
	return key, nil
}

func generateSigningKey() ([]byte, error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	return encodePrivateKey(key)
}

func (s *Signer) newest() *signingKey { return &(*s.ring.Load())[0] }

func (s *Signer) sign(token *jwt.Token) (string, error) {
	key := s.newest()
	token.Header["kid"] = key.id
	return token.SignedString(key.private())
}

// Accepts reports whether what the key with this id signed still counts.
func (s *Signer) Accepts(keyID string) bool { return s.accepted(keyID) != nil }

func (s *Signer) accepted(keyID string) ed25519.PublicKey {
	ring := *s.ring.Load()
	for i := range ring {
		if key := &ring[i]; key.id == keyID && counts(key.until) {
			return key.public
		}
	}
	return nil
}

func (s *Signer) keyFor(token *jwt.Token) (any, error) {
	id, _ := token.Header["kid"].(string)
	if key := s.accepted(id); key != nil {
		return key, nil
	}
	return nil, ErrTokenInvalid
}
