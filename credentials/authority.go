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
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wirelatch/wirelatch/internal/lazy"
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
var hostNameSyntax = lazy.Regexp(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

// An Authority is the gateway's own CA. Agents trust it in order to reach
// HTTPS hosts through the gateway.
type Authority struct {
	keys   Keys
	roots  atomic.Pointer[[]root] // newest first
	leaves *lru.Cache[string, *tls.Certificate]
}

type root struct {
	certificate *x509.Certificate
	sign        func(template *x509.Certificate) (*tls.Certificate, error) // a closure, so that fmt cannot reach the key
	until       time.Time
}

// OpenAuthority loads the CA in stateDir, creating it on first use.
func OpenAuthority(stateDir string) (*Authority, error) { return LoadAuthority(Folder(stateDir)) }

// LoadAuthority is [OpenAuthority] for keys that are kept anywhere.
func LoadAuthority(keys Keys) (*Authority, error) {
	leaves, err := lru.New[string, *tls.Certificate](cachedLeaves)
	if err != nil {
		return nil, err
	}
	a := &Authority{keys: keys, leaves: leaves}
	if err := a.Reload(); err != nil {
		return nil, err
	}
	return a, nil
}

// Reload takes up a rotation that another process has made.
func (a *Authority) Reload() error {
	generations, err := loadGenerations(a.keys, authorityFile, generateAuthority)
	if err != nil {
		return err
	}
	var roots []root
	for _, g := range generations {
		pair, err := tls.X509KeyPair(g.content, g.content)
		if err != nil {
			return errUnusableKey(a.keys.Place(authorityFile), err)
		}
		if expiry := pair.Leaf.NotAfter; time.Now().Before(expiry) {
			sign := func(template *x509.Certificate) (*tls.Certificate, error) { return certify(template, &pair) }
			roots = append(roots, root{pair.Leaf, sign, g.until})
		} else if g.until.IsZero() {
			return errUnusableKey(a.keys.Place(authorityFile), fmt.Errorf("the CA expired on %s", expiry.Format(time.DateOnly)))
		}
	}
	a.roots.Store(&roots)
	return nil
}

// Rotate makes a new CA. Agents are given it from now on, but since some have only
// an older one, that goes on signing until then.
func (a *Authority) Rotate(until time.Time) error {
	err := rotate(a.keys, authorityFile, generateAuthority, until, func(old generation) ([]byte, error) {
		if counts(old.until) {
			return old.content, nil
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	return a.Reload()
}

// trusted returns those that still count, newest first. Older ones end sooner.
func (a *Authority) trusted() []root {
	roots := *a.roots.Load()
	for !counts(roots[len(roots)-1].until) {
		roots = roots[:len(roots)-1]
	}
	return roots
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

// CertificatePEM returns the certificate that agents must trust, or during a
// rotation's overlap, all of them.
func (a *Authority) CertificatePEM() (bundle []byte) {
	for _, root := range a.trusted() {
		bundle = append(bundle, encodeCertificate(root.certificate)...)
	}
	return bundle
}

// Leaf returns a server certificate for hosts, which are DNS names or IP
// addresses. Call it for every handshake: it caches leaves and renews them.
func (a *Authority) Leaf(hosts ...string) (*tls.Certificate, error) {
	roots := a.trusted()
	issuer := roots[len(roots)-1]
	cacheKey := fmt.Sprintf("%q %s", hosts, issuer.certificate.Subject.CommonName)
	if leaf, ok := a.leaves.Get(cacheKey); ok && time.Until(leaf.Leaf.NotAfter) > leafRenewal {
		return leaf, nil
	}
	template, err := leafTemplate(hosts)
	if err != nil {
		return nil, err
	}
	leaf, err := issuer.sign(template)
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
		} else if len(name) <= maxHostName && hostNameSyntax().MatchString(name) {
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
