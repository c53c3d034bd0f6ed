package forbidden

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestPaths(t *testing.T) {
	for want, paths := range map[error][]string{
		ErrCredentials: {"/home/a/.ssh", "x/.SSH/id", ".ſsh/a", ".ssh./a", ".docker/config.json", "/Users/a/library/keychains/login"},
		ErrEnv:         {".env", "a/.env.production", ".env~", ".envrc", "prod.env", ".env.example.local"},
		ErrKey:         {"id_rsa", "id_ed25519_work", "id_rsa.bak", "privkey.pem", "cert-key.pem", "a.P12"},
		ErrGit:         {".git", "a/.git/config", "mirror.git/hooks/x", ".g\u200cit/x", ".config/git/attributes"},
		nil: {
			".", ".env.example", "example.env", ".env.local.sample", ".envoy.yml", "config.env.ts", "id_rsa.pub", "ssh_host_keys.go", "fullchain.pem",
			".gitignore", ".docker/Dockerfile", "my.docker/config.json", "ssh/config", "keys.go",
		},
	} {
		for _, path := range paths {
			if got := Path(path); !errors.Is(got, want) {
				t.Errorf("%q: got %v, want %v", path, got, want)
			}
		}
	}
}

func TestContent(t *testing.T) {
	for content, want := range map[string]error{
		"\ufeff\r\n-----BEGIN RSA PRIVATE KEY-----\r\n":                           ErrKey,
		"-----BEGIN CERTIFICATE-----\n...\n-----BEGIN EC PRIVATE KEY-----\n":      ErrKey,
		`{"type": "service_account", "private_key": "-----BEGIN PRIVATE KEY-----`: ErrKey,
		"-----BEGIN CERTIFICATE-----\n":                                           nil,
		"package pem\n\nconst header = `-----BEGIN PRIVATE KEY-----`":             nil,
	} {
		if got := Content([]byte(content)); !errors.Is(got, want) {
			t.Errorf("%q: got %v", content, got)
		}
	}
}

func TestOwnFollowsALinkToWhatIsNotThereYet(t *testing.T) {
	dir := Real(t.TempDir())
	if err := errors.Join(os.Symlink("later/token", filepath.Join(dir, "current")), os.Symlink("loop", filepath.Join(dir, "loop"))); err != nil {
		t.Fatal(err)
	}
	own := NewOwn([]string{filepath.Join(dir, "current"), filepath.Join(dir, "loop", "x")})
	if own.Path(filepath.Join(dir, "later/TOKEN")) == nil || own.Path("/proc/self/environ") == nil || own.Path(filepath.Join(dir, "later/other")) != nil {
		t.Errorf("the set is %v", own.folded)
	}
}
