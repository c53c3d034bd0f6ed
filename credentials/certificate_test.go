package credentials_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A pair is a certificate for a client or for loopback, and its key, in PEM.
type pair struct{ certificate, key string }

func selfSigned(t *testing.T, name string, life time.Duration) pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(life),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	return pair{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), pkcs8(key)}
}

func TestClientCertificate(t *testing.T) {
	t.Parallel()
	first, second := selfSigned(t, "first", time.Hour), selfSigned(t, "second", time.Hour)
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	upstream.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	upstream.TLS.ClientCAs.AppendCertsFromPEM([]byte(first.certificate + second.certificate))
	upstream.StartTLS()
	defer upstream.Close()

	both := gatewaytest.File(t, first.certificate+first.key)
	a := startAgent(t, upstream, "client_certificate", fmt.Sprintf("certificate = file(%[1]q)\nkey = file(%[1]q)", both))
	if got := a.expect(http.StatusOK, "/", "", ""); got != "first" {
		t.Errorf("logged in as %q", got)
	}
	check(t, os.WriteFile(both, []byte(second.certificate+second.key), 0o600))
	gatewaytest.Eventually(t, "the new certificate", func() bool {
		time.Sleep(50 * time.Millisecond)
		return a.expect(http.StatusOK, "/", "", "") == "second"
	})
	a.expectNoLeak(lineOf(first.key), lineOf(second.key))
}

func TestUnusableCertificates(t *testing.T) {
	valid, expired := selfSigned(t, "a", time.Hour), selfSigned(t, "a", -time.Hour)
	for want, texts := range map[string]pair{
		"expired on": expired, "does not match": {valid.certificate, expired.key}, "may have been switched": {valid.key, valid.certificate},
	} {
		_, err := credentials.ClientCertificate{
			Chain: credentials.File(gatewaytest.File(t, texts.certificate)), Key: credentials.File(gatewaytest.File(t, texts.key)),
		}.Load(t.Context(), new(credentials.Keeper))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
