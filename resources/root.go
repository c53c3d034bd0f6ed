package resources

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	openFlags   = unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY
	folderFlags = openFlags | unix.O_RDONLY | unix.O_DIRECTORY
)

// A Root opens paths below one folder. It takes each name relative to the open
// folder before it, and follows no link, so nothing can be swapped in between
// a check and its use. Its errors are of type [*Error].
type Root struct {
	// Endpoint is the root's name, and Path where it really is.
	Endpoint, Path string

	fd  int
	own *forbidden.Own
	ask func(context.Context, Question) ([]policy.Sight, error)
}

// OpenRoot opens a folder. Links that lead to it are the operator's, and are followed.
func OpenRoot(endpoint, folder string, own *forbidden.Own) (*Root, error) {
	r := &Root{Endpoint: endpoint, own: own}
	var err error
	if r.Path, err = filepath.EvalSymlinks(folder); err == nil {
		r.fd, err = unix.Open(r.Path, folderFlags, 0)
	}
	if err != nil {
		return nil, Fail(http.StatusBadGateway, "Ask the operator to check its root.", "the root of %q cannot be opened: %v", endpoint, cause(err))
	}
	return r, nil
}

// Close releases the root. Files that it opened stay open.
func (r *Root) Close() error { return unix.Close(r.fd) }

// Check objects to a path that is not clean, or is never reachable by its name.
func (r *Root) Check(name string) error {
	if clean, err := files.Clean(name); err != nil || clean != name {
		return Fail(http.StatusBadRequest, "Name it from the endpoint's root down, without . or .. in it.", "%.300q is not a plain path", name)
	}
	return r.refuse(name, r.own.Path(path.Join(r.Path, name)))
}

// OpenFolder opens a folder.
func (r *Root) OpenFolder(name string) (*os.File, error) {
	if err := r.Check(name); err != nil {
		return nil, err
	}
	fd, err := r.descend(name, false)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path.Join(r.Path, name)), nil
}

// Open opens a regular file to be read.
func (r *Root) Open(name string) (*os.File, error) {
	folder, err := r.parent(name, false)
	if err != nil {
		return nil, err
	}
	defer unix.Close(folder)
	return r.openIn(folder, name, unix.O_RDONLY)
}

// parent opens the folder that a path is in, after making it if need be.
func (r *Root) parent(name string, create bool) (int, error) {
	if err := r.Check(name); err != nil {
		return -1, err
	}
	return r.descend(path.Dir(name), create)
}

func (r *Root) descend(name string, create bool) (int, error) {
	names := files.Names(name)
	if names == nil {
		return r.enter(r.fd, files.Top)
	}
	fd := r.fd
	for i := range names {
		reached := strings.Join(names[:i+1], "/")
		next, err := r.enter(fd, reached)
		if create && IsMissing(err) {
			if err = unix.Mkdirat(fd, names[i], 0o777); err == nil || errors.Is(err, fs.ErrExist) {
				next, err = r.enter(fd, reached)
			} else {
				err = r.failed(reached, err)
			}
		}
		if fd != r.fd {
			unix.Close(fd)
		}
		if fd = next; err != nil {
			return -1, err
		}
	}
	return fd, nil
}

// enter opens the folder whose path is name, and which is in parent.
func (r *Root) enter(parent int, name string) (int, error) {
	var stat unix.Stat_t
	fd, err := openAt(parent, path.Base(name), folderFlags, 0)
	if err != nil {
		if unix.Fstatat(parent, path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK {
			err = unix.ELOOP // which systems do not agree on
		}
		return -1, r.failed(name, err)
	}
	if err = r.failed(name, unix.Fstat(fd, &stat)); err == nil {
		err = r.vet(name, &stat)
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// openIn opens the regular file whose path is name, and which is in folder.
func (r *Root) openIn(folder int, name string, access int) (*os.File, error) {
	// Merely opening a device or a pipe can have effects, hence a look first.
	var stat unix.Stat_t
	if err := r.vetFile(name, &stat, unix.Fstatat(folder, path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW)); err != nil {
		return nil, err
	}
	fd, err := openAt(folder, path.Base(name), openFlags|access, 0)
	if err != nil {
		return nil, r.failed(name, err)
	}
	file := os.NewFile(uintptr(fd), name)
	if err = r.vetFile(name, &stat, unix.Fstat(fd, &stat)); err == nil {
		head := make([]byte, min(stat.Size, forbidden.HeadBytes))
		if _, err = file.ReadAt(head, 0); err == nil || errors.Is(err, io.EOF) {
			err = r.refuse(name, forbidden.Content(head))
		} else {
			err = r.failed(name, err)
		}
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (r *Root) vetFile(name string, stat *unix.Stat_t, err error) error {
	switch {
	case err != nil:
		return r.failed(name, err)
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return r.failed(name, unix.EISDIR)
	}
	return r.vet(name, stat)
}

// vet objects to anything but a folder or a plain file that has this name alone.
func (r *Root) vet(name string, stat *unix.Stat_t) error {
	switch kind := stat.Mode & unix.S_IFMT; {
	case r.own.Is(stat):
		return r.refuse(name, forbidden.ErrOwn)
	case kind == unix.S_IFLNK:
		return r.failed(name, unix.ELOOP)
	case kind != unix.S_IFDIR && kind != unix.S_IFREG:
		return Fail(http.StatusForbidden, "Only plain files and folders can be reached.", "%s is a device, pipe or socket", r.Show(name))
	case kind == unix.S_IFREG && stat.Nlink > 1 && !slices.ContainsFunc(files.Names(name), isPackageFolder):
		return Fail(http.StatusForbidden, "Ask its owner to put a copy in its place.", "%s is a hard link, and its other name may be a forbidden one", r.Show(name))
	}
	return nil
}

// isPackageFolder is true where package managers link files from their caches.
func isPackageFolder(name string) bool { return name == "node_modules" || name == "site-packages" }

func openAt(folder int, name string, flags int, mode uint32) (int, error) {
	for {
		if fd, err := unix.Openat(folder, name, flags, mode); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// Show writes a path as agents do.
func (r *Root) Show(name string) string { return path.Join(r.Endpoint, name) }

func (r *Root) refuse(name string, reason error) error {
	if reason == nil {
		return nil
	}
	return Fail(http.StatusForbidden, "Retrying will not help.", "%v", forbidden.Never(r.Show(name), reason))
}

// failed puts the system's error, if there is one, in words that name no path outside the root.
func (r *Root) failed(name string, err error) error {
	switch name = r.Show(name); {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOENT):
		return Fail(http.StatusNotFound, "List its folder to see what is there.", "%s does not exist", name)
	case errors.Is(err, unix.EEXIST):
		return Fail(http.StatusConflict, "Choose another name, or replace it.", "%s already exists", name)
	case errors.Is(err, unix.ELOOP):
		return Fail(http.StatusForbidden, "Name the file that it leads to.", "%s is a symbolic link, and links are never followed", name)
	case errors.Is(err, unix.EISDIR):
		return Fail(http.StatusBadRequest, "List it, or name a file in it.", "%s is a folder", name)
	case errors.Is(err, unix.ENOTDIR):
		return Fail(http.StatusBadRequest, "Read it as a file.", "%s is not a folder", name)
	case errors.Is(err, fs.ErrPermission):
		return Fail(http.StatusForbidden, "Ask its owner to change its permissions.", "the permissions of %s do not let the backend do that", name)
	}
	return Fail(http.StatusBadGateway, "Tell the operator, and retry later.", "%s: %v", name, cause(err))
}

func cause(err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		return onPath.Err
	}
	return err
}

// IsMissing reports whether a [Root] found nothing at a path.
func IsMissing(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == http.StatusNotFound
}
