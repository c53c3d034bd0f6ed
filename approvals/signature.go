package approvals

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

const (
	// MaxSignatureLife is how far ahead a signature's expiry may be.
	MaxSignatureLife = 5 * time.Minute

	maxSignatureBytes = 4 << 10
)

// A Signature is a person's own proof of an answer.
type Signature struct {
	Nonce   string    `json:"nonce"`
	Expires time.Time `json:"expires"`
	Value   []byte    `json:"value"`
}

// A Verifier returns the account whose key made value over the statement.
type Verifier func(statement, value []byte) (account string, err error)

// NewSignature returns one that lacks only its Value. It leaves room for clocks
// that differ by two minutes either way.
func NewSignature() *Signature {
	return &Signature{Nonce: rand.Text(), Expires: time.Now().Add(MaxSignatureLife / 2).Truncate(time.Second)}
}

// Statement is what is signed for an answer, which must have a Signature.
func Statement(hold Hold, answer Answer) []byte {
	decision := "deny"
	if answer.Approve {
		decision = "approve"
	}
	return fmt.Appendf(nil, "wirelatch-answer-v1 hold=%s action=%s decision=%s for=%s note=%s nonce=%s expires=%d",
		hold.ID, hold.Digest(), decision, answer.For, sha256Hex([]byte(answer.Note)), answer.Signature.Nonce, answer.Signature.Expires.Unix())
}

var nonceForm = lazy.Regexp(`^[A-Za-z0-9_-]{16,64}$`)

// Check returns the account that signed the statement, if it did so lately.
func (s *Signature) Check(statement []byte, verify Verifier) (account string, err error) {
	if !nonceForm().MatchString(s.Nonce) || len(s.Value) > maxSignatureBytes {
		return "", errors.New("the signature is malformed")
	}
	if account, err = verify(statement, s.Value); err != nil {
		return "", err
	}
	switch left := time.Until(time.Unix(s.Expires.Unix(), 0)); {
	case left <= 0:
		return "", errors.New("the signature has expired; sign again, and check this machine's clock")
	case left > MaxSignatureLife:
		return "", fmt.Errorf("the signature would last over %v; check this machine's clock", MaxSignatureLife)
	}
	return account, nil
}
