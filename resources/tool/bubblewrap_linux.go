package tool

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/resources/process"
)

const (
	// The descriptors that bubblewrap gets. Those between are the bridge's.
	infoFD, mountedFD, firstCopyFD = 3, 6, 7

	// Among the arguments, emptyFile stands for the file that each hidden one is covered by.
	emptyFile = "\x00"

	filesFolder = "/files"
	bundleFile  = "/run/wirelatch/ca.pem"

	// systemFiles are what programs need to start, and hold no secret.
	systemFiles = "/usr /bin /sbin /lib /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/localtime /etc/passwd /etc/group"
)

// bubblewrap describes a sandbox, of which any number can be made.
type bubblewrap struct {
	args   []string
	frozen []string // made read-only once all that is in them is mounted
	shared []string // real paths that are seen whole
	mounts []mounting
	copies []copied

	// wanted is what the bridge hands out, if there is one.
	wanted string
}

// A mounting shows source at target, or covers target if there is no source.
type mounting struct {
	source, target string
	writable       bool
}

// A copied file costs less than a mount.
type copied struct {
	open    func() (*os.File, error)
	version string
}

func (b *bubblewrap) add(args ...string) { b.args = append(b.args, args...) }

// confine runs the tool in namespaces of its own, with no network and no privilege.
func (l *launch) confine(ctx context.Context) (result process.Result, err error) {
	b, err := l.describe()
	if err != nil {
		return result, err
	}
	if b.wanted != "" {
		result, err = l.runBridged(ctx, b)
	} else {
		l.spec.Argv, l.spec.Env = slices.Concat([]string{"--"}, l.spec.Argv), append(l.spec.Env, l.Env...)
		var s *box
		if s, err = b.start(l.spec); err == nil {
			result, err = s.wait(ctx, l.Timeout, l.canWrite())
		}
	}
	if why, failed := bytes.CutPrefix(result.Stderr, []byte("bwrap: ")); failed && result.ExitCode == 1 {
		return process.Result{}, errNoSandbox(fmt.Sprintf("%.300s", bytes.TrimSpace(why)))
	}
	return result, err
}

func (l *launch) describe() (*bubblewrap, error) {
	program, err := process.Find("bwrap", l.searchPath)
	if err != nil {
		return nil, errNoSandbox("bubblewrap is not installed")
	}
	b := &bubblewrap{frozen: []string{"/"}}
	b.add(program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--info-fd", strconv.Itoa(infoFD))
	b.add("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", filesFolder, "--chdir", l.startFolder(filesFolder))
	l.mountSystem(b)
	for _, v := range l.views {
		for _, m := range v.mounts {
			b.mount(filepath.Join(v.root.Path, m.path), filepath.Join(filesFolder, v.root.Endpoint, m.path), m)
		}
	}
	l.spec.Env = append(l.spec.Env, "HOME=/tmp")
	if err := l.bridge(b); err != nil {
		return nil, err
	}
	for _, folder := range b.frozen {
		b.add("--remount-ro", folder)
	}
	return b, nil
}

func (b *bubblewrap) mount(source, target string, m mount) {
	switch {
	case m.access == writable:
		b.add("--bind", source, target)
	case m.access == readOnly:
		b.add("--ro-bind", source, target)
	case m.dir:
		b.add("--tmpfs", target)
		b.frozen, source = append(b.frozen, target), ""
	default:
		b.add("--ro-bind", emptyFile, target) // rather than an error, which would fail a whole search
		source = ""
	}
	b.mounts = append(b.mounts, mounting{source, target, m.access == writable})
}

// mountSystem shows the system's programs and the tool's own files, but no root
// and none of Wirelatch's files that lie among them.
func (l *launch) mountSystem(b *bubblewrap) {
	for path := range strings.FieldsSeq(systemFiles) {
		if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
			b.add("--symlink", target, path)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			b.share(path)
		} else if err == nil && unix.Access(path, unix.R_OK) == nil {
			b.copyIn(path, fmt.Sprint(info.Size(), info.ModTime().UnixNano()), func() (*os.File, error) { return os.Open(path) })
		}
	}
	for _, path := range l.Mounts {
		b.share(forbidden.Real(path))
		if !b.shows(path) {
			b.add("--symlink", forbidden.Real(path), path)
		}
	}
	var covered []string
	for _, path := range l.private() {
		info, err := os.Stat(path)
		if err == nil && b.shows(path) && !within(covered, path) {
			b.mount("", path, mount{access: hidden, dir: info.IsDir()})
			covered = append(covered, path)
		}
	}
	for _, path := range append(l.Files(), l.spec.Argv[0]) {
		real := forbidden.Real(path)
		if !b.shows(real) || within(covered, real) {
			b.share(real)
		}
		if folder := forbidden.Real(filepath.Dir(path)); !b.shows(path) && !b.shows(folder) {
			b.share(path)
		}
	}
}

func (b *bubblewrap) copyIn(path, version string, open func() (*os.File, error)) {
	b.add("--file", strconv.Itoa(firstCopyFD+len(b.copies)), path)
	b.copies = append(b.copies, copied{open, version})
}

func (b *bubblewrap) share(path string) {
	b.mount(path, path, mount{access: readOnly})
	b.shared = append(b.shared, path)
}

func (b *bubblewrap) shows(path string) bool { return within(b.shared, path) }
