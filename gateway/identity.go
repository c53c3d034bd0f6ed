package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

// An Identity is an agent that has proved who it is.
type Identity struct {
	Agent   string
	TokenID string
	Expires time.Time
	Client  string // the address that it came from

	// Peer is set if a WireGuard key stands in for the token. TokenID is the peer's.
	Peer bool

	// Profiles are those sealed into the token.
	Profiles []string

	keyID string // of the key that signed the token
}

// Identify checks an agent's token, and records a failure. The user is the
// name that the client gave beside the token, if it gave one.
func (g *Gate) Identify(ctx context.Context, user, token, client string) (*Identity, error) {
	claims, err := g.Signer.Verify(token)
	identity := &Identity{Agent: claims.Agent, TokenID: claims.ID, Expires: claims.Expires, Client: client, Profiles: claims.Profiles, keyID: claims.KeyID}
	if err == nil && user != "" && user != claims.Agent {
		err = fmt.Errorf("the token belongs to agent %q; give that as the user name", claims.Agent)
	}
	if err == nil {
		err = identity.check(g.Config(), time.Now())
	}
	if err == nil {
		err = g.revoked.check(claims.ID)
	}
	if err != nil {
		host, _, _ := net.SplitHostPort(client)
		g.LoginFailed(ctx, host, err.Error())
		return nil, err
	}
	return identity, nil
}

func (id *Identity) check(cfg *config.Config, now time.Time) error {
	switch {
	case cfg.Agents[id.Agent] == nil:
		return fmt.Errorf("agent %q is not in the gateway's configuration", id.Agent)
	case id.Peer && !now.Before(id.Expires):
		return errPeerExpired
	case !now.Before(id.Expires):
		return credentials.ErrTokenExpired
	}
	return nil
}

// NeedsTLS reports whether a token may cross this connection only inside TLS.
func (g *Gate) NeedsTLS(conn net.Conn) bool {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return !g.Config().Gateway.Plaintext && !config.IsLoopback(host)
}

// ListenerTLS is how the gateway's own listeners prove themselves to agents.
func (g *Gate) ListenerTLS(protocols ...string) *tls.Config {
	settings := g.Config().Gateway
	names := []string{"localhost", "127.0.0.1", "::1"}
	for _, listener := range []string{settings.Postgres, settings.Proxy} {
		address, _ := settings.AgentAddress(listener)
		host, _, _ := net.SplitHostPort(address)
		names = append(names, host)
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     protocols,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.Authority.Leaf(names...) },
	}
}
