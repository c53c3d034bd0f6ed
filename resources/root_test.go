package resources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// callOn is a call of an agent that may see all of a folder.
func callOn(t *testing.T, folder, body string) *Call {
	cfg, err := config.Parse([]config.File{{Path: filepath.Join(t.TempDir(), "a.hcl"), Text: fmt.Sprintf(`endpoint "files" "work" { root = %q }`, folder)}})
	check(t, err)
	call, err := new(Backend).Accept(cfg, Order{Endpoint: "work", Body: strings.NewReader(body), Ask: func(_ context.Context, q Question) ([]policy.Sight, error) {
		return slices.Repeat([]policy.Sight{policy.Open}, len(q.Paths)), nil
	}})
	check(t, err)
	return call
}

func TestALinkSwappedInIsNeverFollowed(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	check(t, os.WriteFile(filepath.Join(outside, "f"), []byte("outside"), 0o600), os.Symlink(outside, at("link")),
		os.Mkdir(at("real"), 0o700), os.WriteFile(at("real/f"), []byte("inside"), 0o600))
	root, err := callOn(t, dir, "").Root("work", false)
	check(t, err)
	defer root.Close()
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		for ctx.Err() == nil {
			for _, name := range []string{"real", "link"} {
				_, _ = os.Rename(at(name), at("d")), os.Rename(at("d"), at(name)) // a failure shows as no read ever ending
			}
		}
	})
	for opened, refused := 0, 0; opened < 20 || refused < 20; {
		file, err := root.Open("d/f")
		if err != nil {
			refused += strings.Count(err.Error(), "symbolic link")
			continue
		}
		content, _ := io.ReadAll(file)
		file.Close()
		if opened++; string(content) != "inside" {
			t.Fatalf("read %q", content)
		}
	}
}

func TestTheBackendChecksPathsItself(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "root")
	check(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"../x", "/x", "a/../../x", "", "a//b", ".ssh/authorized_keys", "a/.git/config"} {
		if _, err := write(t.Context(), callOn(t, dir, "x"), Change{Path: name}); err == nil {
			t.Errorf("%q was written", name)
		}
	}
	if left, _ := filepath.Glob(dir + "/*"); left != nil {
		t.Errorf("the refused writes left %v", left)
	}
	store := filepath.Join(dir, ".ssh")
	check(t, os.Mkdir(store, 0o700), os.Symlink(store, filepath.Join(dir, "alias")))
	for _, folder := range []string{store, filepath.Join(dir, "alias")} {
		if _, err := find(t.Context(), callOn(t, folder, ""), Search{Folder: files.Top}); err == nil || !strings.Contains(err.Error(), "never reachable") {
			t.Errorf("listing the root %s gave %v", folder, err)
		}
	}
}

func TestPagesAddUpToEveryEntryOnce(t *testing.T) {
	dir := t.TempDir()
	want := []string{"work/a", "work/a/b", "work/a/b/c.go", "work/wide"}
	first := filepath.Join(dir, "a/b/c.go")
	check(t, os.MkdirAll(filepath.Dir(first), 0o700), os.WriteFile(first, nil, 0o600), os.Mkdir(filepath.Join(dir, "wide"), 0o700), os.Link(first, filepath.Join(dir, "z")))
	for i := range 2*namesAtOnce + 2000 {
		name := fmt.Sprintf("wide/%05d", i)
		check(t, os.Link(first, filepath.Join(dir, name)))
		want = append(want, "work/"+name)
	}
	want = append(want, "work/z")
	call, search := callOn(t, dir, ""), Search{Folder: files.Top, Glob: files.Glob{"**"}}
	var got []string
	for page := (agentapi.FileEntries{Truncated: true}); page.Truncated; {
		var err error
		page, err = find(t.Context(), call, search)
		check(t, err)
		for _, entry := range page.Entries {
			got = append(got, entry.Path)
		}
		search.After = strings.TrimPrefix(page.Next, "work/")
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages have %d entries, want %d", len(got), len(want))
	}

	// A later page comes from the folder's index, until the folder changes.
	wide, err := os.Stat(filepath.Join(dir, "wide"))
	if check(t, err); indexOf(wide) == nil {
		t.Error("the wide folder has no index")
	}
	check(t, os.Rename(filepath.Join(dir, "wide/00001"), filepath.Join(dir, "wide/00001b")), os.Chtimes(filepath.Join(dir, "wide"), time.Time{}, time.Unix(1, 0)))
	want[5], search.After = "work/wide/00001b", "wide/00000"
	if page, err := find(t.Context(), call, search); err != nil || page.Entries[0].Path != want[5] {
		t.Errorf("a page after a change lacks %s: %v", want[5], err)
	}

	root, err := call.Root("work", false)
	check(t, err)
	defer root.Close()
	got = nil
	check(t, root.Walk(t.Context(), files.Top, Walk{Visit: func(e *Entry) error {
		got = append(got, root.Show(e.Path))
		return nil
	}}))
	if !slices.Equal(got, want) {
		t.Errorf("one walk has %d entries, want %d", len(got), len(want))
	}
}
