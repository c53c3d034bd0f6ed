package credentials

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const identityFile = "backend.key"

// An Identity is the key by which a gateway and its backends know each other.
type Identity struct {
	Public ed25519.PublicKey

	// These are closures, so that fmt cannot reach the key.
	Sign        func(message []byte) []byte
	Certificate func() *tls.Certificate // self-signed: a peer checks only its key
}

// OpenIdentity loads the one in stateDir, creating it on first use.
func OpenIdentity(stateDir string) (*Identity, error) { return LoadIdentity(Folder(stateDir)) }

// LoadIdentity is [OpenIdentity] for keys that are kept anywhere.
func LoadIdentity(keys Keys) (*Identity, error) {
	content, err := keys.Load(identityFile, generateSigningKey)
	if err != nil {
		return nil, err
	}
	parsed, err := jwt.ParseEdPrivateKeyFromPEM(content)
	key, ok := parsed.(ed25519.PrivateKey)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is not an Ed25519 private key in PEM form; restore it, or delete it and join again with `wirelatch backend add`", keys.Place(identityFile))
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(authorityLifetime)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &Identity{
		Public:      key.Public().(ed25519.PublicKey),
		Sign:        func(message []byte) []byte { return ed25519.Sign(key, message) },
		Certificate: func() *tls.Certificate { return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key} },
	}, err
}
