package credentials

import (
	"context"
	"crypto/tls"
	"net/http"
)

// A Credential is a way to log in to an upstream. It has the abilities of its
// kind, and nil for the others.
type Credential struct {
	Name string

	// Sources are all the secrets that it reads.
	Sources []Source

	// Variables give an agent its placeholders.
	Variables []Variable

	// Unset are variables that an agent must not inherit: they unlock a source,
	// or would be used in place of a placeholder.
	Unset []string

	Database DatabaseLogin
	HTTP     RequestSigner

	// Certificate returns the client certificate for a TLS handshake.
	Certificate func(ctx context.Context, keeper *Keeper) (*tls.Certificate, error)
}

// A Variable is one entry of an agent's environment.
type Variable struct {
	Name, Value string
}

// A DatabaseLogin says whom to connect to a database as.
type DatabaseLogin interface {
	// Login returns what the server at address accepts now.
	Login(ctx context.Context, keeper *Keeper, address string) (Login, error)
}

// A Login is a database user and its proof.
type Login struct {
	User        string
	Password    Secret
	Certificate *tls.Certificate
}

// A RequestSigner puts a real secret into a request on its way upstream.
type RequestSigner interface {
	// Check objects to a request that the agent has put a credential of its own
	// in. It reads no secret, and runs before the request is judged.
	Check(request *http.Request) error

	// Sign changes the request in place. After an error it must not be sent.
	Sign(keeper *Keeper, request *http.Request) error
}

// Placeholder is what agents carry for the named credential. It is no secret:
// the agent's token and the policy decide what may be done with it.
func Placeholder(credential string) string {
	return "wirelatch-placeholder-" + credential
}

// An Issuer gets short-lived tokens from a service.
type Issuer interface {
	// Token returns one that is valid now, reusing the last while it can.
	Token(ctx context.Context, keeper *Keeper) (Secret, error)
}
