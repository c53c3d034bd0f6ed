package atomicfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// wantOnly fails unless the file is as given, and no draft is left beside it.
func wantOnly(t *testing.T, path, content string, mode fs.FileMode) *syscall.Stat_t {
	t.Helper()
	got, readErr := os.ReadFile(path)
	info, statErr := os.Lstat(path)
	entries, listErr := os.ReadDir(filepath.Dir(path))
	must(t, readErr, statErr, listErr)
	if string(got) != content || info.Mode() != mode || len(entries) != 1 {
		t.Errorf("got %q with mode %v among %v, want %q with mode %v", got, info.Mode(), entries, content, mode)
	}
	return info.Sys().(*syscall.Stat_t)
}

func TestADraftChangesNothingUntilItIsCommitted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, atomicfile.Create(path, []byte("first"), 0o600))
	if err := atomicfile.Create(path, []byte("second"), 0o644); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again: %v", err)
	}
	draft, err := atomicfile.Begin(path, 0o640, 1000)
	must(t, err)
	draft.Discard()
	wantOnly(t, path, "first", 0o600)

	draft, err = atomicfile.Begin(path, 0o640, 1000)
	must(t, err)
	must(t, draft.Commit([]byte("third")))
	draft.Discard()
	wantOnly(t, path, "third", 0o640)
}

func TestALinkIsNotFollowed(t *testing.T) {
	path, target := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "target")
	must(t, os.WriteFile(target, []byte("theirs"), 0o600), os.Symlink(target, path), atomicfile.WriteUnsynced(path, []byte("ours"), 0o644))
	wantOnly(t, path, "ours", 0o644)
	wantOnly(t, target, "theirs", 0o600)
}

func TestReplaceKeepsWhoMayRead(t *testing.T) {
	path, user, group := filepath.Join(t.TempDir(), "file"), os.Geteuid(), os.Getegid()
	if user == 0 {
		user, group = 1234, 5678
	}
	must(t, atomicfile.Write(path, []byte("old"), 0o640), os.Chown(path, user, group), atomicfile.Replace(path, []byte("new")))
	if stat := wantOnly(t, path, "new", 0o640); int(stat.Uid) != user || int(stat.Gid) != group {
		t.Errorf("it belongs to %d:%d, want %d:%d", stat.Uid, stat.Gid, user, group)
	}
}
