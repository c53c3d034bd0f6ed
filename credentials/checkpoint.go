package credentials

import (
	"crypto/ed25519"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Sign signs a checkpoint of the audit log, and says with which key. The
// message must begin with text that no token can.
func (s *Signer) Sign(message []byte) (key ed25519.PublicKey, signature []byte) {
	newest := s.newest()
	return newest.public, ed25519.Sign(newest.private(), message)
}

// SignCheckpoint is [Signer.Sign] for a backend.
func (i *Identity) SignCheckpoint(message []byte) (key ed25519.PublicKey, signature []byte) {
	return i.Public, i.Sign(message)
}

// PublicKeys returns every key that [Signer.Sign] has ever used.
func (s *Signer) PublicKeys() (keys []ed25519.PublicKey) {
	for _, key := range *s.ring.Load() {
		keys = append(keys, key.public)
	}
	return keys
}

// CheckpointKeys returns the keys with which the gateway or backend that owns
// stateDir signs its audit log. It creates none.
func CheckpointKeys(stateDir string) (keys []ed25519.PublicKey, _ error) {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(stateDir, name))
		return !errors.Is(err, fs.ErrNotExist)
	}
	if exists(signingKeyFile) {
		signer, err := OpenSigner(stateDir)
		if err != nil {
			return nil, err
		}
		keys = signer.PublicKeys()
	}
	if exists(identityFile) {
		identity, err := OpenIdentity(stateDir)
		if err != nil {
			return nil, err
		}
		keys = append(keys, identity.Public)
	}
	return keys, nil
}
