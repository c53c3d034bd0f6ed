package forbidden

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Own is a set of files and folders on this machine, under whatever name they go.
type Own struct {
	folded map[string]bool
	inodes map[inode]bool
}

type inode struct{ device, number uint64 }

func inodeOf(stat *unix.Stat_t) inode {
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert,gosec,nolintlint // Dev is an int32 on macOS
}

// NewOwn looks at the absolute paths as they are now. They need not exist. The
// system's views of processes and devices are always among them.
func NewOwn(paths []string) *Own {
	own := &Own{folded: map[string]bool{"/proc": true, "/sys": true, "/dev": true}, inodes: map[inode]bool{}}
	for _, path := range paths {
		own.folded[Fold(filepath.Clean(path))], own.folded[Fold(Real(path))] = true, true
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil {
			own.inodes[inodeOf(&stat)] = true
		}
	}
	return own
}

// Real follows the links in an absolute path, also where they lead to something
// that does not exist yet.
func Real(path string) string {
	const maxLinks = 40
	return follow(filepath.Clean(path), maxLinks)
}

func follow(path string, links int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	folder := filepath.Dir(path)
	if folder == path {
		return path
	}
	folder = follow(folder, links)
	path = filepath.Join(folder, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(folder, target)
	}
	return follow(target, links/2) // halved, since each level of the path may branch again
}

// Path is the function [Path] for a real, absolute path, and also objects to
// whatever is or is inside one of the set.
func (o *Own) Path(path string) error {
	for folded := Fold(path); folded != ""; folded = folded[:max(0, strings.LastIndexByte(folded, '/'))] {
		if o.folded[folded] {
			return ErrOwn
		}
	}
	return Path(path)
}

// Last is [Own.Path] for something in a folder that has passed it.
func (o *Own) Last(path string) error {
	folded := Fold(path)
	if o.folded[folded] {
		return ErrOwn
	}
	return last(folded)
}

// Is reports whether a file is one of the set, perhaps through a hard link or a mount.
func (o *Own) Is(stat *unix.Stat_t) bool { return o.inodes[inodeOf(stat)] }
