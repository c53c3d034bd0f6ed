package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func newAuthority(t *testing.T, dir string) *Authority {
	t.Helper()
	authority, err := OpenAuthority(dir)
	if err != nil {
		t.Fatal(err)
	}
	return authority
}

func leafFor(t *testing.T, authority *Authority, hosts ...string) *tls.Certificate {
	t.Helper()
	leaf, err := authority.Leaf(hosts...)
	if err != nil {
		t.Fatal(err)
	}
	return leaf
}

func TestLeavesPassStrictVerification(t *testing.T) {
	dir := t.TempDir()
	trusted := newAuthority(t, dir).CertificatePEM()
	if strings.Contains(string(trusted), "PRIVATE") {
		t.Fatal("CertificatePEM includes the key")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	authority := newAuthority(t, dir) // as after a restart
	longest := strings.Repeat(strings.Repeat("a", 63)+".", 3) + strings.Repeat("b", 61)

	for _, hosts := range [][]string{
		{"api.example.com"}, {"API.Example.com."}, {"my_gateway"}, {longest}, {"localhost", "127.0.0.1", "::1"},
	} {
		leaf := leafFor(t, authority, hosts...)
		caFile, leafFile := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "leaf.pem")
		if err := errors.Join(os.WriteFile(caFile, trusted, 0o600), os.WriteFile(leafFile, encodeCertificate(leaf.Leaf), 0o600)); err != nil {
			t.Fatal(err)
		}
		for _, host := range hosts {
			if _, err := leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); err != nil {
				t.Errorf("Go refuses %s: %v", host, err)
			}
			flag := "-verify_hostname"
			if net.ParseIP(host) != nil {
				flag = "-verify_ip"
			}
			out, err := exec.Command("openssl", "verify", "-x509_strict", "-check_ss_sig", "-purpose", "sslserver", "-auth_level", "2",
				"-CAfile", caFile, flag, strings.TrimSuffix(host, "."), leafFile).CombinedOutput()
			if err != nil {
				t.Errorf("openssl refuses %s: %v\n%s", host, err, out)
			}
		}
		if leaf.Leaf.IsCA || leaf.Leaf.VerifyHostname("other.example.com") == nil {
			t.Errorf("the leaf for %s is good for more than that", hosts)
		}
	}
}

func TestLeafRefusesWhatIsNotAHost(t *testing.T) {
	authority := newAuthority(t, t.TempDir())
	for _, hosts := range [][]string{
		nil, {""}, {"*.example.com"}, {"example.com:443"}, {"a..b"}, {"a\x00b"}, {"a\n"}, {"ok", "a b"},
		{strings.Repeat("a", 64)}, {strings.Repeat("a.", 127) + "a"},
	} {
		if _, err := authority.Leaf(hosts...); err == nil {
			t.Errorf("Leaf(%q) succeeded", hosts)
		}
	}
}

func TestLeafIsCachedThenRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		authority := newAuthority(t, dir)
		first := leafFor(t, authority, "example.com")
		time.Sleep(time.Hour)
		if leafFor(t, authority, "example.com") != first {
			t.Error("the leaf was not cached")
		}
		time.Sleep(time.Until(first.Leaf.NotAfter) - 24*time.Hour)
		if renewed := leafFor(t, authority, "example.com"); !renewed.Leaf.NotAfter.After(first.Leaf.NotAfter) {
			t.Error("the leaf was not renewed a day before it expires")
		}
		time.Sleep(authorityLifetime)
		if _, err := OpenAuthority(dir); err == nil || !strings.Contains(err.Error(), "expired") {
			t.Errorf("opening an expired CA gave %v", err)
		}
	})
}
