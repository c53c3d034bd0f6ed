// Package credentials holds what the agent must never see, and what it carries
// instead: secrets and their sources, placeholders, agent tokens and the CA.
//
// A [Credential] only describes a login. Nothing is read until it is handed a
// [Keeper], so commands that have none cannot touch a secret.
package credentials

import (
	"fmt"
	"io"
)

// Redacted stands where a secret would have been printed.
const Redacted = "[redacted]"

// A Secret prints and marshals as [redacted]. The value sits in a closure
// because fmt dumps unexported fields without calling their methods.
type Secret struct{ value func() string }

// NewSecret wraps a value.
func NewSecret(value string) Secret { return Secret{func() string { return value }} }

// Format implements [fmt.Formatter].
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Redacted) }

// MarshalText implements [encoding.TextMarshaler].
func (Secret) MarshalText() ([]byte, error) { return []byte(Redacted), nil }

// Reveal returns the value, or "" if there is none. Call it only to write upstream.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return s.value()
}
