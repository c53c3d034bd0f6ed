package console_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestATerminalElsewhereSignsEveryRequest(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	signer := func(private any, err error) ssh.Signer {
		must(err)
		key, err := ssh.NewSignerFromKey(private)
		must(err)
		return key
	}
	seeded := func(seed string) ssh.Signer {
		return signer(ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, 32))), nil)
	}
	keys := []ssh.Signer{seeded("a"), signer(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), signer(rsa.GenerateKey(rand.Reader, 2048))}
	hcl := "agent \"coder\" {}\n"
	for i, key := range keys {
		hcl += fmt.Sprintf("person \"p%d\" { keys = [%q] }\n", i, ssh.MarshalAuthorizedKey(key.PublicKey()))
	}
	g := gatewaytest.Start(t, hcl)
	var last atomic.Pointer[http.Request]
	api := console.SignedAPI(g.Gate)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(r)
		api.ServeHTTP(w, r)
	}))
	defer server.Close()
	ctx, client := t.Context(), console.Client{URL: server.URL, Roots: x509.NewCertPool()}
	client.Key = keys[0]
	if _, err := client.Holds(ctx, false); err == nil || !strings.Contains(err.Error(), "--ca-file") {
		t.Errorf("a console with an unknown CA gave %v", err)
	}
	client.Roots.AddCert(server.Certificate())

	for i, key := range keys {
		hold, err := g.Holds.Open(ctx, fmt.Sprint(i), approvals.Card{Agent: "coder", Text: "POST /<pay>\u2028"}, []byte("amount=5"), time.Hour)
		must(err)
		client.Key = key
		seen, err := client.Hold(ctx, hold.ID)
		must(err)
		swapped := seen
		swapped.Body = []byte("amount=1")
		if _, err := client.AnswerSigned(ctx, swapped, approvals.Answer{Approve: true}); err == nil {
			t.Error("it signed for a body that it was not shown")
		}
		if _, err := client.Answer(ctx, hold.ID, approvals.Answer{Approve: true, By: "p0"}); err == nil {
			t.Error("an unsigned answer counted")
		}
		if hold, err = client.AnswerSigned(ctx, seen, approvals.Answer{Approve: true, By: "someone else"}); hold.AnsweredBy != fmt.Sprint("p", i) {
			t.Errorf("%s: answered by %q (%v)", key.PublicKey().Type(), hold.AnsweredBy, err)
		}
	}

	_, err := client.Holds(ctx, false)
	must(err)
	used := last.Load().Header.Get("Authorization")
	for _, tt := range [][2]string{{"/signed/holds", used}, {"/signed/holds?all", used}, {"/signed/holds", ""}, {"/signed/holds", "Bearer " + g.Token("coder")}} {
		request, response := httptest.NewRequest("GET", server.URL+tt[0], nil), httptest.NewRecorder()
		request.Header.Set("Authorization", tt[1])
		if api.ServeHTTP(response, request); response.Code != http.StatusUnauthorized {
			t.Errorf("%.40q got %d", tt, response.Code)
		}
	}
	if _, err := client.Supervise(ctx, approvals.Order{Mode: approvals.Stopped, By: "p0"}); err == nil {
		t.Error("a key gave an order")
	}
	client.Key = seeded("b")
	if _, err := client.Holds(ctx, true); err == nil || strings.Count(g.AuditText(), "login-failed") != 5 {
		t.Errorf("a stranger's key got %v, or a refusal is not on record", err)
	}
}
