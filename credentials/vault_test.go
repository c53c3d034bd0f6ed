package credentials_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

const vaultRoot = "root-token-of-this-test"

// startVault runs a real server with TLS, and returns a way to change it.
func startVault(t *testing.T) (send func(method, path, body string)) {
	address, dir := gatewaytest.FreeAddress(t), t.TempDir()
	server := exec.CommandContext(t.Context(), testprograms.Path(t, "vault", "vault"), "server", "-dev-tls", "-dev-tls-cert-dir", dir,
		"-dev-listen-address", address, "-dev-root-token-id", vaultRoot, "-dev-no-store-token")
	server.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true"} // no built-in plugin may look for a metadata server
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	authority := filepath.Join(dir, "vault-ca.pem")
	for name, value := range map[string]string{"VAULT_ADDR": "https://" + address, "VAULT_TOKEN": vaultRoot, "VAULT_CACERT": authority, "VAULT_NAMESPACE": "", "HOME": dir} {
		t.Setenv(name, value)
	}
	curl := func(method, path, body string) error {
		return exec.CommandContext(t.Context(), "curl", "-sf", "--noproxy", "*", "--cacert", authority, "-H", "X-Vault-Token: "+vaultRoot,
			"-X", method, "-d", body, "https://"+address+"/v1/"+path).Run()
	}
	gatewaytest.Eventually(t, "Vault", func() bool { return curl("POST", "secret/data/ready", `{"data":{}}`) == nil })
	return func(method, path, body string) {
		t.Helper()
		check(t, curl(method, path, body))
	}
}

func TestVault(t *testing.T) {
	const next, reader = "the-key-after-rotation", "token-that-only-reads"
	send := startVault(t)
	send("POST", "secret/data/team/api", `{"data":{"token":"`+realKey+`","file":{"type":"json"}}}`)
	send("POST", "sys/mounts/old/kv", `{"type":"kv"}`)
	send("POST", "old/kv/data/api", `{"token":"from-version-1"}`)
	send("POST", "sys/policies/acl/reader", `{"policy":"path \"secret/data/team/*\" { capabilities = [\"read\"] }"}`)
	send("POST", "auth/token/create", `{"id":"`+reader+`","policies":["reader"]}`)

	upstream := serveTLS(t, echo(bearerIs(next)))
	a := startAgent(t, upstream, "token", "refresh = \"1s\"\n"+`secret = vault("secret/team/api", "token")`)
	egress := a.Config().Credentials["api"].Sources[0].(credentials.Vault).Egress
	read := func(path, field string) (string, error) {
		secret, err := new(credentials.Keeper).Read(t.Context(), credentials.Vault{Path: path, Field: field, Egress: egress})
		return secret.Reveal(), err
	}
	for _, tt := range []struct{ path, field, want, problem string }{
		{"secret/team/api", "token", realKey, ""},
		{"secret/data/team/api", "token", realKey, ""},
		{"secret/team/api", "file", `{"type":"json"}`, ""},
		{"old/kv/data/api", "token", "from-version-1", ""},
		{"secret/team/api", "tokn", "", `no such field; it has ["file" "token"]`},
		{"secret/team/other", "token", "", "no secret at that path"},
		{"nowhere/api", "token", "", "check the path"},
		{"cubbyhole/api", "token", "", "only kv can be read"},
	} {
		got, err := read(tt.path, tt.field)
		if got != tt.want || (err != nil) != (tt.problem != "") || !strings.Contains(fmt.Sprint(err), tt.problem) || errors.Is(err, credentials.ErrUnavailable) {
			t.Errorf("vault(%q, %q) = %q, %v", tt.path, tt.field, got, err)
		}
	}

	t.Setenv("VAULT_TOKEN", "")
	check(t, os.WriteFile(filepath.Join(os.Getenv("HOME"), ".vault-token"), []byte(reader+"\n"), 0o600))
	if _, err := read("old/kv/data/api", "token"); !strings.Contains(fmt.Sprint(err), "permission denied") {
		t.Errorf("outside the token's policy: %v", err)
	}
	a.expect(http.StatusUnauthorized, "/", a.bearer(), "")
	a.await(http.StatusOK, func() { send("POST", "secret/data/team/api", `{"data":{"token":"`+next+`"}}`) })
	a.expectEchoes(a.bearer())
	a.await(http.StatusServiceUnavailable, func() { send("POST", "sys/seal", "") })
	if _, err := read("secret/team/api", "token"); !errors.Is(err, credentials.ErrUnavailable) {
		t.Errorf("sealed: %v", err)
	}
	t.Setenv("VAULT_ADDR", "https://"+gatewaytest.FreeAddress(t))
	if _, err := read("secret/team/api", "token"); !errors.Is(err, credentials.ErrUnavailable) {
		t.Errorf("down: %v", err)
	}
	early := startAgent(t, upstream, "token", `secret = vault("secret/team/api", "token")`)
	early.expect(http.StatusServiceUnavailable, "/", early.bearer(), "") // it starts while Vault is down, and denies
	if !slices.Contains(a.env.Unset, "VAULT_TOKEN") {
		t.Error("the agent would inherit VAULT_TOKEN")
	}
	a.expectNoLeak(realKey, next, vaultRoot, reader)
}
