package cli

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/wirelatch/wirelatch/approvals"
)

func TestAKeySignsHoweverItIsKept(t *testing.T) {
	t.Chdir(t.TempDir()) // for a short socket path
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	pkcs8, err1 := x509.MarshalPKCS8PrivateKey(private)
	pkix, err2 := x509.MarshalPKIXPublicKey(private.Public())
	plain, err3 := ssh.MarshalPrivateKey(private, "")
	public, err4 := ssh.NewPublicKey(private.Public())
	locked, err5 := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("passphrase"))
	owner, err6 := approvals.KeyAccount(string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: pkix})))
	listener, err7 := net.Listen("unix", "agent")
	keyring := agent.NewKeyring()
	if err := errors.Join(err1, err2, err3, err4, err5, err6, err7, keyring.Add(agent.AddedKey{PrivateKey: private})); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go agent.ServeAgent(keyring, conn) //nolint:errcheck // it ends with its connection
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", "agent")
	load := func(content []byte) (ssh.Signer, error) {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return LoadKey(path)
	}
	for name, content := range map[string][]byte{
		"PEM":               pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}),
		"saved on Windows":  append([]byte("\ufeff"), bytes.ReplaceAll(pem.EncodeToMemory(plain), []byte("\n"), []byte("\r\n"))...),
		"with a passphrase": pem.EncodeToMemory(locked),
		"public":            ssh.MarshalAuthorizedKey(public),
	} {
		signer, err := load(content)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		value, _ := approvals.SignSSH(signer, []byte("statement"))
		if account, err := approvals.VerifySSH([]byte("statement"), value); account != owner {
			t.Errorf("%s: signed as %q (%v)", name, account, err)
		}
	}
	t.Setenv("SSH_AUTH_SOCK", "")
	if _, err := load(pem.EncodeToMemory(locked)); err == nil || !strings.Contains(err.Error(), "ssh-add") {
		t.Errorf("without an agent: %v", err)
	}
}
