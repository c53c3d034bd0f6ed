package sandbox

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/seccomp"
)

// A guardedName is in an open folder of the sandbox, whose mounts therefore apply.
type guardedName struct {
	folder int
	name   string // with any slashes at its end
	path   string // from the guarded folder down

	exists, isFolder bool

	// mounted must be checked, since the kernel protects a mount point only from its own namespace.
	mounted bool
}

// modern gives a call in the form that takes folders.
func modern(c *seccomp.Call) (number uint32, args [6]uint64) {
	const here = unix.AT_FDCWD & (1<<32 - 1)
	a := c.Args
	if runtime.GOARCH != "amd64" {
		if c.Number == renameatOnARM64 {
			return unix.SYS_RENAMEAT2, [6]uint64{a[0], a[1], a[2], a[3]}
		}
		return c.Number, a
	}
	switch c.Number {
	case oldOpen:
		return unix.SYS_OPENAT, [6]uint64{here, a[0], a[1], a[2]}
	case oldCreat:
		return unix.SYS_OPENAT, [6]uint64{here, a[0], unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, a[1]}
	case oldMkdir:
		return unix.SYS_MKDIRAT, [6]uint64{here, a[0], a[1]}
	case oldMknod:
		return unix.SYS_MKNODAT, [6]uint64{here, a[0], a[1]}
	case oldSymlink:
		return unix.SYS_SYMLINKAT, [6]uint64{a[0], here, a[1]}
	case oldUnlink:
		return unix.SYS_UNLINKAT, [6]uint64{here, a[0]}
	case oldLink:
		return unix.SYS_LINKAT, [6]uint64{here, a[0], here, a[1]}
	case oldRename:
		return unix.SYS_RENAMEAT2, [6]uint64{here, a[0], here, a[1]}
	case renameatOnAMD64:
		return unix.SYS_RENAMEAT2, [6]uint64{a[0], a[1], a[2], a[3]}
	}
	return c.Number, a
}

//nolint:gosec // the arguments are ints to the kernel
func (g *NameGuard) carryOut(call *seccomp.Call) error {
	number, args := modern(call)
	at := args[:]
	if number == unix.SYS_SYMLINKAT {
		at = args[1:]
	}
	p, ok := g.locate(call, at[0], at[1])
	if !ok {
		return errLeftToKernel
	}
	defer unix.Close(p.folder)
	switch number {
	case unix.SYS_UNLINKAT:
		if !p.exists || p.isFolder || p.mounted || int32(args[2]) != 0 {
			return errLeftToKernel
		}
		return g.ifPermitted(func() error { return unix.Unlinkat(p.folder, p.name, 0) }, p.path)
	case unix.SYS_LINKAT, unix.SYS_RENAMEAT2:
		to, ok := g.locate(call, args[2], args[3])
		if !ok {
			return errLeftToKernel
		}
		defer unix.Close(to.folder)
		return g.move(p, to, number == unix.SYS_LINKAT, uint(uint32(args[4])))
	}
	if p.exists {
		return errLeftToKernel
	}
	switch number {
	case unix.SYS_OPENAT:
		return g.ifPermitted(func() error {
			flags := int(int32(args[2]))
			fd, err := unix.Openat(p.folder, p.name, flags|unix.O_EXCL|unix.O_CLOEXEC, permissions(call, args[3]))
			if err != nil {
				return err
			}
			defer unix.Close(fd)
			return g.handOver(call, fd, flags)
		}, p.path)
	case unix.SYS_MKDIRAT:
		return g.ifPermitted(func() error { return unix.Mkdirat(p.folder, p.name, permissions(call, args[2])) }, p.path+"/")
	case unix.SYS_MKNODAT:
		if args[2]&unix.S_IFMT == unix.S_IFIFO {
			return g.ifPermitted(func() error { return unix.Mkfifoat(p.folder, p.name, permissions(call, args[2])) }, p.path)
		}
	case unix.SYS_SYMLINKAT:
		if target, ok := g.text(call, args[0]); ok {
			return g.ifPermitted(func() error { return unix.Symlinkat(target, p.folder, p.name) }, p.path)
		}
	}
	return errLeftToKernel
}

func (g *NameGuard) ifPermitted(change func() error, paths ...string) error {
	if !g.Permits(paths) {
		return unix.EACCES
	}
	return change()
}

// move judges each name that a folder would take with it, where it is and where it would be.
func (g *NameGuard) move(from, to guardedName, link bool, flags uint) error {
	switch {
	case !from.exists:
		return unix.ENOENT
	case from.mounted || to.mounted:
		return unix.EBUSY
	case link:
		return g.ifPermitted(func() error { return unix.Linkat(from.folder, from.name, to.folder, to.name, 0) }, from.path, to.path)
	case flags&^unix.RENAME_NOREPLACE != 0:
		return unix.EINVAL // as on a file system without them
	}
	var paths []string
	top := filepath.Join(descriptorPath(from.folder), from.name)
	err := filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if name = name[len(top):]; err == nil && entry.IsDir() {
			name += "/"
		}
		paths = append(paths, from.path+name, to.path+name)
		return err
	})
	if err != nil {
		return unix.EACCES
	}
	return g.ifPermitted(func() error { return unix.Renameat2(from.folder, from.name, to.folder, to.name, flags) }, paths...)
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// locate opens the folder that a call's path is in, if that is guarded. It starts from the
// sandbox's own top, so where the caller thinks it is can mislead only the caller.
func (g *NameGuard) locate(call *seccomp.Call, folder, address uint64) (p guardedName, ok bool) {
	text, ok := g.text(call, address)
	last := path.Base(text)
	if !ok || last == "." || last == ".." || last == "/" {
		return p, false
	}
	if text[0] != '/' {
		start := "cwd"
		if fd := int32(folder); fd != unix.AT_FDCWD { //nolint:gosec // an int to the kernel
			start = fmt.Sprint("fd/", fd)
		}
		base, err := os.Readlink(fmt.Sprintf("/proc/%d/%s", call.Thread, start))
		if err != nil {
			return p, false
		}
		text = base + "/" + text
	}
	cut := len(strings.TrimRight(text, "/")) - len(last)
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	var err error = unix.EAGAIN
	for tries := 0; err == unix.EAGAIN && tries < 100; tries++ { // any rename on the machine can disturb a path with .. in it
		p.folder, err = unix.Openat2(g.Root, text[:cut], how)
	}
	if err != nil {
		return p, false
	}
	actual, _ := os.Readlink(descriptorPath(p.folder)) // without it, the folder counts as unguarded
	if p.path, ok = strings.CutPrefix(actual+"/"+last, g.Below+"/"); !ok {
		unix.Close(p.folder)
		return p, false
	}
	var stat unix.Statx_t
	p.name, p.exists = text[cut:], unix.Statx(p.folder, last, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &stat) != unix.ENOENT
	p.isFolder, p.mounted = stat.Mode&unix.S_IFMT == unix.S_IFDIR, stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	return p, true
}

// text reads a path from the caller's memory.
func (g *NameGuard) text(call *seccomp.Call, address uint64) (string, bool) {
	buffer := make([]byte, unix.PathMax)
	local := unix.Iovec{Base: &buffer[0]}
	local.SetLen(len(buffer))
	size, err := unix.ProcessVMReadv(int(call.Thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buffer)}}, 0)
	text, _, whole := bytes.Cut(buffer[:max(0, size)], []byte{0})
	// While the call still waits, the thread's number has not passed to another.
	return string(text), err == nil && whole && g.Listener.Waiting(call)
}

// permissions applies the caller's umask to a mode.
func permissions(c *seccomp.Call, mode uint64) uint32 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Thread)) // if it has died, the strictest will do
	_, rest, _ := strings.Cut(string(status), "\nUmask:\t")
	mask, err := strconv.ParseUint(rest[:min(len(rest), 4)], 8, 32)
	if err != nil {
		mask = 0o077
	}
	return uint32(mode & 0o777 &^ mask) //nolint:gosec // nine bits
}
