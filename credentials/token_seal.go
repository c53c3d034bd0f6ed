package credentials

import (
	"errors"

	"github.com/golang-jwt/jwt/v5"
)

// sealed has no subject, id or expiry, so it can never pass for a token.
type sealed struct {
	jwt.RegisteredClaims
	Purpose string `json:"purpose"`
	Content []byte `json:"content"`
}

// Seal signs content for one purpose, such as "grant".
func (s *Signer) Seal(purpose string, content []byte) (string, error) {
	return s.sign(jwt.NewWithClaims(jwt.SigningMethodEdDSA, sealed{Purpose: purpose, Content: content}))
}

// Unseal returns what [Signer.Seal] signed for the same purpose.
func (s *Signer) Unseal(purpose, text string) ([]byte, error) {
	var claims sealed
	_, err := jwt.ParseWithClaims(text, &claims, s.keyFor, jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}))
	if err != nil || claims.Purpose != purpose {
		return nil, errors.New("it is not signed by this gateway")
	}
	return claims.Content, nil
}
