package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	authorityFile = "ca.key" // holds the certificate too, so that the pair appears at once

	authorityLifetime = 10 * 365 * 24 * time.Hour
	leafLifetime      = 30 * 24 * time.Hour
	leafRenewal       = leafLifetime / 3 // a leaf with less than this left is replaced
	clockSkew         = 24 * time.Hour   // a resumed VM's clock can be far behind

	cachedLeaves  = 1024
	maxHostName   = 253
	maxCommonName = 64
)

// Underscores are not legal in host names, but container networks use them.
var hostNameSyntax = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

// An Authority is the gateway's own CA. Agents trust it in order to reach
// HTTPS hosts through the gateway.
type Authority struct {
	certificate *x509.Certificate
	sign        func(template *x509.Certificate) (*tls.Certificate, error) // a closure, so that fmt cannot reach the key
	leaves      *lru.Cache[string, *tls.Certificate]
}

// OpenAuthority loads the CA in stateDir, creating it on first use.
func OpenAuthority(stateDir string) (*Authority, error) {
	path := filepath.Join(stateDir, authorityFile)
	content, err := readKeyFile(path, generateAuthority)
	if err != nil {
		return nil, err
	}
	root, err := tls.X509KeyPair(content, content)
	if err != nil {
		return nil, errUnusableKey(path, err)
	}
	if expiry := root.Leaf.NotAfter; time.Now().After(expiry) {
		return nil, errUnusableKey(path, fmt.Errorf("the CA expired on %s", expiry.Format(time.DateOnly)))
	}
	leaves, err := lru.New[string, *tls.Certificate](cachedLeaves)
	if err != nil {
		return nil, err
	}
	sign := func(template *x509.Certificate) (*tls.Certificate, error) { return certify(template, &root) }
	return &Authority{certificate: root.Leaf, sign: sign, leaves: leaves}, nil
}

func generateAuthority() ([]byte, error) {
	root, err := certify(&x509.Certificate{
		// Clients find an issuer by name, and one may trust several gateways.
		Subject:        pkix.Name{CommonName: "Wirelatch CA " + rand.Text()[:8]},
		NotAfter:       time.Now().Add(authorityLifetime),
		KeyUsage:       x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:           true,
		MaxPathLenZero: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	key, err := encodePrivateKey(root.PrivateKey.(*ecdsa.PrivateKey))
	return append(key, encodeCertificate(root.Leaf)...), err
}

// certify makes a key and a certificate for it, self-signed if issuer is nil.
func certify(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-clockSkew)
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: parsed}, nil
}

func encodeCertificate(certificate *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
}

// CertificatePEM returns the certificate that agents must trust.
func (a *Authority) CertificatePEM() []byte {
	return encodeCertificate(a.certificate)
}

// Leaf returns a server certificate for hosts, which are DNS names or IP
// addresses. Call it for every handshake: it caches leaves and renews them.
func (a *Authority) Leaf(hosts ...string) (*tls.Certificate, error) {
	cacheKey := fmt.Sprintf("%q", hosts)
	if leaf, ok := a.leaves.Get(cacheKey); ok && time.Until(leaf.Leaf.NotAfter) > leafRenewal {
		return leaf, nil
	}
	template, err := leafTemplate(hosts)
	if err != nil {
		return nil, err
	}
	leaf, err := a.sign(template)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %s: %w", hosts[0], err)
	}
	a.leaves.Add(cacheKey, leaf)
	return leaf, nil
}

func leafTemplate(hosts []string) (*x509.Certificate, error) {
	if len(hosts) == 0 {
		return nil, errors.New("a certificate needs at least one host")
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"Wirelatch"}},
		NotAfter:    time.Now().Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		name := strings.ToLower(strings.TrimSuffix(host, "."))
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if len(name) <= maxHostName && hostNameSyntax.MatchString(name) {
			template.DNSNames = append(template.DNSNames, name)
		} else {
			return nil, fmt.Errorf("cannot make a certificate for %.80q; give a host name or an IP address, without a port", host)
		}
		if template.Subject.CommonName == "" && len(name) <= maxCommonName {
			template.Subject.CommonName = name
		}
	}
	return template, nil
}
