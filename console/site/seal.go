package site

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"
)

// flowLife is how long a person has to finish a login that they have begun.
const flowLife = 10 * time.Minute

var errStaleFlow = errors.New("this attempt has expired or was begun elsewhere; start again")

// A sealer lets the browser carry the state of an unfinished login, unread and
// unchanged. Strangers can then begin any number, and crowd nobody out.
type sealer struct{ aead cipher.AEAD }

type sealed[T any] struct {
	Value T
	Until time.Time
}

func newSealer() (sealer, error) {
	key := make([]byte, 32)
	rand.Read(key)
	block, err := aes.NewCipher(key)
	if err != nil {
		return sealer{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead}, err
}

func seal[T any](s sealer, purpose string, value T) (string, error) {
	plain, err := json.Marshal(sealed[T]{value, time.Now().Add(flowLife)})
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, []byte(purpose))), err // this AEAD makes its own nonce
}

func unseal[T any](s sealer, purpose, text string) (T, error) {
	var result sealed[T]
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		raw, err = s.aead.Open(nil, nil, raw, []byte(purpose))
	}
	if err != nil || json.Unmarshal(raw, &result) != nil || !time.Now().Before(result.Until) {
		return result.Value, errStaleFlow
	}
	return result.Value, nil
}
