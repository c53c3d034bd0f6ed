package argv

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

func TestGitCommandsAreRebuilt(t *testing.T) {
	for _, tt := range []struct{ line, want, effects string }{
		{"--no-pager log -n 5 --author me -p main -- a", "log -n5 --author=me -p main -- a", "git-read"},
		{"commit -am -- --amend", "commit -a -m-- --amend", "git-write"},
		{"log -S --output=x", "log -S--output=x", "git-read"},
		{"clean -ffdx", "clean -f -d -x", "git-write"},
		{"clean -n", "clean -n", "git-read"},
		{"stash -u", "stash push -u", "git-write"},
		{"branch -avv --merged", "branch -a -v -v --merged=HEAD", "git-read"},
		{"branch -v new", "branch -v new", "git-write"},
		{"branch -l -D old", "branch -l -D old", "git-write"},
		{"tag -n5 v*", "tag -n5 v*", "git-read"},
		{"remote -v", "remote -v", "git-read"},
		{"remote rm x", "remote remove x", "git-remote"},
		{"fetch origin a:b", "fetch origin a:b", "git-remote git-write"},
		{"pull -r", "pull -r", "git-remote git-write"},
		{"push origin a b", "push origin a b", "git-remote git-remote"},
	} {
		c, err := ParseGit(strings.Fields(tt.line))
		if err != nil {
			t.Errorf("%s: %v", tt.line, err)
			continue
		}
		scope, err := c.Scope(NoRepository{})
		var verbs []string
		for _, effect := range c.Effects(files.Target("app"), scope) {
			verbs = append(verbs, string(effect.Verb))
		}
		if got := strings.Join(c.Args(), " "); got != tt.want || strings.Join(verbs, " ") != tt.effects || err != nil {
			t.Errorf("%s became %s, with %v, %v; want %s, with %s", tt.line, got, verbs, err, tt.want, tt.effects)
		}
	}
}

func TestGitRefusals(t *testing.T) {
	for _, line := range []string{
		"", "-c core.pager=x log", "-C /tmp status", "--exec-path=x status", "--git-dir=x status", "lg", "bisect run x", "difftool", "gc", "clone x",
		"apply x", "archive HEAD", "update-ref a b", "reflog expire", "worktree add x", "submodule foreach x", "submodule add x", "stash branch x",
		"diff --output=x", "diff --out=x", "diff --no-index a b", "diff --ext-diff", "diff -Ox", "diff -C -C", "log --textconv", "log --full-diff",
		"log --show-signature", "log -L1,2:x", "grep -Ox y", "grep -f x", "grep --no-index x", "grep --untracked x", "blame --contents x y",
		"cat-file --batch", "add -p", "add --pathspec-from-file=x", "commit -F x", "commit -t x", "commit -S", "commit -v", "tag -F x v", "tag -s v",
		"rebase -x y", "rebase --exec=y", "rebase -i main", "merge -s x y", "merge -Xsubtree=x y", "merge a b", "checkout --recurse-submodules x",
		"push --receive-pack=x", "push --mirror", "push --repo=x", "fetch --upload-pack=x", "ls-remote -u x", "pull origin a:b", "push origin refs/*:refs/*",
		"push origin :", "fetch origin a:refs/replace/x", "config core.pager x", "config --list", "config http.extraheader", "symbolic-ref HEAD x",
		"for-each-ref --format=%(raw)", "rev-parse HEAD:x", "branch -- -D", "branch -D @{-1}", "branch " + strings.Repeat("a", 40), "remote -v add x y",
		"status --short=x", "log --author", "log -\x00", "log -=",
	} {
		c, err := ParseGit(strings.Fields(line))
		if err == nil {
			_, err = c.Scope(NoRepository{})
		}
		if err == nil {
			t.Errorf("git %s is allowed", line)
		}
	}
}

func TestGitFacts(t *testing.T) {
	for _, tt := range []struct {
		line, ref      string
		force, deletes bool
	}{
		{"push origin main", "refs/heads/main", false, false},
		{"push origin +a:main", "refs/heads/main", true, false},
		{"push -uf origin main", "refs/heads/main", true, false},
		{"push --force-with-lease origin a:refs/tags/v1", "refs/tags/v1", true, false},
		{"push -d origin main", "refs/heads/main", true, true},
		{"branch -D main", "refs/heads/main", true, true},
		{"checkout -B main x", "refs/heads/main", true, false},
		{"tag v1 main", "refs/tags/v1", false, false},
		{"add -f x", "", false, false},
	} {
		c, err := ParseGit(strings.Fields(tt.line))
		if err != nil {
			t.Fatal(err)
		}
		scope, _ := c.Scope(NoRepository{})
		facts := c.Effects(files.Target("app"), scope)[0].Facts
		for name, want := range map[string]policy.Value{"git.ref": policy.String(tt.ref), "git.force": policy.Bool(tt.force), "git.delete": policy.Bool(tt.deletes)} {
			if got, err := facts.Fact(name); err != nil || !got.Equal(want) {
				t.Errorf("%s: %s is %v, %v; want %v", tt.line, name, got, err, want)
			}
		}
	}
}

// What was judged must mean the same when the rebuilt command is read again.
func TestRebuildingIsStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // to be repeatable
	for _, g := range gitGrammars {
		words := append(strings.Fields(strings.NewReplacer("=", "", "?", "", "~", "", "#", "5").Replace(g.flags)), "--", "-", "a", "", "--output=x")
		for range 100 {
			args := strings.Fields(g.name)
			for range random.IntN(5) {
				args = append(args, words[random.IntN(len(words))])
			}
			first, err := ParseGit(args)
			if err != nil {
				continue
			}
			again, err := ParseGit(first.Args())
			if err != nil || again.Verb != first.Verb || !slices.Equal(again.Flags, first.Flags) || !slices.Equal(again.Operands, first.Operands) {
				t.Errorf("%q became %q, then %+v, %v", args, first.Args(), again, err)
			}
		}
	}
}
