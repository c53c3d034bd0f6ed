package wireguard

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/crypto/curve25519"
)

// A PublicKey is written in base64, as wg(8) prints it.
type PublicKey [32]byte

// A PrivateKey has no method that prints it.
type PrivateKey struct{ bytes func() [32]byte }

// NewPrivateKey makes a random one.
func NewPrivateKey() PrivateKey {
	var key [32]byte
	rand.Read(key[:])
	key[0], key[31] = key[0]&248, key[31]&127|64 // as wg(8) does
	return PrivateKeyOf(key)
}

// PrivateKeyOf wraps a key's bytes.
func PrivateKeyOf(key [32]byte) PrivateKey { return PrivateKey{func() [32]byte { return key }} }

// Public returns the key's other half.
func (k PrivateKey) Public() (public PublicKey) {
	curve25519.ScalarBaseMult((*[32]byte)(&public), new(k.bytes()))
	return public
}

func (k PublicKey) String() string { return base64.StdEncoding.EncodeToString(k[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *PublicKey) UnmarshalText(text []byte) error {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err == nil { // it also refuses the few points that no private key has
		_, err = curve25519.X25519(curve25519.Basepoint, key)
	}
	if err != nil {
		return errors.New("a public key is 44 characters of base64, as `wg pubkey` prints")
	}
	*k = PublicKey(key)
	return nil
}
