package tool

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/resources/process"
)

const (
	firstExtraFD = 3

	filesFolder = "/files"
	bundleFile  = "/run/wirelatch/ca.pem"

	// systemFiles are what programs need to start, and hold no secret.
	systemFiles = "/usr /bin /sbin /lib /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/localtime /etc/passwd /etc/group"
)

// bubblewrap gathers the arguments that make a sandbox.
type bubblewrap struct {
	args   []string
	frozen []string // made read-only once all that is in them is mounted
	shared []string // real paths that are seen whole

	empty func() string // a file, to stand for each that is hidden
}

func (b *bubblewrap) add(args ...string) { b.args = append(b.args, args...) }

// confine runs the tool in namespaces of its own, with no network and no privilege.
func (l *launch) confine(ctx context.Context) (process.Result, error) {
	program, err := process.Find("bwrap", process.SearchPath(l.allRoots()...))
	if err != nil {
		return process.Result{}, errNoSandbox("bubblewrap is not installed")
	}
	info, infoWriter, err := os.Pipe()
	if err != nil {
		return process.Result{}, err
	}
	defer info.Close()
	defer infoWriter.Close()
	l.spec.Files = []*os.File{infoWriter, nil} // the second is the bridge's
	b := &bubblewrap{frozen: []string{"/"}}
	b.empty = sync.OnceValue(l.emptyFile)
	b.add(program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--info-fd", "3")
	b.add("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", filesFolder, "--chdir", l.startFolder(filesFolder))
	l.mountSystem(b)
	for _, v := range l.views {
		for _, m := range v.mounts {
			b.mount(filepath.Join(v.root.Path, m.path), filepath.Join(filesFolder, v.root.Endpoint, m.path), m)
		}
	}
	l.spec.Dir, l.spec.Env = "/", append(l.spec.Env, "HOME=/tmp")
	if err := l.bridge(ctx, b); err != nil {
		return process.Result{}, err
	}
	for _, folder := range b.frozen {
		b.add("--remount-ro", folder)
	}
	l.spec.Argv = slices.Concat(b.args, []string{"--"}, l.spec.Argv)
	result, err := l.start(ctx)
	if infoWriter.Close(); l.canWrite() {
		awaitEnd(info)
	}
	if why, failed := bytes.CutPrefix(result.Stderr, []byte("bwrap: ")); failed && result.ExitCode == 1 {
		return process.Result{}, errNoSandbox(fmt.Sprintf("%.300s", bytes.TrimSpace(why)))
	}
	return result, err
}

// emptyFile lasts as long as the run. If it cannot be made, bubblewrap fails for want of it.
func (l *launch) emptyFile() string {
	path := filepath.Join(os.TempDir(), "wirelatch-tool-"+rand.Text())
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
		l.afterwards(func() { os.Remove(path) })
	}
	return path
}

func (b *bubblewrap) mount(source, target string, m mount) {
	switch {
	case m.access == writable:
		b.add("--bind", source, target)
	case m.access == readOnly:
		b.add("--ro-bind", source, target)
	case m.dir:
		b.add("--tmpfs", target)
		b.frozen = append(b.frozen, target)
	default:
		b.add("--ro-bind", b.empty(), target) // rather than an error, which would fail a whole search
	}
}

// mountSystem shows the system's programs and the tool's own files, but no root
// and none of Wirelatch's files that lie among them.
func (l *launch) mountSystem(b *bubblewrap) {
	for path := range strings.FieldsSeq(systemFiles) {
		if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
			b.add("--symlink", target, path)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			b.share(path)
		} else if file, err := os.Open(path); err == nil {
			l.copyIn(b, file, path)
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

// copyIn takes over a file. A copy costs less than a mount.
func (l *launch) copyIn(b *bubblewrap, file *os.File, path string) {
	l.afterwards(func() { file.Close() })
	b.add("--file", strconv.Itoa(firstExtraFD+len(l.spec.Files)), path)
	l.spec.Files = append(l.spec.Files, file)
}

func (b *bubblewrap) share(path string) {
	b.add("--ro-bind", path, path)
	b.shared = append(b.shared, path)
}

func (b *bubblewrap) shows(path string) bool { return within(b.shared, path) }

// awaitEnd waits until the sandbox's first process has ended, which it does only
// after all the others. Until then, one of them could still write.
func awaitEnd(info *os.File) {
	var sandbox struct {
		PID int `json:"child-pid"`
	}
	const patience = 10 * time.Second
	deadline := time.Now().Add(patience)
	if info.SetReadDeadline(deadline) != nil || json.NewDecoder(info).Decode(&sandbox) != nil {
		return // it never started
	}
	first, err := unix.PidfdOpen(sandbox.PID, 0)
	if err == nil {
		defer unix.Close(first)
	}
	for ; time.Now().Before(deadline); pause(first) {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", sandbox.PID)); err != nil || bytes.Contains(status, []byte(") Z ")) {
			return
		}
	}
}

// pause lasts a millisecond, or until the process ends. With no descriptor for it, it is only a sleep.
func pause(pidfd int) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 1) //nolint:gosec // descriptors are small
}
