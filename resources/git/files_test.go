package git_test

import (
	"strings"
	"testing"
)

func TestHiddenFilesAreNotPrinted(t *testing.T) {
	p := newRig(t, "").repo(t, `
		mkdir moved; for i in $(seq 10); do echo line $i; done >secrets/old; echo `+hidden+` >>secrets/old; git add .; git commit -qm old
		git mv secrets/old moved/new; sed -i '$d' moved/new; git commit -qam moved
		echo more >>secrets/token; echo more >>a.txt; git commit -qam both; echo more >>secrets/token; git commit -qam secret
		git tag blob HEAD:secrets/token; echo stashed >>.npmrc; git stash -q
		printf -- '-----BEGIN PRIVATE KEY-----\n`+hidden+`\n' >notes; git add notes; echo dirty | tee -a .npmrc secrets/token >>a.txt
		mkdir "$OUTSIDE/src"; echo `+hidden+` >"$OUTSIDE/src/b.txt"; rm -r src; ln -s "$OUTSIDE/src" src`)
	for _, line := range []string{
		"diff", "diff HEAD", "diff --cached", "diff HEAD~4 HEAD", "diff -- secrets .npmrc", "diff -R --word-diff '*'", "show", "show HEAD~4", "log -p",
		"log -p --all -m", "log -p -1 -- .", "log -p -1 --diff-filter=D", "log -p --follow moved/new", "log -U9 --graph -2 -- '*'", "stash show -p",
		"grep e", "grep . HEAD", "grep --cached .", "show stash",
	} {
		p.ok(line)
	}
	p.ok("diff", "+dirty", "left out as forbidden or denied")
	if got := p.ok("log --oneline -SHIDDEN"); got != p.ok("log --oneline -SABSENT") {
		t.Errorf("a search tells what a hidden file holds:\n%s", got)
	}
	for _, line := range []string{"show HEAD:secrets/token", "show :.npmrc", "show :0:./.npmrc", "cat-file -p HEAD:secrets//token", "blame .npmrc", "blame notes", "show HEAD:secrets"} {
		p.refused(line, "forbidden or denied")
	}
	blob, tree := p.owner("git rev-parse HEAD:secrets/token"), p.owner("git rev-parse HEAD:secrets")
	for _, line := range []string{
		"show " + blob, "show " + blob[:8], "cat-file -p " + blob, "show blob", "diff " + blob + " " + blob, "diff HEAD.." + tree, "show " + tree + ":token",
		"grep . " + tree, "checkout " + tree + " -- token", "restore -s " + tree + " token", "reset " + tree + " -- token", "tag new " + blob, "ls-tree " + tree,
	} {
		p.refused(line, "blob or tree")
	}
	for line, want := range map[string]string{
		"blame src/b.txt": "symlink", "diff /etc/passwd a.txt": "inside the repository", "diff -- ../x a.txt": "inside the repository",
		"diff HEAD:secrets/token HEAD:a.txt": "neither", "grep . HEAD:secrets": "neither", "diff -- ':(icase)SECRETS'": "plain path",
		"rm -f src/b.txt": "symlink", "mv src/b.txt c.txt": "symlink", "mv a.txt src": "symlink",
	} {
		p.refused(line, want)
	}
}

func TestHiddenFilesAreNotStaged(t *testing.T) {
	p := newRig(t, "").repo(t, `echo x >.env; echo x >.env.example; mkdir sub; echo x >sub/id_rsa; echo x | tee -a secrets/token ci/build.yml >>a.txt
		git init -q nested; git -C nested commit -qm x --allow-empty; echo x >"$OUTSIDE/linked"; ln "$OUTSIDE/linked" linked`)
	for _, line := range []string{"add .env", "add -f sub/id_rsa", "add secrets/token", "add ci/build.yml", "commit -m x secrets", "rm --cached .npmrc", "rm -r --cached ci"} {
		p.refused(line, "forbidden or denied")
	}
	p.ok("commit -am tracked", "1 file changed")
	for _, line := range []string{"add .", "add -A", "add -f '*'", "add -u", "add --chmod=-x ."} {
		p.ok(line, "left out")
		p.has("git diff --cached --name-only", ".env.example")
	}
	p.owner("git add .env")
	p.refused("commit -m all", ".env")
	p.ok("reset")
	p.has("git diff --cached --name-only", "")
}

func TestHiddenFilesAreNotChanged(t *testing.T) {
	r := newRig(t, "")
	const state = "git rev-parse HEAD; git status --short --ignored; git stash list; cat .npmrc secrets/* ci/*"
	other := func(change string) string {
		return "git switch -qc other; " + change + "; git add -Af; git commit -qm other; git switch -q main; "
	}
	bringIn := []string{
		"checkout other", "switch -c new other", "merge other", "rebase other", "rebase main other", "cherry-pick other", "reset --hard other",
		"reset --keep other", "checkout other -- .", "restore --source other .",
	}
	discard := []string{"checkout .", "restore .", "reset --hard", "checkout -f", "stash"}
	for _, tt := range []struct {
		name, setup, want string
		commands          []string
	}{
		{"a forbidden file", other("echo x >.env"), ".env", bringIn},
		{"a denied file", other("echo x >secrets/token"), "secrets/token", append(bringIn[:3:3], "revert other")},
		{"a file that is only to be read", other("echo x >ci/build.yml"), `"ci"`, bringIn[:3]},
		{"a hook", other("mkdir hooks; echo x >hooks/pre-commit") + "git config core.hooksPath hooks", "hook", bringIn[:3]},
		{"a bare repository", other("mkdir x; echo x >x/HEAD"), "repository", bringIn[:1]},
		{"a link out", other("ln -s /etc/passwd link"), "symlink", bringIn[:3]},
		{"a link up", other("ln -s ../../x src/link"), "symlink", bringIn[:1]},
		{"a link into .git", other("ln -s .git/hooks link"), "symlink", bringIn[:1]},
		{"an ignored file in the way", other("echo x >conf") + "mkdir conf .git/info; echo x >conf/.env; echo conf >.git/info/exclude", "conf/.env", bringIn[:3]},
		{"through a rename", other("echo 21 >>src/b.txt") + "git mv src/b.txt secrets/b; git commit -qm moved", "secrets/b", []string{"merge other", "cherry-pick other"}},
		{"a tag named like the branch", other("echo x >.env") + "git tag other", "more than one ref", bringIn[:1]},
		{"the owner's edit", "echo x >>.npmrc", ".npmrc", append(discard, "rebase --autostash main")},
		{"an edit that git overlooks", "git update-index --assume-unchanged .npmrc; echo x >>.npmrc", ".npmrc", discard},
		{"an untracked file", "mkdir new; echo x >new/.env", ".env", []string{"clean -fd", "clean -ffdx", "stash -u", "mv new newer"}},
		{"a stash", "echo x >.env; git stash -qu", ".env", []string{"stash pop", "stash apply 0"}},
		{"moving", "", "forbidden or denied", []string{"mv secrets public", "mv .npmrc x", "mv a.txt .env", "mv a.txt secrets", "rm -r .", "mv a.txt .git/hooks"}},
		{"a pull", withOrigin + other("echo x >.env") + "git push -q origin other:main", ".env", []string{"pull", "pull --rebase"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := r.repo(t, tt.setup)
			before := p.owner(state)
			for _, line := range tt.commands {
				p.refused(line, tt.want)
			}
			p.has(state, before)
		})
	}
	t.Run("a link within the work tree is fine until it is moved", func(t *testing.T) {
		p := r.repo(t, other("ln -s ../a.txt src/link"))
		p.ok("merge other")
		p.refused("mv src/link link", "symlink")
	})
	t.Run("only the top of a work tree is a repository", func(t *testing.T) {
		p := r.repo(t, `git clone -q --bare . bare; ln -s "$OUTSIDE/template" link; mkdir far; echo "gitdir: $OUTSIDE/template/.git" >far/.git`)
		top := p.name
		for folder, want := range map[string]string{"src": "not the top", "bare": "not the top", "far": "not the top", "link": "symbolic link", ".git": "never reachable", "..": ".."} {
			p.name = top + "/" + folder
			p.refused("status", want)
		}
		if text := r.AuditText(); !strings.Contains(text, "git "+top+"/src status") {
			t.Error("the command is not on record")
		}
	})
}
