package config

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net"
)

// A Backend is how `wirelatch backend` finds the gateway that it works for.
type Backend struct {
	Name       string
	Gateway    string // the host and port of its proxy
	GatewayKey ed25519.PublicKey
}

// CheckBackendName objects to a name that no backend can have.
func CheckBackendName(name string) error {
	if !identifier().MatchString(name) {
		return fmt.Errorf("a backend's name has up to 63 letters, digits, _ and -, and starts with a letter; %.80q will not do", name)
	}
	return nil
}

func decodeBackend(b *block) {
	b.requireIdentifier()
	b.require("gateway", `"gateway.internal:6480"`)
	b.require("gateway_key", `"KEY", as `+"`wirelatch backend --join`"+` writes it`)
	backend := &Backend{Name: b.name(), Gateway: b.text("gateway", "")}
	if _, port, err := net.SplitHostPort(backend.Gateway); b.has("gateway") && (err != nil || !validPort(port)) {
		b.fail(b.at("gateway"), `gateway is the host and port of its proxy, such as "gateway.internal:6480"`)
	}
	key, err := base64.RawURLEncoding.DecodeString(b.text("gateway_key", ""))
	if b.has("gateway_key") && (err != nil || len(key) != ed25519.PublicKeySize) {
		b.fail(b.at("gateway_key"), "gateway_key is damaged; restore it, or remove this file and join again")
	}
	if b.config.Backend != nil {
		b.fail(b.TypeRange, "a backend works for one gateway; give this block a configuration of its own")
	}
	backend.GatewayKey, b.config.Backend = key, backend
}
