package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryCommandOfALineIsFound(t *testing.T) {
	for line, want := range map[string]string{
		`git commit -m 'a; b' && git "pu"sh`:       `/w git|commit|-m|a; b, /w git|push`,
		`cd app; X=$(date) make | tee "$LOG"`:      `/w/app make, /w/app date, /w/app tee|"$LOG"`,
		"echo `id` <(ls *.go); [ -f x ] || exit 1": `/w id, /w ls|*.go`,
		"cat <<E\n$(whoami)\nE":                    `/w cat, /w whoami`,
		`if true; then exec r\m {a,b}; fi`:         `/w rm|a|b`,
		`sh -ec "git push"`:                        `/w sh|-ec|git push, /w git|push`,
		`bash -co pipefail -x -- "git push"`:       `/w bash|-co|pipefail|-x|--|git push, /w git|push`,
		`command -v go; command go vet`:            `/w go|vet`,
		`. env/activate; eval "$X"`:                `/w bash|env/activate, /w bash|-c|eval "$X"`,
		`$EDITOR x`:                                `the program $EDITOR is only known once the shell runs; name it directly`,
		`/bin/r? x`:                                `the program /bin/r? is only known once the shell runs; name it directly`,
	} {
		commands, err := commandsOf(line, "/w")
		var got []string
		for _, c := range commands {
			got = append(got, c.dir+" "+strings.Join(c.words, "|"))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s:\n got %s\nwant %s", line, strings.Join(got, ", "), want)
		}
	}
	if _, err := commandsOf(`ls "`, "/w"); err == nil {
		t.Error("a line that cannot be read passed")
	}
}

func TestPathsAreWhereTheWriteLands(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", dir)
	if os.Mkdir(dir+"/real", 0o700) != nil || os.Symlink("real", dir+"/link") != nil || os.Symlink("nowhere", dir+"/dangling") != nil {
		t.Fatal("cannot make the files")
	}
	for _, tt := range []struct{ tool, params, want string }{
		{"write", `{"path": "link/new/a"}`, "[/real/new/a]"},
		{"edit", `{"path": "~/a", "PATH": "c", "file_path": "b"}`, "[/b /a]"},
		{"apply_patch", `{"input": "*** Update File: a\r\n*** Move to: b\n+*** Add File: no\n *** Delete File: c"}`, "[/a /b /c]"},
		{"write", `{"path": "dangling"}`, "give the file's real path"},
		{"write", `{"path": "link/../a"}`, "has .. in it"},
		{"write", `{"path": "@a"}`, "give an absolute path"},
		{"write", `{"path": 1}`, "names no file"},
		{"apply_patch", `null`, "names no file"},
	} {
		e, err := readEvent(OpenClaw, fmt.Appendf(nil, `{"toolName": %q, "params": %s, "cwd": %q}`, tt.tool, tt.params, dir))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.ReplaceAll(fmt.Sprint(e.paths()), dir, ""); !strings.Contains(got, tt.want) {
			t.Errorf("%s %s: got %s, want %s", tt.tool, tt.params, got, tt.want)
		}
	}
}
