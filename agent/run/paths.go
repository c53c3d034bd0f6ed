package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// A layout gathers what the command sees of the host's files.
type layout struct {
	paths    []sandbox.Path
	writable []string // with no link in them
	named    []string // by the user, to read or write
}

func (l *layout) add(access sandbox.Access, names ...string) {
	for _, name := range names {
		l.addRule(sandbox.Path{Name: name, Access: access})
	}
}

// addRule lets a path that the user has named escape every default.
func (l *layout) addRule(path sandbox.Path) {
	if path.Access == sandbox.Hidden || path.Store != "" || !slices.Contains(l.named, path.Name) {
		l.paths = append(l.paths, path)
	}
}

func (l *layout) isWritable(path string) bool {
	return slices.ContainsFunc(l.writable, func(folder string) bool { return forbidden.Within(folder, resolved(path)) })
}

func (g *Gateway) paths(dir string, credentialFiles []string, options Options) (*layout, error) {
	l := &layout{writable: []string{dir}}
	l.add(sandbox.Writable, dir)
	for access, names := range map[sandbox.Access][]string{sandbox.Writable: options.Write, sandbox.ReadOnly: options.Read, sandbox.Hidden: options.Hide} {
		for _, name := range names {
			if !filepath.IsAbs(name) {
				name = filepath.Join(dir, name)
			}
			l.paths = append(l.paths, sandbox.Path{Name: name, Access: access})
			if access != sandbox.Hidden {
				l.named = append(l.named, filepath.Clean(name), resolved(name))
			}
			if access == sandbox.Writable {
				l.writable = append(l.writable, resolved(name))
			}
		}
	}
	l.add(sandbox.Private, "/tmp", "/var/tmp", "/run")
	l.add(sandbox.ReadOnly, g.filesDir())
	l.add(sandbox.Omitted, credentialFiles...)
	if program, err := os.Executable(); err == nil {
		l.addRule(sandbox.Path{Name: program, Access: sandbox.ReadOnly, Optional: true})
	}
	for _, name := range []string{"/run/current-system", "/run/opengl-driver"} { // NixOS's programs
		l.addRule(sandbox.Path{Name: name, Access: sandbox.ReadOnly, Optional: true})
	}
	advice := g.howToMoveOut(dir)
	for _, name := range g.ownFiles {
		access := sandbox.Hidden
		if isPublic(name) {
			access = sandbox.Frozen
		}
		l.paths = append(l.paths, sandbox.Path{Name: name, Access: access, Apart: advice})
	}
	entries, _ := os.ReadDir(dir) // the sandbox says so if it cannot be used
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if errors.Is(forbidden.Last(entry.Name()), forbidden.ErrEnv) && g.assignsOwn(readSmall(path)) {
			l.add(sandbox.Omitted, path)
		}
	}
	if err := l.addHome(g.agent, dir, options); err != nil {
		return nil, err
	}
	if err := l.addRepositories(dir); err != nil {
		return nil, fmt.Errorf("cannot guard git's settings: %w", err)
	}
	return l, nil
}

// howToMoveOut is for a gateway that has files where the command may write. Those
// beside ./wirelatch.hcl go along with it, so that its names for them still hold.
func (g *Gateway) howToMoveOut(dir string) string {
	var names []string
	for _, path := range g.ownFiles {
		if resolved(filepath.Dir(path)) == dir && exists(path) {
			names = append(names, agentenv.ShellWord(filepath.Base(path)))
		}
	}
	outside, err := config.OutsidePath()
	if err != nil || exists(outside) || !slices.Contains(names, config.DefaultName) {
		return "Keep the configuration, its state_dir and the files that it names outside the working folder and those of --write."
	}
	folder := agentenv.ShellWord(filepath.Dir(outside))
	return fmt.Sprintf("Stop the gateway, and move its files to where every command run in this folder looks first:\n  mkdir -p %s && mv -- %s %[1]s\n"+
		"Other relative paths in it, such as root = \".\", will then start there.", folder, strings.Join(names, " "))
}

// isPublic reports whether a file that the configuration names is a program or
// the system's certificates, which the command may need as well.
func isPublic(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	under := func(folders ...string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return forbidden.Within(folder, resolved(path)) })
	}
	if info.Mode()&0o111 != 0 {
		return under("/bin", "/usr/bin", "/usr/sbin", "/usr/local/bin") || strings.HasPrefix(readSmall(path), "\x7fELF")
	}
	return under("/etc/ssl/certs", "/etc/pki/ca-trust", "/usr/share/ca-certificates") && !strings.Contains(readSmall(path), "PRIVATE KEY")
}

// resolved is the path itself if it leads nowhere.
func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return filepath.Clean(path)
}

// readSmall returns the start of a file that an agent may have left, or "".
func readSmall(path string) string {
	const limit = 1 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(text)
}
