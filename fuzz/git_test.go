package fuzz

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/web"
)

// A repository has the commit <b> on top of <a>. Its pack has <c> on top of <b>,
// and <d> on top of <a>.
type repository struct {
	dir   string
	ids   *strings.Replacer
	pack  string
	refs  map[string]string
	files map[string][]byte // which put it back as it was
}

func (r *repository) git(t testing.TB, input string, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), "git", args...)
	command.Dir, command.Stdin = r.dir, strings.NewReader(input)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=false",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_AUTHOR_DATE=@1 +0000",
		"GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com", "GIT_COMMITTER_DATE=@1 +0000",
	}
	output, err := command.Output()
	return string(output), err
}

func newRepository(f *testing.F) *repository {
	r := &repository{dir: f.TempDir(), files: map[string][]byte{}}
	git := func(input string, args ...string) string {
		output, err := r.git(f, input, args...)
		must(f, err)
		return strings.TrimSuffix(output, "\n")
	}
	git("", "init", "--bare", "--template=", "--initial-branch=main")
	tree := git("", "mktree")
	a := git("a", "commit-tree", tree)
	b := git("b", "commit-tree", tree, "-p", a)
	c, d := git("c", "commit-tree", tree, "-p", b), git("d", "commit-tree", tree, "-p", a)
	r.ids = strings.NewReplacer("<0>", strings.Repeat("0", len(a)), "<a>", a, "<b>", b, "<c>", c, "<d>", d)
	var err error
	r.pack, err = r.git(f, c+"\n"+d+"\n", "-c", "pack.compression=0", "pack-objects", "--stdout", "--delta-base-offset")
	must(f, err)
	git(r.ids.Replace("create refs/heads/main <b>\ncreate refs/heads/x <b>\ncreate refs/heads/y <a>\ncreate refs/tags/v <a>\ncreate refs/remotes/o/x <a>\n"), "update-ref", "--stdin")
	git("", "pack-refs", "--all")
	for _, name := range []string{"HEAD", "config", "packed-refs"} {
		r.files[name], err = os.ReadFile(filepath.Join(r.dir, name))
		must(f, err)
	}
	r.refs = r.list(f)
	return r
}

func (r *repository) list(t testing.TB) map[string]string {
	listing, err := r.git(t, "", "for-each-ref", "--format=%(refname) %(objectname)")
	must(t, err)
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		name, id, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[name] = id
	}
	return refs
}

// changes runs git and undoes it. It returns where refs were moved to, or "" for deleted ones.
func (r *repository) changes(t *testing.T, input string, args ...string) map[string]string {
	_, _ = r.git(t, input, args...) // it may fail halfway
	changed := r.list(t)
	for name := range r.refs {
		changed[name] += ""
	}
	maps.DeleteFunc(changed, func(name, id string) bool { return r.refs[name] == id })
	must(t, os.RemoveAll(filepath.Join(r.dir, "refs")))
	must(t, os.Mkdir(filepath.Join(r.dir, "refs"), 0o700))
	for name, content := range r.files {
		must(t, os.WriteFile(filepath.Join(r.dir, name), content, 0o600))
	}
	return changed
}

// Real git changes only the refs that were judged, whether the text is the lines
// of a push, or the words of a command. A rebuilt command reads the same.
func FuzzGit(f *testing.F) {
	r := newRepository(f)
	for _, text := range []string{
		"<b> <c> refs/heads/main\x00report-status", "<b> <d> refs/heads/x\n<a> <0> refs/heads/y\n<0> <c> refs/tags/w",
		"shallow <a>\n<a> <b> refs/tags/v\x00 push-options atomic\n\nci.skip",
	} {
		f.Add(text, r.pack)
	}
	for _, text := range []string{
		"branch -f y main", "branch -D x", "branch -M x y", "branch -c z", "branch -dr o/x", "branch --contains y z", "tag -fam m v x", "tag -d v", "tag -n3 w",
		"push -uf origin +a:refs/tags/b :c", "log -5 --format %s -Sx a -- b", "stash -m x", "fetch o a:b",
	} {
		f.Add(text, "")
	}
	f.Fuzz(func(t *testing.T, text, pack string) {
		text = r.ids.Replace(text)
		r.checkPush(t, text, pack)
		r.checkCommand(t, strings.Split(text, " "))
	})
}

func (r *repository) checkPush(t *testing.T, lines, pack string) {
	var content string
	for line := range strings.SplitSeq(lines+"\n", "\n") {
		if line == "" {
			content += "0000"
		} else {
			content += fmt.Sprintf("%04x%s", len(line)+4, line)
		}
	}
	content += pack
	action := protocols.Read(receive("POST /r.git/git-receive-pack", "Content-Type: application/x-git-receive-pack-request", content), body(content)).Action
	if action.Problem != nil {
		return
	}
	for ref, id := range r.changes(t, content, "receive-pack", "--stateless-rpc", ".") {
		target := strings.Split("r/"+ref, "/")
		switch old := r.refs[ref]; {
		case !has(action.Effects, "push", target...), id == "" && !has(action.Effects, "delete-ref", target...):
			t.Errorf("git moved %s to %q, but the effects are %v", ref, id, action.Effects)
		case old != "" && id != "" && !has(action.Effects, web.ForcePush, target...):
			if _, err := r.git(t, "", "merge-base", "--is-ancestor", old, id); err != nil {
				t.Errorf("git forced %s to %s, but the effects are %v", ref, id, action.Effects)
			}
		}
	}
}

type onMain struct{ argv.NoRepository }

func (onMain) Branch() string { return "refs/heads/main" }

func (r *repository) checkCommand(t *testing.T, words []string) {
	command, err := argv.ParseGit(words)
	if err != nil {
		return
	}
	again, err := argv.ParseGit(command.Args())
	if err != nil || again.Verb != command.Verb || !slices.Equal(again.Flags, command.Flags) || !slices.Equal(again.Args(), command.Args()) {
		t.Fatalf("%q became %q, then %+v (%v)", words, command.Args(), again, err)
	}
	scope, err := command.Scope(onMain{})
	if err != nil || command.Name != "branch" && command.Name != "tag" { // others need files or a remote
		return
	}
	for ref, id := range r.changes(t, "", command.Args()...) {
		at := slices.IndexFunc(scope.Refs, func(judged argv.GitRef) bool { return judged.Name == ref })
		if at < 0 || id != "" && r.refs[ref] != "" && !command.Forces() {
			t.Errorf("git %q moved %s to %q, but was judged as %s of %v, forced: %v", command.Args(), ref, id, command.Verb, scope.Refs, command.Forces())
		}
	}
}
