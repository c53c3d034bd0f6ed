package git_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const withOrigin = `git clone -q --bare . "$OUTSIDE/${PWD##*/}"; git remote add origin "$OUTSIDE/${PWD##*/}"; git fetch -q; git branch -qu origin/main
`

// upstream has someone else push a change.
func (p *repo) upstream(script string) {
	p.t.Helper()
	p.owner(`url=$(git remote get-url origin); cd "$(mktemp -d "$OUTSIDE/XXXXXX")"; git clone -q "$url" .; ` + script + `; git add -A; git commit -qm theirs; git push -q origin HEAD`)
}

func TestEverydayCommands(t *testing.T) {
	r := newRig(t, "")
	t.Run("reading", func(t *testing.T) {
		p := r.repo(t, "git mv src/b.txt src/c.txt; git commit -qm second; git tag -am release v1; echo two >>a.txt")
		for line, want := range map[string]string{
			"status -sb": " M a.txt", "--no-pager diff": "+two", "diff HEAD~1 --stat": "a.txt", "diff -U1 HEAD a.txt": "+two",
			"diff HEAD~1...main --name-status": "R100", "log --oneline -5 --graph --all": "first", "log -n 1 --format=%s": "second",
			"log -p --graph": "+steps", "log -p --follow src/c.txt": "+20", "log -Sone --oneline": "first", "log --stat -- src": "c.txt",
			"show": "rename to", "show v1 --stat": "release", "show HEAD~1:src/b.txt": "20", "show :a.txt": "one", "show HEAD:": "src/",
			"cat-file -p HEAD:a.txt": "one", "blame -L 1,2 a.txt": "Owner", "blame HEAD -- a.txt": "one", "grep -n two": "a.txt:2",
			"grep -i -e STEPS HEAD -- '*.yml'": "build.yml", "branch -vv": "main", "branch --show-current": "main", "branch --contains": "main",
			"tag": "v1", "tag -l 'v*'": "v1", "rev-parse --abbrev-ref HEAD": "main", "rev-list --count HEAD": "2", "shortlog -sn": "Owner",
			"describe --dirty": "v1-dirty", "ls-files src": "c.txt", "ls-tree -r --name-only HEAD src": "c.txt", "reflog -1": "second",
			"config user.name": "Owner", "for-each-ref": "v1", "worktree list": "main", "merge-base HEAD v1": "", "stash list": "", "remote -v": "",
			"clean -nd": "", "submodule": "",
		} {
			p.ok(line, want)
		}
	})
	t.Run("changing", func(t *testing.T) {
		p := r.repo(t, "")
		p.ok("checkout -b feature")
		p.mustWrite("new.txt", "new\n")
		p.mustWrite("a.txt", "changed\n")
		for _, line := range []string{
			"stash -u", "stash show -p", "stash pop", "add -A", "restore --staged a.txt", "commit -m add -m body", "commit -am '-- change'",
			"commit --amend --no-edit", "mv new.txt src", "commit -qm move", "switch main", "switch -", "checkout main", "cherry-pick feature~1",
			"revert --no-edit HEAD", "reset --hard HEAD~2", "merge --no-ff feature", "tag -a v1 -m one", "branch -d feature", "rm a.txt",
			"reset HEAD a.txt", "checkout a.txt", "checkout HEAD~1 -- a.txt", "commit --fixup HEAD^2", "rebase -i --autosquash HEAD~2",
			"branch -m trunk", "clean -fd", "reset --soft HEAD~1", "commit -C ORIG_HEAD",
		} {
			p.ok(line)
		}
		p.has("git status --short --branch; cat src/new.txt; git log --format=%s", "## trunk\nnew\nmove\n-- change\nadd\nfirst")
		p.mustWrite("a.txt", "again\n")
		output, err := p.agent.Git(t.Context(), agentapi.GitCall{Repository: p.name, Args: []string{"commit", "-aF", "-"}, Stdin: []byte("From input")})
		if err != nil || !strings.Contains(string(output.Stdout), "From input") {
			t.Errorf("commit -F - gave %s, %v", output.Stdout, err)
		}
	})
	t.Run("the time", func(t *testing.T) {
		p, before := r.repo(t, ""), time.Now().Unix()
		p.ok("commit --allow-empty -m now")
		p.ok("tag -am now v1")
		times := p.owner("git log -1 --format='%at %ct'; git for-each-ref --format='%(taggerdate:unix)' refs/tags")
		for _, field := range strings.Fields(times) {
			if at, _ := strconv.ParseInt(field, 10, 64); at < before-1 || at > time.Now().Unix() {
				t.Errorf("made at %s, which is not since %d", times, before)
			}
		}
		p.ok("log --since=1.hour.ago --format=%s", "now")
	})
	t.Run("conflicts", func(t *testing.T) {
		p := r.repo(t, "git switch -qc other; echo theirs >a.txt; git commit -qam theirs; git switch -q main; echo ours >a.txt; git commit -qam ours")
		for _, command := range []string{"merge", "cherry-pick", "rebase"} {
			for _, next := range []string{"--abort", "--continue"} {
				if text, exit, err := p.try(command + " other"); exit != 1 || !strings.Contains(text, "CONFLICT") {
					t.Fatalf("%s: exit %d, %v\n%s", command, exit, err, text)
				}
				p.ok("diff", "<<<<<<<")
				p.ok("checkout --theirs a.txt")
				p.mustWrite("a.txt", "both\n")
				p.ok("add a.txt")
				p.ok(command + " " + next)
			}
			p.has("cat a.txt; git status --short; git reset -q --hard main@{1}", "both")
		}
	})
	t.Run("the first commit", func(t *testing.T) {
		p := r.repo(t, "rm -rf .git secrets ci .npmrc; git init -q")
		p.ok("add .")
		p.ok("diff --cached", "+one")
		p.ok("commit -m first", "root-commit")
	})
	t.Run("remotes", func(t *testing.T) {
		p := r.repo(t, withOrigin)
		p.upstream("echo more >>a.txt")
		p.ok("pull", "Fast-forward")
		p.upstream("echo more >>a.txt")
		p.ok("commit --allow-empty -m ours")
		p.ok("pull --rebase origin main", "Successfully rebased")
		p.ok("push", "main -> main")
		p.upstream("git switch -qc topic; echo topic >t.txt")
		for _, line := range []string{
			"fetch --all --prune", "checkout topic", "switch -c mine", "push -u origin HEAD", "tag v1", "push --tags", "commit --amend -m reworded",
			"push --force-with-lease", "push origin --delete topic", "fetch origin mine:copy", "remote show origin",
		} {
			p.ok(line)
		}
		p.has("git rev-parse --abbrev-ref @{u}; git log -1 --format=%s copy; git ls-remote --refs origin | cut -f2",
			"origin/mine\nreworded\nrefs/heads/main\nrefs/heads/mine\nrefs/tags/v1")
		p.ok("ls-remote --tags", "refs/tags/v1")
	})
}

func TestRefsAreJudgedAsTheyResolve(t *testing.T) {
	r := newRig(t, `
deny "main" {
  endpoints = [endpoint.work]
  verbs     = ["git-remote"]
  when      = git.command == "push" && git.ref == "refs/heads/main"
}
hold "force" {
  endpoints = [endpoint.work]
  verbs     = ["git-remote"]
  when      = git.force
}`)
	p := r.repo(t, withOrigin+"git commit -qm more --allow-empty; git branch topic")
	for _, line := range []string{"push", "push origin", "push origin HEAD", "push origin @", "push origin topic:main", "push --all", "push origin :main", "push origin topic main"} {
		p.refused(line, `"main"`)
	}
	p.owner("git switch -q topic; git branch -qu origin/main; git config push.default upstream; git config remote.origin.push refs/heads/topic:refs/heads/main")
	p.refused("push", `"main"`)
	p.ok("push origin topic", "topic -> topic")

	held := func(line string, meanwhile func()) error {
		done := make(chan error)
		go func() {
			_, _, err := p.try(line)
			done <- err
		}()
		hold := r.AwaitHold()
		meanwhile()
		r.Settle(hold, true, "")
		return <-done
	}
	if err := held("push origin +topic", func() { p.ok("commit --allow-empty -m unseen") }); err == nil || !strings.Contains(err.Error(), "changed after") {
		t.Errorf("a push of a branch that moved during its hold gave %v", err)
	}
	p.has("git log -1 --format=%s origin/topic", "more")

	p.owner("mkdir deploy; echo x >deploy/x")
	p.ok("add deploy")
	p.ok("commit -m deploy")
	if err := held("switch main", func() { p.has("cat deploy/x", "x") }); err != nil {
		t.Errorf("an approved change to a held file gave %v", err)
	}
	p.has("ls", "a.txt\nci\nsecrets\nsrc")
}
