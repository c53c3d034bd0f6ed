package credentials

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
)

const wireGuardFile = "wireguard.key"

// LoadWireGuardKey returns the gateway's private key, which it makes the first time.
func LoadWireGuardKey(keys Keys) (key [32]byte, err error) {
	text, err := keys.Load(wireGuardFile, func() ([]byte, error) {
		rand.Read(key[:])
		return []byte(base64.StdEncoding.EncodeToString(key[:]) + "\n"), nil
	})
	if err != nil {
		return key, err
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(decoded) != len(key) {
		return key, fmt.Errorf("%s holds no WireGuard key; restore it, or delete it and add every peer again", keys.Place(wireGuardFile))
	}
	return [32]byte(decoded), nil
}
