package credentials

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	maxTokenBytes = 4096
	cachedTokens  = 4096
)

// The only errors of [Signer.Verify]. Agents may see them.
var (
	ErrTokenInvalid = errors.New("the token is not one that this gateway issued; get one with `wirelatch env`")
	ErrTokenExpired = errors.New("the token has expired; get a new one with `wirelatch env`")
)

// Claims are what a token says about its bearer.
type Claims struct {
	ID      string // names the token in the audit log; not a secret
	Agent   string
	Expires time.Time
	KeyID   string // of the key that signed it

	// Profiles narrow what the agent may do with this token.
	Profiles []string
}

type tokenClaims struct {
	jwt.RegisteredClaims
	Profiles []string `json:"profiles,omitempty"`
}

// Mint returns a token that identifies agent for ttl, rounded up to a whole
// second. It needs no escaping in a URL. Mint through the access package, which
// keeps the record that revoking needs.
func (s *Signer) Mint(agent string, ttl time.Duration, profiles ...string) (string, error) {
	if agent == "" {
		return "", errors.New("a token needs an agent's name")
	}
	if ttl <= 0 {
		return "", fmt.Errorf("a token cannot last %s; give a lifetime such as 24h", ttl)
	}
	token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, tokenClaims{Profiles: profiles, RegisteredClaims: jwt.RegisteredClaims{
		ID:        strings.ToLower(rand.Text()[:16]),
		Subject:   agent,
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(ttl).Add(time.Second - 1)),
	}})
	delete(token.Header, "typ") // optional, and the token has to fit where passwords do
	signed, err := s.sign(token)
	if len(signed) > maxTokenBytes {
		return "", fmt.Errorf("the token would be over %d bytes; shorten the agent's name, or give fewer profiles", maxTokenBytes)
	}
	return signed, err
}

// Verify returns a token's claims, or [ErrTokenInvalid] or [ErrTokenExpired].
// Checking a token again costs a map lookup.
func (s *Signer) Verify(token string) (Claims, error) {
	claims, err := s.Inspect(token)
	if err == nil && !time.Now().Before(claims.Expires) {
		return Claims{}, ErrTokenExpired
	}
	return claims, err
}

// Inspect is [Signer.Verify] for a token that may have expired.
func (s *Signer) Inspect(token string) (Claims, error) {
	if len(token) > maxTokenBytes {
		return Claims{}, ErrTokenInvalid
	}
	claims, ok := s.verified.Get(token)
	if !ok {
		if claims, ok = s.parse(token); !ok {
			return Claims{}, ErrTokenInvalid
		}
		s.verified.Add(strings.Clone(token), claims)
	}
	if !s.Accepts(claims.KeyID) {
		return Claims{}, ErrTokenInvalid
	}
	return claims, nil
}

// parse checks everything but the expiry. It drops the library's errors, which
// can quote the token.
func (s *Signer) parse(token string) (Claims, bool) {
	if strings.ContainsAny(token, "\r\n") {
		return Claims{}, false // base64 skips these, which would give one token many spellings
	}
	var claims tokenClaims
	parsed, err := jwt.ParseWithClaims(token, &claims, s.keyFor,
		jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}),
		jwt.WithStrictDecoding(),
		jwt.WithoutClaimsValidation())
	if err != nil || claims.ID == "" || claims.Subject == "" || claims.ExpiresAt == nil {
		return Claims{}, false
	}
	keyID, _ := parsed.Header["kid"].(string)
	return Claims{KeyID: keyID, ID: claims.ID, Agent: claims.Subject, Expires: claims.ExpiresAt.Time, Profiles: claims.Profiles}, true
}
