package gateway

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"os"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
)

// Expiries says when each certificate and retired key stops counting. One that
// cannot be read is left out.
func (g *Gate) Expiries(ctx context.Context) map[string]time.Time {
	cfg, expiries := g.Config(), map[string]time.Time{}
	add := func(what string, chain []byte) {
		for block, rest := pem.Decode(chain); block != nil; block, rest = pem.Decode(rest) {
			if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
				expiries[what] = certificate.NotAfter
				return
			}
		}
	}
	add("ca", g.Authority.CertificatePEM())
	if until, ok := g.Signer.Overlap(); ok {
		expiries["old_keys"] = until
	}
	if chain, err := os.ReadFile(cfg.Gateway.ConsoleCertFile); err == nil {
		add("console", chain)
	}
	for name, credential := range cfg.Credentials {
		if pair, ok := credential.Database.(credentials.ClientCertificate); ok {
			if chain, err := g.keeper.Read(ctx, pair.Chain); err == nil {
				add("credential."+name, []byte(chain.Reveal()))
			}
		}
	}
	return expiries
}
