package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
)

func TestCredentialProblems(t *testing.T) {
	credential := func(kind string, attributes ...string) string {
		return fmt.Sprintf("credential %q \"c\" {\n%s\n}\n", kind, strings.Join(attributes, "\n"))
	}
	endpoint := func(host, optIn string) string {
		return fmt.Sprintf("endpoint \"http\" \"e\" {\nhosts = [\"api.test\", %q]\ncredential = credential.c\n%s\n}\n", host, optIn)
	}
	const secret, client = `secret = env("KEY")`, "client_id = \"id\"\nclient_secret = env(\"KEY\")" //nolint:gosec // only names
	token := credential("token", secret)
	certificate := credential("client_certificate", `certificate = file("c")`, `key = file("k")`)
	app := func(more string) string {
		return credential("github_app", `app_id = "1"`, `installation_id = "2"`, `private_key = file("k")`, more)
	}
	for _, tt := range []struct{ name, text, want string }{
		{"a wildcard host", token + endpoint("*.example.com", ""), "x.hcl:6: whoever runs a host under *.example.com"},
		{"a wildcard host, opted in", token + endpoint("*.example.com", "credential_on_wildcard = true"), ""},
		{"plain HTTP", token + endpoint("http://example.com", ""), "set credential_in_plaintext = true"},
		{"plain HTTP, opted in", token + endpoint("http://example.com", "credential_in_plaintext = true"), ""},
		{"one opt-in is not the other", token + endpoint("http://*.example.com", "credential_on_wildcard = true"), "credential_in_plaintext"},
		{"plain HTTP on loopback", token + endpoint("http://127.0.0.1:8080", ""), ""},
		{"a certificate", certificate + endpoint("example.com", ""), ""},
		{"a certificate without TLS", certificate + endpoint("http://localhost", ""), "needs TLS"},
		{"a database login for HTTP", credential("rds_iam", `user = "a"`, `region = "us-gov-west-1"`, `keys = file("k")`) + endpoint("example.com", ""), "cannot log in"},

		{"a pasted secret", credential("token", `secret = "pasted-secret"`), "never holds a secret"},
		{"a secret pasted into env", credential("token", `secret = env("pasted-secret")`), "the name of a variable"},
		{"a command as a list", credential("token", `secret = command(["op", "read", "a b"])`, `refresh = "5m"`), ""},
		{"a command line", credential("token", `secret = command("op read pasted-secret")`), "each argument by itself"},
		{"a program with a space", credential("token", `secret = command("/opt/My Tools/key")`), ""},
		{"no command", credential("token", `secret = command()`), `command("PROGRAM"`},
		{"vault without a field", credential("token", `secret = vault("secret/api")`), `vault("PATH", "FIELD")`},
		{"refresh at once", credential("token", `secret = vault("secret/api", "key")`, `refresh = "0"`), `at least "1s"`},
		{"refresh without effect", credential("token", secret, `refresh = "5m"`), `no attribute "refresh"`},

		{"a header with its scheme", credential("token", secret, `headers = ["Authorization: Bearer"]`), "give a name alone"},
		{"the Host header", credential("token", secret, `headers = ["host"]`), "cannot go in this header"},
		{"a password in the user", credential("basic", secret, `user = "me:pasted-secret"`), "without a colon"},
		{"a token service without TLS", credential("oauth2", client, `token_url = "http://login.test/token"`), "https://"},
		{"a token service that is no URL", credential("oauth2", client, `token_url = "%"`), "https://"},
		{"the gateway as a token service", credential("oauth2", client, `token_url = "http://localhost:6480/token"`), "the gateway's own address"},
		{"no grant", credential("oauth2", `client_id = "id"`, `token_url = "https://login.test"`), "needs client_secret"},
		{"scopes for a refresh token", credential("oauth2", client, `token_url = "https://login.test"`, `refresh_token = env("R")`, `scopes = ["a"]`), "remove scopes"},
		{"a repository with its owner", app(`repositories = ["acme/shop"]`), "without its owner"},
		{"a permission without a level", app(`permissions = ["contents"]`), `"contents:read"`},
		{"half of an AWS key", credential("aws", `access_key_id = env("ID")`), "needs secret_access_key"},
		{"AWS keys twice", credential("aws", `access_key_id = env("ID")`, `keys = file("k")`), "remove it or them"},
		{"a zone for a region", credential("rds_iam", `user = "a"`, `region = "eu-west-1a"`, `keys = file("k")`), `region = "eu-west-1"`},
	} {
		_, err := config.Parse([]config.File{{Path: "x.hcl", Text: tt.text}})
		if got := fmt.Sprint(err); (err == nil) != (tt.want == "") || !strings.Contains(got, tt.want) || strings.Contains(got, "pasted-secret") {
			t.Errorf("%s: got %v, want %q", tt.name, err, tt.want)
		}
	}
}
