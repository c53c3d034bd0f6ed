package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/internal/forbidden"
)

// Within reports whether path is folder or lies below it. Both are clean and absolute.
func Within(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

// SearchPath is this process's PATH without the folders that an agent could
// put a program in: relative ones, and those in the roots.
func SearchPath(roots ...string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		return !filepath.IsAbs(folder) || slices.ContainsFunc(roots, func(root string) bool { return Within(root, forbidden.Real(folder)) })
	})
}

// Find returns the path of a program, which is either absolute or in one of the folders.
func Find(name string, folders []string) (string, error) {
	if filepath.IsAbs(name) {
		folders, name = []string{filepath.Dir(name)}, filepath.Base(name)
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("the program %s is not installed where the files are; ask the operator to install it outside the roots", name)
}

// A Claim is on a path and everything below it.
type Claim struct {
	Path      string
	Exclusive bool
}

type holder struct {
	claims   []Claim
	released chan struct{}
}

// holders belong to the whole process, since the roots of several endpoints may overlap.
var holders struct {
	sync.Mutex
	all []*holder
}

// Lock waits until no one else has a claim that conflicts with these. It keeps an
// agent's other calls from changing a tree between a check and the run that relies on it.
func Lock(ctx context.Context, claims ...Claim) (unlock func(), _ error) {
	self := &holder{claims, make(chan struct{})}
	holders.Lock()
	earlier := slices.DeleteFunc(slices.Clone(holders.all), func(other *holder) bool { return !self.conflicts(other) })
	holders.all = append(holders.all, self)
	holders.Unlock()
	unlock = func() {
		holders.Lock()
		defer holders.Unlock()
		holders.all = slices.DeleteFunc(holders.all, func(other *holder) bool { return other == self })
		close(self.released)
	}
	for _, other := range earlier {
		select {
		case <-other.released:
		case <-ctx.Done():
			unlock()
			return nil, ctx.Err()
		}
	}
	return unlock, nil
}

func (h *holder) conflicts(other *holder) bool {
	for _, a := range h.claims {
		for _, b := range other.claims {
			// Some file systems take two spellings for one folder.
			x, y := strings.ToLower(a.Path), strings.ToLower(b.Path)
			if (a.Exclusive || b.Exclusive) && (Within(x, y) || Within(y, x)) {
				return true
			}
		}
	}
	return false
}
