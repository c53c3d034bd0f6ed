package audit

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The fixture holds two chains: one of three files that ends in a torn line, and
// one of a single file. Never regenerate it: every later version must read it.
const fixture = "testdata/v1"

func copyFixture(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(fixture)))
	return dir
}

func TestVersion1StillReadsAndVerifies(t *testing.T) {
	report := verified(t, fixture)
	torn := []Place{{fileName{1, 3}.in(fixture), 4}}
	if report.Chains != 2 || report.Files != 4 || report.Records != 9 || !slices.Equal(report.Torn, torn) {
		t.Errorf("report is %+v", report)
	}
	var got strings.Builder
	for _, record := range readAll(t, fixture) {
		got.WriteString(record.String() + "\n")
	}
	want, err := os.ReadFile(fixture + ".txt")
	must(t, err)
	if got.String() != string(want) {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}

	dir := copyFixture(t)
	decide(t, open(t, dir, Options{}), allowed("coder", "SELECT 1"))
	if report := verified(t, dir); report.Chains != 3 {
		t.Errorf("after a new chain, report is %+v", report)
	}
}

func TestVerifyFindsTheFirstChange(t *testing.T) {
	first, middle, last, second := fileName{1, 1}, fileName{1, 2}, fileName{1, 3}, fileName{2, 1}
	type change func(dir string) error
	edit := func(name fileName, change func(lines []string) []string) change {
		return func(dir string) error {
			return rewrite(name.in(dir), func(content string) string {
				return strings.Join(change(slices.Collect(strings.Lines(content))), "")
			})
		}
	}
	replace := func(name fileName, line int, old, with string) change {
		return edit(name, func(l []string) []string { l[line-1] = strings.Replace(l[line-1], old, with, 1); return l })
	}
	remove := func(names ...fileName) change {
		return func(dir string) (err error) {
			for _, name := range names {
				err = errors.Join(err, os.Remove(name.in(dir)))
			}
			return err
		}
	}
	for _, tt := range []struct {
		name    string
		change  change
		file    fileName
		line    int
		problem string
	}{
		{"edited", replace(first, 3, `"allow"`, `"deny"`), first, 3, "edited"},
		{"edited last record", replace(second, 2, "start", "stop"), second, 2, "edited"},
		{"removed", edit(first, func(l []string) []string { return slices.Delete(l, 1, 2) }), first, 2, "removed"},
		{"reordered", edit(first, func(l []string) []string { l[1], l[2] = l[2], l[1]; return l }), first, 2, "reordered"},
		{"repeated", edit(first, func(l []string) []string { return slices.Insert(l, 2, l[1]) }), first, 3, "added"},
		{"blank line", replace(first, 2, "{", "\n{"), first, 2, "not an audit record"},
		{"header removed", edit(second, func(l []string) []string { return l[1:] }), second, 1, "removed"},
		{"end of a file removed", edit(first, func(l []string) []string { return l[:2] }), middle, 1, "removed"},
		{"end of a chain removed", edit(last, func(l []string) []string { return l[:2] }), second, 1, last.String()},
		{"torn in mid-chain", replace(first, 3, "\n", ""), first, 3, "cut short"},
		{"file emptied", edit(middle, func([]string) []string { return nil }), last, 1, "removed"},
		{"first file removed", remove(first), first, 0, "missing"},
		{"middle file removed", remove(middle), middle, 0, "missing"},
		{"last file removed", remove(last), second, 1, last.String()},
		{"chain removed", remove(first, middle, last), first, 0, "missing"},
		{"chain removed and the next renamed", func(dir string) error {
			return errors.Join(remove(first, middle, last)(dir), os.Rename(second.in(dir), first.in(dir)))
		}, first, 1, last.String()},
		{"saved with CRLF", replace(first, 1, "\n", "\r\n"), first, 1, "CRLF"},
		{"saved with a BOM", replace(first, 1, "{", "\ufeff{"), first, 1, "byte order mark"},
		{"later format", replace(second, 1, `"version":1`, `"version":2`), second, 1, "newer wirelatch"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := copyFixture(t)
			must(t, tt.change(dir))
			if got := broken(t, dir); got.Place != (Place{tt.file.in(dir), tt.line}) || !strings.Contains(got.Problem, tt.problem) {
				t.Errorf("got %v, want %v:%d and %q", got, tt.file, tt.line, tt.problem)
			}
			open(t, dir, Options{}) // damage must not keep the gateway down, nor be hidden by it
			broken(t, dir)
		})
	}
}

func TestEveryByteOfAFileIsCovered(t *testing.T) {
	dir := copyFixture(t)
	path := fileName{1, 1}.in(dir)
	content, err := os.ReadFile(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	put := func(offset int, value byte) {
		_, err := file.WriteAt([]byte{value}, int64(offset))
		must(t, err)
	}
	for i, value := range content {
		put(i, value^1)
		if got, want := broken(t, dir).Place, (Place{path, 1 + bytes.Count(content[:i], []byte("\n"))}); got != want {
			t.Errorf("a change to byte %d was found at %v, want %v", i, got, want)
		}
		put(i, value)
	}
}

func TestCrashBeforeAHeaderIsWritten(t *testing.T) {
	for _, name := range []fileName{{2, 2}, {3, 1}} {
		for _, content := range []string{"", `{"id":"ab`} {
			dir := copyFixture(t)
			must(t, os.WriteFile(name.in(dir), []byte(content), 0o600))
			must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("not a log\n"), 0o600))
			decide(t, open(t, dir, Options{}), allowed("coder", "SELECT 1"))
			if report := verified(t, dir); report.Records != 10 {
				t.Errorf("report is %+v", report)
			}
			must(t, os.Truncate(fileName{2, 1}.in(dir), 0))
			broken(t, dir) // the new chain linked past the useless file
		}
	}
}
