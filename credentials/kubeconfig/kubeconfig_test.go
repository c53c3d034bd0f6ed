package kubeconfig_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/credentials/kubeconfig"
)

const usual = `current-context: prod
contexts:
- {name: prod, context: {cluster: real, user: admin}}
clusters:
- name: real
  cluster: {server: "https://k8s.internal:6443/cluster/"}
users:
- name: admin
  user: {token: real-token}
`

// write puts a kubeconfig beside a token file and a plugin.
func write(t *testing.T, text string) *kubeconfig.File {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"config": text, "token": "real-token\n", "plugin": "#!/bin/sh\necho '{\"status\":{\"token\":\"real-token\"}}'",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil { //nolint:gosec // one is a program
			t.Fatal(err)
		}
	}
	return &kubeconfig.File{Path: filepath.Join(dir, "config")}
}

func TestSign(t *testing.T) {
	for name, text := range map[string]string{
		"as usual":            usual,
		"saved on Windows":    "\ufeff" + strings.ReplaceAll(usual, "\n", "\r\n"),
		"relative token file": strings.Replace(usual, "token: real-token", "tokenFile: token", 1),
		"relative plugin":     strings.Replace(usual, "token: real-token", "exec: {command: ./plugin}", 1),
	} {
		t.Run(name, func(t *testing.T) {
			var keeper credentials.Keeper
			request := httptest.NewRequest("GET", "https://alias/api/a%2Fb", nil)
			if err := write(t, text).Sign(&keeper, request); err != nil {
				t.Fatal(err)
			}
			const want = "https://k8s.internal:6443/cluster/api/a%2Fb Bearer real-token"
			if got := request.URL.String() + " " + request.Header.Get("Authorization"); got != want || !keeper.Reveals("real-token") {
				t.Errorf("got %s, want %s and the token remembered", got, want)
			}
		})
	}
}

func TestRefusedFiles(t *testing.T) {
	for _, tt := range []struct{ old, new, want string }{
		{"contexts:", "contexts:\n- {name: dev, context: {}}", `context to one of ["dev" "prod"]`},
		{"user: admin", "user: gone", `the user "gone"`},
		{"https:", "http:", `"https://k8s.internal:6443"`},
		{"{server:", "{insecure-skip-tls-verify: true, server:", "give certificate-authority"},
		{"{server:", "{proxy-url: 'http://coder:real-token@gateway', server:", "name the real one"},
		{"{server:", "{certificate-authority: gone.pem, server:", "gone.pem"},
		{"token: real-token", "auth-provider: {name: oidc}", "exec plugin"},
		{"token: real-token", "exec: {command: login, interactiveMode: Always}", "needs a terminal"},
		{"token: real-token", "token: !!int real-token", "not a valid kubeconfig"},
		{"token: real-token", "exec: {command: echo, args: [real-token]}", "did not print an ExecCredential"},
	} {
		err := write(t, strings.Replace(usual, tt.old, tt.new, 1)).Sign(new(credentials.Keeper), httptest.NewRequest("GET", "https://alias/", nil))
		if err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "real-token") {
			t.Errorf("with %s: got %v, want %s", tt.new, err, tt.want)
		}
	}
}
