package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

func readTestdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// makeTree writes files in a new folder. "-> TARGET" makes a link, and "|" a pipe.
func makeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		switch target, link := strings.CutPrefix(text, "-> "); {
		case err != nil:
		case link:
			err = os.Symlink(target, path)
		case text == "|":
			err = syscall.Mkfifo(path, 0o600)
		default:
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := readTestdata(t, "policy.hcl")
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":            clean,
		"CRLF":             crlf,
		"byte-order mark":  "\ufeff" + crlf,
		"tabs":             strings.ReplaceAll(clean, "  ", "\t"),
		"no last newline":  strings.TrimSpace(clean),
		"blank lines":      "\n\n" + clean + "\n \n",
		"trailing spaces":  strings.ReplaceAll(clean, "\n", " \t\n"),
		"upper-case verbs": strings.NewReplacer(`"update"`, `"UPDATE"`, "@read", "@Read").Replace(clean),
		"decomposed é":     strings.ReplaceAll(clean, "é", "e\u0301"),
	} {
		cfg, err := config.Load(makeTree(t, map[string]string{"wirelatch.hcl": text}))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got []string
		for _, effect := range [][2]string{{"select", "orders"}, {"update", "orders"}, {"update", "order_archive"}, {"select", "cards"}} {
			target := policy.Word.Target("public", effect[1])
			d := cfg.Policy.Decide(&policy.Action{Agent: "coder", Endpoint: "shop", Effects: []policy.Effect{{Verb: policy.Verb(effect[0]), Target: target, Facts: noWhere{}}}})
			got = append(got, d.Verdict.String()+": "+d.Reason)
		}
		want := []string{"allow: ", "deny: it requires sql.has_where", "deny: no rule allows it", "deny: Ask the café's owner.\nIt costs $5."}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}

type noWhere struct{}

func (noWhere) Fact(string) (policy.Value, error) { return policy.Bool(false), nil }

func TestAFolderIsReadWhole(t *testing.T) {
	dir := makeTree(t, map[string]string{
		"a.hcl": "", "B.HCL": "", "team/deep/c.hcl": "",
		"README.md": "", "a.hcl~": "", ".#a.hcl": "-> gone", ".git/d.hcl": "", "state/control.sock": "|",
		// This is how Kubernetes mounts a ConfigMap.
		"..data/e.hcl": "", "..data/denies/f.hcl": "", "e.hcl": "-> ..data/e.hcl", "denies": "-> ..data/denies",
	})
	t.Chdir(dir)
	files, err := config.Read(".")
	var got []string
	for _, file := range files {
		got = append(got, file.Path)
	}
	if want := []string{"B.HCL", "a.hcl", "denies/f.hcl", "e.hcl", "team/deep/c.hcl"}; !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestFoldersThatCannotBeRead(t *testing.T) {
	many := map[string]string{}
	for i := range 1000 {
		many[fmt.Sprint(i, "/a")] = ""
	}
	half := strings.Repeat("#", 1<<20+1)
	for _, tt := range []struct {
		files map[string]string
		want  string
	}{
		{nil, "holds no .hcl file"},
		{map[string]string{"a.hcl": "", "denies": "-> gone"}, "mend or remove this link"},
		{map[string]string{"a.hcl": "", "loop": "-> ."}, "mend or remove this link"},
		{map[string]string{"a.hcl": "|"}, "not a regular file"},
		{map[string]string{"a.hcl": half, "b.hcl": half}, "b.hcl takes the configuration past 2 MiB"},
		{many, "past 1000 folders"},
	} {
		if _, err := config.Read(makeTree(t, tt.files)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %s", err, tt.want)
		}
	}
	if _, err := config.Load(filepath.Join(t.TempDir(), "none.hcl")); err == nil || !strings.Contains(err.Error(), "wirelatch init") {
		t.Errorf("for a missing file: %v", err)
	}
}

func TestMakeStateDir(t *testing.T) {
	for _, tt := range []struct {
		name           string
		files          map[string]string
		mode, wantMode os.FileMode
		ignored        bool
	}{
		{"an empty volume", map[string]string{"lost+found/a": ""}, 0o777, 0o700, true},
		{"its own, with a loosened mode", map[string]string{".gitignore": "*\n", "state.db": ""}, 0o770, 0o700, true},
		{"someone's private folder", map[string]string{"notes": ""}, 0o700, 0o700, false},
		{"a shared folder", map[string]string{"notes": ""}, 0o755, 0o755, false},
	} {
		dir := makeTree(t, tt.files)
		if err := os.Chmod(dir, tt.mode); err != nil {
			t.Fatal(err)
		}
		err := config.Settings{StateDir: dir}.MakeStateDir()
		info, _ := os.Stat(dir)
		_, noIgnore := os.Stat(filepath.Join(dir, ".gitignore"))
		if (err == nil) != (tt.wantMode == 0o700) || info.Mode().Perm() != tt.wantMode || (noIgnore == nil) != tt.ignored {
			t.Errorf("%s: error %v, mode %v, .gitignore %v", tt.name, err, info.Mode(), noIgnore)
		}
	}
}
