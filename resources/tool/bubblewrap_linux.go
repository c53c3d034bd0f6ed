package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/resources/process"
)

const (
	filesFolder = "/files"
	bundleFile  = "/run/wirelatch/ca.pem"
	bridgeFile  = "/run/wirelatch/bridge"

	// systemFiles are what programs need to start, and hold no secret.
	systemFiles = "/usr /bin /sbin /lib /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/localtime /etc/passwd /etc/group"
)

// bubblewrap gathers the arguments that make a sandbox.
type bubblewrap struct {
	args   []string
	frozen []string // made read-only once all that is in them is mounted
	shared []string // real paths that are seen whole
	empty  string   // a file, to stand for each that is hidden
}

func (b *bubblewrap) add(args ...string) { b.args = append(b.args, args...) }

// confine runs the tool in namespaces of its own, with no network and no privilege.
func (l *launch) confine(ctx context.Context) (process.Result, error) {
	program, err := process.Find("bwrap", process.SearchPath(l.allRoots()...))
	if err != nil {
		return process.Result{}, errNoSandbox("bubblewrap is not installed")
	}
	empty, err := os.CreateTemp("", "wirelatch-tool-")
	if err != nil {
		return process.Result{}, err
	}
	defer os.Remove(empty.Name())
	defer empty.Close()
	b := &bubblewrap{frozen: []string{"/"}, empty: empty.Name()}
	b.add(program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--info-fd", "3")
	b.add("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", filesFolder, "--chdir", l.startFolder(filesFolder))
	l.mountSystem(b)
	for _, v := range l.views {
		for _, m := range v.mounts {
			b.mount(filepath.Join(v.root.Path, m.path), filepath.Join(filesFolder, v.root.Endpoint, m.path), m)
		}
	}
	info, infoWriter, err := os.Pipe()
	if err != nil {
		return process.Result{}, err
	}
	defer info.Close()
	defer infoWriter.Close()
	l.spec.Files, l.spec.Dir, l.spec.Env = []*os.File{infoWriter}, "/", append(l.spec.Env, "HOME=/tmp")
	if l.way != nil {
		if err := l.bridge(ctx, b); err != nil {
			return process.Result{}, err
		}
	}
	for _, folder := range b.frozen {
		b.add("--remount-ro", folder)
	}
	l.spec.Argv = slices.Concat(b.args, []string{"--"}, l.spec.Argv)
	result, err := l.start(ctx)
	if infoWriter.Close(); slices.ContainsFunc(l.views, func(v *view) bool { return v.writes }) {
		awaitEnd(info)
	}
	if why, failed := bytes.CutPrefix(result.Stderr, []byte("bwrap: ")); failed && result.ExitCode == 1 {
		return process.Result{}, errNoSandbox(fmt.Sprintf("%.300s", bytes.TrimSpace(why)))
	}
	return result, err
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
		b.add("--ro-bind", b.empty, target) // rather than an error, which would fail a whole search
	}
}

// mountSystem shows the system's programs and the tool's own files, but no root
// and none of Wirelatch's files that lie among them.
func (l *launch) mountSystem(b *bubblewrap) {
	for path := range strings.FieldsSeq(systemFiles) {
		if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
			b.add("--symlink", target, path)
		} else if _, err := os.Stat(path); err == nil {
			b.share(path)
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
	for ; time.Now().Before(deadline); time.Sleep(200 * time.Microsecond) {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", sandbox.PID)); err != nil || bytes.Contains(status, []byte(") Z ")) {
			return
		}
	}
}
