package git_test

import (
	"net/http"
	"net/http/cgi" //nolint:gosec // it runs git for the test's own server
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
)

func TestGitRunsNoProgram(t *testing.T) {
	r := newRig(t, "")
	t.Run("from settings, hooks or attributes", func(t *testing.T) {
		p := r.repo(t, withOrigin+`
			git init -q nested; echo x >nested/f; git -C nested add f; git -C nested commit -qm x; git add nested 2>/dev/null
			git commit -qm nested; git switch -qc other; echo theirs >a.txt; git commit -qam theirs; git switch -q main
			echo '* filter=inner' >nested/.gitattributes; touch -t 200101010000 nested/f; git -C nested config filter.inner.clean "$OUTSIDE/program"
			mkdir -p hooks .git/hooks
			for hook in pre-commit commit-msg post-commit post-checkout post-merge pre-push reference-transaction post-index-change; do
				cp "$OUTSIDE/program" hooks/$hook; cp "$OUTSIDE/program" .git/hooks/$hook
			done
			for key in core.fsmonitor core.editor core.pager sequence.editor diff.external diff.d.command diff.d.textconv merge.m.driver \
				filter.f.clean filter.f.smudge gpg.program trailer.t.cmd; do git config -f shared $key "$OUTSIDE/program"; done
			git config -f shared core.hooksPath hooks; git config -f shared commit.gpgSign true; git config include.path ../shared`)
		p.mustWrite(".gitattributes", "a.txt diff=d merge=m\nsrc/* filter=f\n")
		p.mustWrite("a.txt", "ours\n")
		p.owner("touch -t 200101010000 src/b.txt")
		for _, line := range []string{"status", "diff", "log -p --format=%G?", "show HEAD:a.txt", "blame a.txt", "grep ours", "describe --always --dirty"} {
			p.ok(line)
		}
		p.mustWrite("src/b.txt", "changed\n")
		if text, exit, _ := p.try("add src"); exit == 0 {
			t.Errorf("a file was stored without its filter:\n%s", text)
		}
		p.mustWrite(".gitattributes", "a.txt diff=d merge=m\n")
		for _, line := range []string{"add -u", "commit -m ours --trailer t:x", "commit --amend", "switch -c new", "push origin new"} {
			p.ok(line)
		}
		if text, exit, err := p.try("merge other"); exit != 1 {
			t.Errorf("a merge without its driver: exit %d, %v\n%s", exit, err, text)
		}
		if ran := r.ran(); ran != "" {
			t.Errorf("git ran:\n%s", ran)
		}
		if p.owner("git -C nested status </dev/null; git diff HEAD~1 </dev/null"); !strings.Contains(r.ran(), "program") {
			t.Error("the owner's own git ran nothing, so the test shows nothing")
		}
	})
	t.Run("from a rebase that the owner began", func(t *testing.T) {
		p := r.repo(t, `git commit -qm x --allow-empty; GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi -x "$OUTSIDE/program" HEAD~1`)
		p.refused("rebase --continue", "exec")
		p.ok("rebase --abort")
	})
	t.Run("from a remote", func(t *testing.T) {
		p := r.repo(t, `git clone -q --bare . inner; git remote add inner "$PWD/inner"; git remote add near inner
			git remote add ext "ext::$OUTSIDE/program"; git config protocol.ext.allow always; git remote add origin https://git.example.com/acme/app`)
		for line, want := range map[string]string{
			"push inner": "is a folder", "fetch near": "is a folder", "fetch src": "no remote", "fetch ./inner": "not a URL", "push ext::x": "not a URL",
			"remote add x ext::x": "already uses", "remote add x /tmp/x": "already uses", "remote set-url origin file:///tmp/x": "already uses",
			"remote add x https://git.example.com.example.org/a": "already uses", "remote add x https://git.example.com/a/../b": "already uses",
		} {
			p.refused(line, want)
		}
		if text, exit, _ := p.try("fetch ext"); exit == 0 || r.ran() != "" {
			t.Errorf("an ext:: remote was used:\n%s", text)
		}
		p.ok("remote add fork https://git.example.com/fork/app.git")
		p.owner(`git config -f shared credential.helper "!$OUTSIDE/program"; git config include.path ../shared`)
		p.refused("fetch ext", "comes from a file in the work tree")
	})
	t.Run("later, for the owner", func(t *testing.T) {
		p := r.repo(t, `git config core.hooksPath tools/hooks; git config includeIf.onbranch:x.path ../absent; git config filter.f.clean 'sh scripts/clean.sh %f'
			git config --global alias.go "!$PWD/go.sh"; mkdir .git/hooks; ln -s ../../check.sh .git/hooks/pre-push; git clone -q --bare . bare`)
		for _, name := range []string{
			"tools/hooks/pre-commit", "TOOLS/Hooks/x", "absent", "scripts/clean.sh", "go.sh", "check.sh", ".pre-commit-config.yaml", ".gitmodules",
			"planted/HEAD", "bare/config", "bare/hooks/update", "sub/.git", "sub/.git/config",
		} {
			if err := p.write(name, "x"); err == nil {
				t.Errorf("%s was written", name)
			}
		}
		p.mustWrite("tools/build.sh", "x")
		p.mustWrite("scripts/other.sh", "x")
		for _, line := range []string{"mv a.txt check.sh", "mv a.txt .gitmodules", "mv a.txt src/HEAD"} {
			p.refused(line, "owner")
		}
	})
}

func TestTheOwnersLoginServesAndStaysHidden(t *testing.T) {
	r := newRig(t, "")
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.outside, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=owner"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != hidden {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, request)
	}))
	defer server.Close()
	t.Setenv("no_proxy", "127.0.0.1")
	p := r.repo(t, `git init -q --bare "$OUTSIDE/app"; git remote add origin `+server.URL+`/app
		git remote add inline `+strings.Replace(server.URL, "//", "//owner:"+hidden+"@", 1)+`/app
		git config --global credential.helper '!f() { echo username=owner; echo password=`+hidden+`; }; f'
		git init -q "$OUTSIDE/lib"; (cd "$OUTSIDE/lib"; echo lib >lib.txt; git add .; git commit -qm lib)
		for name in lib far; do
			git update-index --add --cacheinfo "160000,$(git -C "$OUTSIDE/lib" rev-parse HEAD),$name"; git config -f .gitmodules submodule.$name.path $name
		done
		git config -f .gitmodules submodule.lib.url ../lib; git config -f .gitmodules submodule.far.url "$OUTSIDE/lib"; git add .gitmodules; git commit -qm modules`)
	p.ok("push -u origin main", "new branch")
	for _, line := range []string{"fetch inline", "remote -v", "remote show inline", "remote get-url inline"} {
		p.ok(line)
	}
	p.refused("config credential.helper", "only these")
	p.ok("submodule update --init lib")
	p.has("cat lib/lib.txt; git status --short lib", "lib")
	p.refused("submodule update --init far", "already uses")

	// A stand-in for ssh shows that the owner's command and agent socket are what git uses.
	t.Setenv("SSH_AUTH_SOCK", "owners-agent")
	p.owner(`git remote add ssh "host.invalid:$OUTSIDE/app"; git config ssh.variant simple
		git config core.sshCommand 'f() { test "$SSH_AUTH_SOCK" = owners-agent && sh -c "$2"; }; f'`)
	p.ok("push ssh main:over-ssh", "new branch")
}
