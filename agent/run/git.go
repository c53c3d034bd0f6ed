package run

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

const (
	// gitLogins are the passwords in remotes' URLs, and the headers that CI adds.
	gitLogins = `(?P<keep>https?://)[^/@\s]+@|(?im:^\s*extraheader\s*=.*$)`

	// A hidden file keeps its size and time, but not the rest of what git compares.
	gitSettings = "\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"

	// Git saves its settings by way of config.lock, which the command could write to
	// meanwhile. Holding that lock has the user's git refuse instead.
	gitLock = "# `wirelatch run` holds this lock while an agent works here. Remove it only if none does.\n"
)

// addRepositories lets the command commit, and not change what the user's own
// git would run: hooks, and settings such as core.fsmonitor.
func (l *layout) addRepositories(dir string) error {
	top := repositoryOf(dir)
	for _, folder := range l.writable {
		children, _ := subfolders(folder) // it may be a file
		children = slices.DeleteFunc(children, func(child string) bool { return !isOwnRepository(child) })
		for _, repository := range append(children, folder) {
			if repository != top {
				if err := l.guardRepository(repository); err != nil {
					return err
				}
			}
		}
	}
	if top == "" {
		return nil
	}
	dotGit := filepath.Join(top, ".git")
	if top != dir {
		l.add(sandbox.ReadOnly, top)
		if isFolder(dotGit) {
			l.add(sandbox.Writable, dotGit)
		}
	}
	if common := mainRepository(top); common != "" {
		l.add(sandbox.Writable, common)
		if err := l.guardGitDir(common, ""); err != nil {
			return err
		}
	}
	return l.guardRepository(top)
}

// repositoryOf leaves out another user's, and one that holds the home folder.
func repositoryOf(dir string) string {
	for home := resolved(os.Getenv("HOME")); !forbidden.Within(dir, home); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			return dir
		}
	}
	return ""
}

// isOwnRepository is for a folder that an earlier command may have made.
func isOwnRepository(top string) bool {
	info, err := os.Lstat(filepath.Join(top, ".git", "config"))
	return err == nil && info.Mode().IsRegular() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && isFolder(filepath.Join(top, ".git"))
}

// mainRepository returns the git folder that a linked worktree belongs to. An agent
// may have written the .git file, so the other side must name this one too.
func mainRepository(top string) string {
	pointer := filepath.Join(top, ".git")
	own := pathIn(pointer, "gitdir: ", top)
	if own == "" || forbidden.Within(top, own) || filepath.Base(filepath.Dir(own)) != "worktrees" || pathIn(filepath.Join(own, "gitdir"), "", own) != pointer {
		return ""
	}
	if common := filepath.Dir(filepath.Dir(own)); isFolder(filepath.Join(common, "objects")) {
		return common
	}
	return ""
}

// pathIn reads a file of git's that holds one path.
func pathIn(file, prefix, base string) string {
	path, ok := strings.CutPrefix(strings.TrimSpace(readSmall(file)), prefix)
	if !ok || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return resolved(path)
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func (l *layout) guardRepository(top string) error {
	dotGit := filepath.Join(top, ".git")
	if !isFolder(dotGit) {
		l.add(sandbox.Frozen, dotGit)
		return nil
	}
	// `git add -A` fails on a file that it cannot read.
	excluded := "\n"
	for _, path := range l.paths {
		if name, inside := strings.CutPrefix(path.Name, top+"/"); inside && (path.Access == sandbox.Hidden || path.Access == sandbox.Omitted) {
			excluded += "/" + regexp.MustCompile(`[][*?\\ ]`).ReplaceAllString(name, `\$0`) + "\n"
		}
	}
	if excluded != "\n" {
		l.addRule(sandbox.Path{Name: filepath.Join(dotGit, "info", "exclude"), Access: sandbox.Frozen, Text: excluded})
	}
	return l.guardGitDir(dotGit, top)
}

// guardGitDir also guards the repository's worktrees and submodules.
func (l *layout) guardGitDir(gitDir, top string) error {
	settings, hooks := filepath.Join(gitDir, "config"), filepath.Join(gitDir, "hooks")
	if err := os.Mkdir(hooks, 0o755); err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission) { //nolint:gosec // as git makes it
		return err
	}
	l.addRule(sandbox.Path{Name: settings, Access: sandbox.Frozen, Text: gitSettings, Cut: gitLogins, Lock: gitLock})
	l.add(sandbox.Frozen, hooks, filepath.Join(gitDir, "config.worktree"))
	l.add(sandbox.Absent, filepath.Join(gitDir, "commondir")) // it would name another folder's settings and hooks
	for _, match := range regexp.MustCompile(`(?im)^\s*(hooksPath|worktree)\s*=\s*"?([^"\r\n]+)`).FindAllStringSubmatch(readSmall(settings), -1) {
		path, base := strings.TrimSpace(match[2]), top
		if strings.EqualFold(match[1], "worktree") { // a submodule's, whose .git file says where its settings are
			path, base = filepath.Join(path, ".git"), gitDir
		}
		if filepath.IsAbs(path) || base != "" {
			if !filepath.IsAbs(path) {
				path = filepath.Join(base, path)
			}
			l.add(sandbox.Frozen, path)
		}
	}
	worktrees, err := subfolders(filepath.Join(gitDir, "worktrees"))
	for _, worktree := range worktrees {
		l.add(sandbox.Frozen, filepath.Join(worktree, "commondir"), filepath.Join(worktree, "config.worktree"))
	}
	return errors.Join(err, l.guardModules(filepath.Join(gitDir, "modules")))
}

// guardModules looks through folders, since a submodule's name may have slashes.
func (l *layout) guardModules(folder string) error {
	modules, err := subfolders(folder)
	for _, module := range modules {
		if exists(filepath.Join(module, "config")) && !isFolder(filepath.Join(module, "config")) {
			err = errors.Join(err, l.guardGitDir(module, ""))
		} else {
			err = errors.Join(err, l.guardModules(module))
		}
	}
	return err
}

func subfolders(folder string) (paths []string, err error) {
	if !isFolder(folder) {
		return nil, nil
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths, err
}
