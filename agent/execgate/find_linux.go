package execgate

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxLinks = 40 // as in the kernel

	// unnamedDir stands for the folder of a program that is in none: it is in
	// memory, or has been deleted.
	unnamedDir = "/(unnamed)/"
)

// An inode tells one file from another.
type inode struct{ device, number uint64 }

func inodeOf(stat *unix.Stat_t) inode { return inode{stat.Dev, stat.Ino} }

func inodeAt(dir int, name string) (inode, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, unix.AT_EMPTY_PATH)
	return inodeOf(&stat), err
}

// A file is held by a descriptor that can neither read nor write.
type file struct {
	fd   int
	stat unix.Stat_t
}

func openPath(dir int, name string, flags int) (f file, err error) {
	if f.fd, err = restarting(func() (int, error) { return unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC|flags, 0) }); err != nil {
		return f, err
	}
	if err = unix.Fstat(f.fd, &f.stat); err != nil {
		f.close()
	}
	return f, err
}

func (f *file) close() { unix.Close(f.fd) }

func (f *file) is(kind uint32) bool { return f.stat.Mode&unix.S_IFMT == kind }

func (w *worker) nameOf(f *file) (string, error) { return linkAt(w.ownFiles, strconv.Itoa(f.fd)) }

// realPath is the kernel's own name for the file. The name of one that is in no
// folder is its maker's choice, and must not pass for a path.
func (w *worker) realPath(f *file) (string, error) {
	name, err := w.nameOf(f)
	if trimmed, deleted := strings.CutSuffix(name, " (deleted)"); deleted || f.stat.Nlink == 0 {
		if label, inMemory := strings.CutPrefix(trimmed, "/memfd:"); inMemory {
			return unnamedDir + "memfd:" + strings.ReplaceAll(label, "/", "_"), err
		}
		return unnamedDir + path.Base(trimmed), err
	}
	return name, err
}

// find opens what the name means to the caller. It takes one step at a time from
// the caller's own root or folder, since the kernel would follow links, and
// /proc/self, as they look from here.
func (c *caller) find(dir int, name string) (file, error) {
	start := "cwd"
	switch {
	case strings.HasPrefix(name, "/"):
		start = "root"
	case dir != unix.AT_FDCWD:
		start = "fd/" + strconv.Itoa(dir)
	}
	if start == "root" && c.root != nil {
		if f, err := c.root.direct(name, true); !errors.Is(err, errIndirect) {
			return f, err
		}
	}
	at, err := openPath(c.proc, start, 0)
	if errors.Is(err, unix.ENOENT) {
		return at, kernelError(unix.EBADF)
	}
	if err != nil {
		return at, errors.New("its folders cannot be looked into: " + err.Error())
	}
	if f, err := at.direct(name, start == "root"); !errors.Is(err, errIndirect) {
		at.close()
		return f, err
	}
	for links := 0; strings.TrimLeft(name, "/") != ""; {
		var next file
		next, name, err = c.step(&at, strings.TrimLeft(name, "/"), &links)
		at.close()
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			return next, kernelError(errno)
		}
		if at = next; err != nil {
			return at, err
		}
	}
	return at, nil
}

var errIndirect = errors.New("the name must be followed step by step")

// direct has the kernel find a name below the folder that has no link in it or, if
// the folder is the caller's root, none of those that lead out of /proc.
func (f *file) direct(name string, isRoot bool) (found file, err error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	if name = strings.TrimLeft(name, "/"); name == "" {
		return found, errIndirect
	}
	found.fd, err = unix.Openat2(f.fd, name, &how)
	if errors.Is(err, unix.ENOENT) {
		return found, kernelError(unix.ENOENT)
	}
	if isRoot && errors.Is(err, unix.ELOOP) { // only success counts, since /proc/self is missing from here
		how.Resolve = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS
		found.fd, err = unix.Openat2(f.fd, name, &how)
	}
	if err == nil && unix.Fstat(found.fd, &found.stat) == nil {
		return found, nil
	}
	if err == nil {
		found.close()
	}
	return found, errIndirect
}

// step goes from a folder to the first part of name, and returns what is left to follow.
func (c *caller) step(at *file, name string, links *int) (next file, rest string, err error) {
	part, rest, _ := strings.Cut(name, "/")
	if part == ".." {
		if root, err := inodeAt(c.proc, "root"); err != nil || root == inodeOf(&at.stat) {
			part = "."
		}
	}
	if filesystemOf(at.fd) == unix.PROC_SUPER_MAGIC && (part == "self" || part == "thread-self" || part == c.status()("NStgid")) {
		return c.ownLink(rest)
	}
	if next, err = openPath(at.fd, part, unix.O_NOFOLLOW); err != nil || !next.is(unix.S_IFLNK) {
		return next, rest, err
	}
	defer unix.Close(next.fd)
	if *links++; *links > maxLinks {
		return file{}, "", unix.ELOOP
	}
	if filesystemOf(next.fd) == unix.PROC_SUPER_MAGIC {
		return file{}, "", errors.New("it is named through another process's folder in /proc; use its own path")
	}
	target, err := linkAt(next.fd, "")
	if err != nil {
		return file{}, "", err
	}
	if strings.HasPrefix(target, "/") {
		next, err = openPath(c.proc, "root", 0)
	} else {
		next, err = openPath(at.fd, ".", 0)
	}
	return next, target + "/" + rest, err
}

// ownLink follows a link in the caller's /proc/self. Nothing else there leads to a program.
func (c *caller) ownLink(name string) (_ file, rest string, _ error) {
	link, rest, _ := strings.Cut(strings.TrimLeft(name, "/"), "/")
	switch link {
	case "exe", "cwd", "root":
	case "fd":
		var number string
		number, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/")
		if _, err := strconv.ParseUint(number, 10, 31); err != nil {
			return file{}, "", unix.ENOENT
		}
		link += "/" + number
	default:
		return file{}, "", unix.EACCES
	}
	next, err := openPath(c.proc, link, 0)
	return next, rest, err
}
