package credentials

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
)

// OpenWireGuardKey returns the gateway's private key, which it makes the first time.
func OpenWireGuardKey(stateDir string) (key [32]byte, err error) {
	path := filepath.Join(stateDir, "wireguard.key")
	text, err := readKeyFile(path, func() ([]byte, error) {
		rand.Read(key[:])
		return []byte(base64.StdEncoding.EncodeToString(key[:]) + "\n"), nil
	})
	if err != nil {
		return key, err
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(decoded) != len(key) {
		return key, fmt.Errorf("%s holds no WireGuard key; restore it, or delete it and add every peer again", path)
	}
	return [32]byte(decoded), nil
}
