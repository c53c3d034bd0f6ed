package web_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // it runs git for a test
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// gitBackend serves the bare repositories in root with git-http-backend, to
// those who give the secret.
func gitBackend(t *testing.T, root string) http.HandlerFunc {
	git, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=coder"}}
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body) // CGI needs a length
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		r.Header.Del("Expect")
		backend.ServeHTTP(w, r)
	}
}

func TestGit(t *testing.T) {
	for size, name := range map[int]string{1 << 20: "small", 20 << 20: "large"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, work := t.TempDir(), t.TempDir()
			f := start(t, setup{handler: gitBackend(t, root), attributes: "git = true", rules: `
				allow "fetch" {
					endpoints = [endpoint.api]
					verbs     = ["@read"]
					targets   = ["acme/shop/**"]
				}
				allow "branches" {
					endpoints = [endpoint.api]
					verbs     = ["push"]
					targets   = ["acme/shop/refs/heads/agent/*"]
				}
				hold "main" {
					endpoints = [endpoint.api]
					verbs     = ["push"]
					targets   = ["acme/shop/refs/heads/main"]
				}`})
			command := func(args ...string) *exec.Cmd {
				return f.command("git", append([]string{"-C", work, "-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...)
			}
			git := func(args ...string) string {
				t.Helper()
				text, err := command(args...).CombinedOutput()
				if err != nil {
					t.Fatalf("git %v: %v\n%s", args, err, text)
				}
				return string(text)
			}
			bare := filepath.Join(root, "acme", "shop.git")
			git("init", "--bare", "-b", "main", bare)
			git("init", "--bare", filepath.Join(root, "acme", "private.git"))
			remote := f.URL + "/acme/"

			wantParts(t, output(command("clone", remote+"private.git", ".")), "FAILED", "remote: wirelatch denied fetch acme/private/**", "Audit id")
			git("clone", remote+"shop.git", ".")
			git("commit", "--allow-empty", "-m", "one")
			git("push", "origin", "HEAD:refs/heads/agent/fix")
			git("commit", "--allow-empty", "-m", "two")
			git("commit", "--allow-empty", "-m", "three")
			git("push", "origin", "HEAD:refs/heads/agent/fix")

			// The server has the commits between the two tips, so only a merge shows the way.
			git("push", "origin", "HEAD~2:refs/heads/agent/behind")
			wantParts(t, output(command("push", "origin", "HEAD:agent/behind")), "FAILED", "denied force-push", "git merge --no-ff")
			git("switch", "agent/behind")
			git("merge", "--no-ff", "--no-edit", "origin/agent/fix")
			git("push")
			git("switch", "-")
			before := git("-C", bare, "show-ref")

			git("commit", "--allow-empty", "--amend", "-m", "three, again")
			wantParts(t, output(command("push", "-f", "origin", "HEAD:agent/fix")), "FAILED", "[remote rejected]", "wirelatch denied force-push acme/shop/refs/heads/agent/fix")
			wantParts(t, output(command("push", "origin", ":agent/fix")), "FAILED", "wirelatch denied delete-ref")

			git("clone", "--bare", "https://x:"+placeholder+"@"+f.address()+"/acme/shop.git", "again")
			wantParts(t, git("-C", "again", "log", "--oneline", "agent/fix"), "three")

			// Past 1 MiB git sends a push in chunks, after a probe.
			commitNoise := func(size int) {
				noise := make([]byte, size)
				rand.Read(noise)
				must(t, os.WriteFile(filepath.Join(work, "noise"), noise, 0o600))
				git("add", "noise")
				git("commit", "-m", "large")
			}
			git("config", "core.compression", "0")
			commitNoise(2 << 20)
			wantParts(t, output(command("push", "origin", "HEAD:refs/heads/agent/new", "HEAD:refs/heads/release")), "FAILED", "wirelatch denied push acme/shop/refs/heads/release")
			if after := git("-C", bare, "show-ref"); after != before {
				t.Fatalf("a refused push changed the refs to:\n%s", after)
			}

			commitNoise(size)
			push := command("push", "origin", "HEAD:refs/heads/main")
			done := inBackground(func() string { return output(push) })
			f.Settle(f.AwaitHold(), true, "")
			wantParts(t, <-done, "[new branch]")
			if asked := strings.Count(f.Logs(), "waiting for a person"); asked != 1 {
				t.Errorf("the push asked %d times", asked)
			}
			wantParts(t, git("-C", bare, "rev-parse", "main"), git("rev-parse", "HEAD"))
			for _, r := range f.requests() {
				if r.ProtoMajor != 1 {
					t.Fatalf("git spoke %s", r.Proto)
				}
			}
		})
	}
}
