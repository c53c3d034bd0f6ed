package config

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/policy"
)

// An Endpoint is an upstream that agents may be let through to. Of the fields
// named after kinds, only its own is set.
type Endpoint struct {
	policy.Endpoint
	Kind string
	At   hcl.Range

	// Hosts are all that the gateway will dial for this endpoint.
	Hosts []Host

	// CAFile, if set, is trusted in place of the system's roots.
	CAFile string

	Credential *Credential // may be nil

	// Definition differs whenever the endpoint or its credentials do.
	Definition string

	// Backend names the machine that carries out its actions, if not the gateway's own.
	Backend string

	Files      *Files
	Postgres   *Postgres
	HTTP       *HTTP
	Kubernetes *Kubernetes
	Exec       *Exec
	Tool       *Tool
}

var endpointKinds = map[string]func(*block, *Endpoint){
	"postgres":   decodePostgres,
	"files":      decodeFiles,
	"http":       decodeHTTP,
	"kubernetes": decodeKubernetes,
	"exec":       decodeExec,
	"tool":       decodeTool,
}

func decodeEndpoint(b *block) {
	decode, ok := kindOf(b, endpointKinds)
	if !ok {
		return
	}
	endpoint := &Endpoint{Kind: b.Labels[0], At: b.TypeRange, Definition: b.definition()}
	endpoint.Name = b.name()
	decode(b, endpoint)
	b.config.Endpoints[endpoint.Name] = endpoint
}

// credential reads a reference to a credential that suits the endpoint.
func (b *block) credential(name string, e *Endpoint, suits func(*Credential) bool) *Credential {
	referred := b.reference(name, "credential")
	credential := b.config.Credentials[referred]
	if credential == nil {
		return nil
	}
	if !suits(credential) {
		b.fail(b.at(name), "credential %q is of kind %s, which cannot log in to an endpoint of kind %s", referred, credential.Kind, e.Kind)
	}
	e.Definition += "\n" + credential.definition
	return credential
}

// Roots returns the authorities that may vouch for the upstream; nil means the
// system's.
func (e *Endpoint) Roots() (*x509.CertPool, error) { return ReadRoots(e.CAFile) }

// ReadRoots returns the authorities in a PEM file, or nil if none is named.
func ReadRoots(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	text, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\ufeff"))) {
		return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", caFile)
	}
	return roots, nil
}

// VariableName is the environment variable for a block, as in SHOP_DATABASE_URL.
func VariableName(block, suffix string) string {
	return strings.ToUpper(strings.ReplaceAll(block, "-", "_")) + "_" + suffix
}
