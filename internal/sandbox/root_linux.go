package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A root is the command's file system, which is built anew and not carved out of
// the host's. A read-only folder with something to leave out is rebuilt entry by
// entry, so that this stays out even if it is made or replaced later. A writable
// folder must be the host's own, so there things are covered: see cover_linux.go.
type root struct {
	scratch int // a folder out of reach, for the files that cover others
	covers  int
	events  int // inotify
	guarded map[event]guard
	leases  []lease
}

// maxRebuilt bounds the entries of a rebuilt folder, since each is a mount.
const maxRebuilt = 2000

// buildRoot replaces this process's root.
func buildRoot(paths []Path) (*root, error) {
	tree, err := newTree(paths)
	if err != nil {
		return nil, err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("detaching from the host's mounts: %w", err)
	}
	r := &root{guarded: map[event]guard{}}
	if r.events, err = unix.InotifyInit1(unix.IN_CLOEXEC); err != nil {
		return nil, fmt.Errorf("%w; raise the sysctl fs.inotify.max_user_instances", err)
	}
	// A mount on / changes no lookup until pivot_root, so the host's paths still work.
	return r, place{unix.AT_FDCWD, "/"}.mount(newMount("tmpfs", writable, "mode=0755"))(func(top int) error {
		if err := errors.Join(r.makeProc(place{top, "proc"}), makeDev(place{top, "dev"})); err != nil {
			return err
		}
		for _, name := range []string{"proc", "dev"} {
			tree.child(name).rule, tree.child(name).shows = Path{Access: Omitted}, false
		}
		if err := r.showFolder(top, tree); err != nil {
			return err
		}
		if err := r.showInDev(top, tree.child("dev")); err != nil {
			return err
		}
		if err := errors.Join(seal(top), unix.Fchdir(top)); err != nil {
			return err
		}
		if err := unix.PivotRoot(".", "."); err != nil {
			return fmt.Errorf("changing the root: %w", err)
		}
		return unix.Unmount(".", unix.MNT_DETACH)
	})
}

func (r *root) makeProc(at place) (err error) {
	if r.scratch, err = newMount("tmpfs", writable); err != nil {
		return err
	}
	if err := errors.Join(at.make(fs.ModeDir), at.attach(r.scratch)); err != nil {
		return err
	}
	return at.mount(newMount("proc", writable|unix.MOUNT_ATTR_NOEXEC))(func(proc int) error {
		// Root needs no capability to write to these.
		for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"} {
			if err := (place{proc, name}).mount(cloneMount(proc, name, readOnly))(nil); err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
		return nil
	})
}

func makeDev(at place) error {
	if err := at.make(fs.ModeDir); err != nil {
		return err
	}
	return at.enter(func(dev int) (err error) {
		for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
			device := place{dev, name}
			err = errors.Join(err, device.make(0), device.mount(cloneMount(unix.AT_FDCWD, "/dev/"+name, unix.MOUNT_ATTR_RDONLY))(nil))
		}
		for name, target := range map[string]string{"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
			err = errors.Join(err, place{dev, name}.link(target))
		}
		pts, shm := place{dev, "pts"}, place{dev, "shm"}
		return errors.Join(err,
			pts.make(fs.ModeDir), pts.mount(newMount("devpts", unix.MOUNT_ATTR_NOSUID, "mode=0600", "ptmxmode=0666"))(nil),
			shm.make(fs.ModeDir), shm.mount(newMount("tmpfs", writable))(nil))
	})
}

// showInDev serves a working folder in /dev/shm.
func (r *root) showInDev(top int, dev *node) error {
	return place{top, "dev/shm"}.enter(func(dir int) error { return r.showNamed(dir, dev.child("shm"), false) })
}

// showFolder rebuilds a read-only folder of the host's in dir.
func (r *root) showFolder(dir int, n *node) error {
	entries, err := os.ReadDir(n.path)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for _, entry := range slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return n.children[entry.Name()] != nil }) {
		path := filepath.Join(n.path, entry.Name())
		if err := showEntry(place{dir, entry.Name()}, path, entry.Type()); err != nil {
			return fmt.Errorf("showing %s: %w", path, err)
		}
	}
	return r.showNamed(dir, n, true)
}

// showEntry leaves out sockets, pipes, devices and what the user cannot reach.
func showEntry(at place, path string, mode fs.FileMode) error {
	if target, err := os.Readlink(path); err == nil {
		return at.link(target)
	}
	if !mode.IsDir() && !mode.IsRegular() {
		return nil
	}
	mount, err := cloneMount(unix.AT_FDCWD, path, readOnly)
	if err != nil {
		return nil
	}
	defer unix.Close(mount)
	if err := errors.Join(at.make(mode), at.attach(mount)); !errors.Is(err, unix.ENOENT) { // unless it has just gone
		return err
	}
	return nil
}

// showNamed makes n's children in dir. Visible says whether one without a rule is.
func (r *root) showNamed(dir int, n *node, visible bool) error {
	for _, child := range n.sorted() {
		if err := r.show(place{dir, child.name}, child, visible); err != nil {
			return located(child, err)
		}
	}
	return nil
}

func (r *root) show(at place, n *node, visible bool) error {
	access := n.rule.Access
	visible = access == ReadOnly || visible && access == passing
	switch {
	case access == Hidden, !visible && !n.shows, n.info == nil && !n.shows:
		return nil
	case access == Replaced:
		return errors.Join(at.make(0), r.coverWithText(at, n.rule.Text))
	case n.link != "" && access == owned:
		return nil
	case n.link != "":
		return at.link(n.link)
	}
	mode := fs.ModeDir
	if n.info != nil {
		mode = n.info.Mode()
	}
	if err := at.make(mode); err != nil {
		return err
	}
	switch {
	case access == Private:
		return r.showPrivate(at, n)
	case access == Writable:
		return r.showWhole(at, n, writable)
	case !visible || n.info == nil:
		return at.enter(func(dir int) error { return r.showNamed(dir, n, false) })
	case n.rule.Store != "":
		return at.mount(cloneMount(unix.AT_FDCWD, n.rule.Store, writable))(func(dir int) error { return r.showFolder(dir, n) })
	case !n.removes || !mode.IsDir() || crowded(n.path):
		return r.showWhole(at, n, readOnly)
	case n.parent.owns && !n.owns: // or writes to it would seem to work, and go to the store
		return at.mount(newMount("tmpfs", writable, "mode=0755"))(func(dir int) error { return errors.Join(r.showFolder(dir, n), seal(dir)) })
	}
	return at.enter(func(dir int) error { return r.showFolder(dir, n) })
}

func (r *root) showPrivate(at place, n *node) error {
	return at.mount(newMount("tmpfs", writable))(func(dir int) error { return r.showNamed(dir, n, false) })
}

func (r *root) showWhole(at place, n *node, attributes uint64) error {
	return at.mount(cloneMount(unix.AT_FDCWD, n.path, attributes))(func(dir int) error { return r.guardNamed(dir, n, attributes) })
}

func crowded(path string) bool {
	folder, err := os.Open(path)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(maxRebuilt)
	return len(names) == maxRebuilt
}

// located names the innermost path that an error is about.
func located(n *node, err error) error {
	if errors.As(err, new(*fs.PathError)) {
		return err
	}
	return &fs.PathError{Op: "at", Path: n.path, Err: err}
}
