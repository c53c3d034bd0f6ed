package gitsweep

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A folder is held open, and no link in it is followed, since a command in
// another sandbox may be changing it.
type folder struct {
	fd      int
	path    string
	stat    unix.Stat_t // as it was found
	entries []fs.DirEntry

	unlocked bool
}

// enter calls visit with a folder, unless that has gone or is closed to this user.
// If it may unlock, it looks into one whose permissions a command has taken away.
func enter(parent int, name, path string, mayUnlock bool, visit func(*folder) error) (err error) {
	const flags, listing = unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC, 0o500
	f := &folder{path: path}
	if f.fd, err = unix.Openat(parent, name, unix.O_PATH|flags, 0); err != nil {
		return unlessOutOfReach(path, err)
	}
	defer unix.Close(f.fd)
	if err := unix.Fstat(f.fd, &f.stat); err != nil {
		return unlessOutOfReach(path, err)
	}
	defer f.lockAgain()
	if mayUnlock && f.stat.Mode&listing != listing {
		f.unlock()
	}
	fd, err := unix.Openat(f.fd, ".", flags, 0)
	if err != nil {
		return unlessOutOfReach(path, err)
	}
	file := os.NewFile(uintptr(fd), path)
	f.entries, err = file.ReadDir(-1)
	file.Close()
	return errors.Join(unlessOutOfReach(path, err), visit(f))
}

func unlessOutOfReach(path string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return &fs.PathError{Op: "reading", Path: path, Err: err}
}

func (f *folder) enter(name string, mayUnlock bool, visit func(*folder) error) error {
	return enter(f.fd, name, filepath.Join(f.path, name), mayUnlock, visit)
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (f *folder) at(name string) string { return descriptorPath(f.fd) + "/" + name }

// unlock fails for another user's folder, which no command can have locked.
func (f *folder) unlock() {
	const all = 0o700
	if f.stat.Mode&all != all && !f.unlocked {
		f.unlocked = unix.Chmod(descriptorPath(f.fd), f.stat.Mode|all) == nil
	}
}

func (f *folder) lockAgain() {
	if f.unlocked {
		_ = unix.Chmod(descriptorPath(f.fd), f.stat.Mode) // it worked a moment ago
	}
}

func (f *folder) lstat(name string) (stat unix.Stat_t, exists bool) {
	err := unix.Fstatat(f.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err == nil
}

func is(stat *unix.Stat_t, kind uint32) bool { return stat.Mode&unix.S_IFMT == kind }

// read fails for all but a small, ordinary file.
func (f *folder) read(name string) (text string, ok bool) {
	const limit = 1 << 20
	file, err := os.OpenFile(f.at(name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return string(content), err == nil && len(content) < limit
}

// spareName is one that git ignores, and that no command can have taken beforehand.
func spareName(name string) string { return name + ".off-" + rand.Text()[:8] }

func (f *folder) replace(name, text string, mode uint32) error {
	f.unlock()
	draft := f.at(spareName(name))
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(mode).Perm())
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(draft, f.at(name))
	}
	if err != nil {
		os.Remove(draft)
	}
	return err
}

// leadsTo returns the real path of the folder that a path in f names. A link in
// /proc fails with ELOOP, since it would lead git elsewhere.
func (f *folder) leadsTo(path string) (string, error) {
	var fd int
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Openat2(f.fd, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	}
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return os.Readlink(descriptorPath(fd))
}
