package credentials

import (
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachOverlapEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		signer := newSigner(t, dir)
		authority, err := OpenAuthority(dir)
		var tokens, bundles []string
		for _, overlap := range []time.Duration{time.Hour, 2 * time.Hour, 0} {
			token, mintErr := signer.Mint("coder", 24*time.Hour)
			if err = errors.Join(err, mintErr); err != nil {
				t.Fatal(err)
			}
			tokens, bundles = append(tokens, token), append(bundles, string(authority.CertificatePEM()))
			if until := time.Now().Add(overlap); overlap > 0 {
				err = errors.Join(signer.Rotate(until), authority.Rotate(until))
			}
		}
		for ended := range tokens {
			leaf, err := authority.Leaf("api.test")
			if err != nil {
				t.Fatal(err)
			}
			for i := range tokens {
				roots := x509.NewCertPool()
				roots.AppendCertsFromPEM([]byte(bundles[i]))
				_, untrusted := leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots})
				_, refused := signer.Verify(tokens[i])
				_, refusedAfterRestart := newSigner(t, dir).Verify(tokens[i])
				if want := i >= ended; (untrusted == nil) != want || (refused == nil) != want || (refusedAfterRestart == nil) != want {
					t.Errorf("after %dh, generation %d: %v; %v; %v", ended, i, untrusted, refused, refusedAfterRestart)
				}
			}
			time.Sleep(time.Hour)
		}
		file, _ := os.ReadFile(filepath.Join(dir, signingKeyFile))
		if private := strings.Count(string(file), "BEGIN PRIVATE"); private != 1 || len(signer.PublicKeys()) != 3 {
			t.Errorf("%d private keys and %d public ones are kept", private, len(signer.PublicKeys()))
		}
	})
}
