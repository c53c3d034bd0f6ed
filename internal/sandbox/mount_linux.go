package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// Every step here goes by descriptor and follows no link, because a command in
// another sandbox may be changing the same folders meanwhile.

const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
)

func openExact(dir int, path string, flags uint64) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: flags | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// cloneMount copies the mounts at a path, not yet attached anywhere.
func cloneMount(dir int, path string, attributes uint64) (int, error) {
	source, err := openExact(dir, path, unix.O_PATH)
	if err != nil {
		return 0, err
	}
	defer unix.Close(source)
	mount, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return 0, err
	}
	if err := unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}); err != nil {
		return 0, errors.Join(err, unix.Close(mount))
	}
	return mount, nil
}

// newMount makes a file system, with options such as "mode=0755".
func newMount(kind string, attributes int, options ...string) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, fmt.Errorf("mounting %s: %w", kind, err)
	}
	defer unix.Close(config)
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		err = errors.Join(err, unix.FsconfigSetString(config, key, value))
	}
	var mount int
	if err = errors.Join(err, unix.FsconfigCreate(config)); err == nil {
		mount, err = unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attributes)
	}
	if err != nil {
		return 0, fmt.Errorf("mounting %s: %w", kind, err)
	}
	return mount, nil
}

// A place is a name in a folder of the new root.
type place struct {
	dir  int
	name string
}

// mount attaches what cloneMount or newMount returned, and closes it after
// calling fill, if that is not nil.
func (p place) mount(mount int, err error) func(fill func(dir int) error) error {
	return func(fill func(int) error) error {
		if err != nil {
			return err
		}
		defer unix.Close(mount)
		if err := p.attach(mount); err != nil || fill == nil {
			return err
		}
		return fill(mount)
	}
}

func (p place) attach(mount int) error {
	return unix.MoveMount(mount, "", p.dir, p.name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func seal(mount int) error {
	return unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly})
}

// make sees to it that there is a folder or else a file, to mount on.
func (p place) make(mode fs.FileMode) error {
	create, want := func() error { return unix.Mknodat(p.dir, p.name, unix.S_IFREG|0o644, 0) }, uint32(unix.S_IFREG)
	if mode.IsDir() {
		create, want = func() error { return unix.Mkdirat(p.dir, p.name, 0o755) }, unix.S_IFDIR
	}
	return p.replace(create, func() bool {
		var stat unix.Stat_t
		return unix.Fstatat(p.dir, p.name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == want
	})
}

func (p place) link(target string) error {
	return p.replace(func() error { return unix.Symlinkat(target, p.dir, p.name) }, func() bool {
		buffer := make([]byte, len(target)+1)
		n, err := unix.Readlinkat(p.dir, p.name, buffer)
		return err == nil && string(buffer[:n]) == target
	})
}

// replace moves aside whatever else an earlier command left in a store.
func (p place) replace(create func() error, fits func() bool) error {
	err := create()
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	if fits() {
		return nil
	}
	for i := 1; errors.Is(err, unix.EEXIST); i++ {
		err = unix.Renameat2(p.dir, p.name, p.dir, fmt.Sprintf("%s.~%d~", p.name, i), unix.RENAME_NOREPLACE)
	}
	if err != nil {
		return err
	}
	return create()
}

// enter calls fill with the folder that is there.
func (p place) enter(fill func(dir int) error) error {
	dir, err := openExact(p.dir, p.name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return fill(dir)
}
