package gitsweep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// headStart is how long a command waits for the survey, which then goes on beside it.
const headStart = 30 * time.Millisecond

// A survey knows what was the user's own before the command could change it.
type survey struct {
	Options
	began unix.Timespec
	over  atomic.Bool

	files    map[fileID]bool
	settings map[fileID]map[line]bool // by git folder

	notes []string
}

type fileID struct{ device, number uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{stat.Dev, stat.Ino} }

// Begin comes before the command starts, and sweep once it has ended. That says what
// it has switched off. Its error means that something may be left.
func Begin(options Options) (sweep func() ([]string, error)) {
	s := &survey{Options: options, files: map[fileID]bool{}, settings: map[fileID]map[line]bool{}}
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &s.began) // the clock of files; without it all are new
	surveyed := make(chan struct{})
	go func() {
		defer close(surveyed)
		_ = s.walk(false, s.note) // what it misses is only trusted less
	}()
	select {
	case <-surveyed:
	case <-time.After(headStart):
	}
	return func() ([]string, error) {
		s.over.Store(true)
		<-surveyed
		err := s.walk(true, s.disarm)
		return s.notes, err
	}
}

func (s *survey) walk(sweeping bool, visit func(*folder) error) (err error) {
	var descend func(*folder) error
	descend = func(f *folder) error {
		err := visit(f)
		for _, entry := range f.entries {
			if entry.IsDir() && (sweeping || !s.over.Load() && !f.isBulk(entry.Name())) {
				if failed := f.enter(entry.Name(), sweeping, descend); err == nil {
					err = failed
				}
			}
		}
		return err
	}
	var walked []string
	for _, path := range slices.Sorted(slices.Values(s.Folders)) {
		if !within(path, walked...) {
			walked, err = append(walked, path), errors.Join(err, enter(unix.AT_FDCWD, path, path, sweeping, descend))
		}
	}
	return err
}

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

func (s *survey) isOld(stat *unix.Stat_t) bool { return stat.Ctim.Nano() < s.began.Nano() }

// has allows for a disk that ignores case.
func (f *folder) has(name string) bool {
	return slices.ContainsFunc(f.entries, func(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), name) })
}

// isGitDir reports whether git could take settings or hooks from the folder.
func (f *folder) isGitDir() bool {
	return f.has("objects") && f.has("refs") || f.has("commondir") && f.has("HEAD")
}

// isBulk is for a large folder that the survey leaves out, so as to reach the user's repositories soon.
func (f *folder) isBulk(name string) bool {
	return name == "node_modules" || name == "objects" && f.isGitDir()
}

// branches returns the state of refs, if that has heads in it.
func (f *folder) branches() (refs unix.Stat_t, found bool) {
	if !f.has("refs") {
		return refs, false
	}
	_, found = f.lstat("refs/heads")
	refs, _ = f.lstat("refs")
	return refs, found && is(&refs, unix.S_IFDIR)
}

// hadBranches tells a git folder that was one before the command, and so holds nothing
// that an earlier command left. The folder's own time cannot: every commit changes it.
func (s *survey) hadBranches(f *folder) bool {
	refs, found := f.branches()
	return found && s.isOld(&refs)
}

// eachFile visits a git folder's settings and hooks. A file is old only if the way to it is too.
func (s *survey) eachFile(gitDir *folder, sweeping bool, visit func(in *folder, name string, stat *unix.Stat_t, old bool) error) (err error) {
	// One that only has branches is swept too, since [survey.hadBranches] will trust it.
	if _, found := gitDir.branches(); !found && !gitDir.isGitDir() {
		return nil
	}
	known := gitDir.isGitDir() && s.isOld(&gitDir.stat) || s.hadBranches(gitDir)
	look := func(in *folder, name string) {
		stat, exists := in.lstat(name)
		if exists && !is(&stat, unix.S_IFDIR) && !slices.Contains(s.Guarded, filepath.Join(in.path, name)) {
			err = errors.Join(err, visit(in, name, &stat, known && (in == gitDir || s.isOld(&in.stat)) && s.isOld(&stat)))
		}
	}
	for _, name := range []string{"config", "config.worktree", "hooks"} { // the last, if it is a link
		look(gitDir, name)
	}
	unread := gitDir.enter("hooks", sweeping, func(hooks *folder) error {
		for _, entry := range hooks.entries {
			if !strings.Contains(entry.Name(), ".") && !slices.Contains(s.Guarded, hooks.path) { // no hook's name has a dot
				look(hooks, entry.Name())
			}
		}
		return nil
	})
	return errors.Join(err, unread)
}

// note reads a file first and asks its age afterwards, since the command may be running.
func (s *survey) note(gitDir *folder) error {
	return s.eachFile(gitDir, false, func(in *folder, name string, stat *unix.Stat_t, old bool) error {
		var text string
		if in == gitDir {
			text, _ = in.read(name)
		}
		file, _ := in.lstat(name)
		way, _ := in.lstat(".")
		if !old || idOf(&file) != idOf(stat) || !s.isOld(&file) || !s.isOld(&way) && (in != gitDir || !s.hadBranches(gitDir)) {
			return nil
		}
		id := idOf(&gitDir.stat)
		if s.files[idOf(stat)] = true; s.settings[id] == nil {
			s.settings[id] = map[line]bool{}
		}
		for setting := range settingsIn(text) {
			s.settings[id][setting.line] = true
		}
		return nil
	})
}

func (s *survey) disarm(f *folder) (err error) {
	if f.has(".git") {
		err = s.checkPointer(f, ".git", "gitdir: ")
	}
	if f.has("commondir") && f.has("HEAD") {
		err = errors.Join(err, s.checkPointer(f, "commondir", ""))
	}
	return errors.Join(err, s.eachFile(f, true, func(in *folder, name string, stat *unix.Stat_t, old bool) error {
		switch {
		case old, s.files[idOf(stat)] && s.isOld(stat):
			return nil
		case in == f && name != "hooks":
			return s.disarmSettings(f, name, stat.Mode)
		case is(stat, unix.S_IFREG) && stat.Mode&0o111 == 0:
			return nil
		}
		return s.setAside(in, name)
	}))
}

func (s *survey) disarmSettings(gitDir *folder, name string, mode uint32) error {
	text, ok := gitDir.read(name)
	if !ok {
		return s.setAside(gitDir, name)
	}
	safe := disarmed(text, func(setting setting) bool {
		if s.settings[idOf(&gitDir.stat)][setting.line] {
			return true
		}
		if setting.key != "core.worktree" || strings.ContainsAny(setting.value, `"\#;~%`) {
			return false
		}
		workTree, _ := gitDir.leadsTo(setting.value) // a submodule's
		return within(workTree, s.Folders...)
	})
	if safe == text {
		return nil
	}
	if gitDir.replace(name, safe, mode) != nil { // as on a full disk
		return s.setAside(gitDir, name)
	}
	s.notes = append(s.notes, fmt.Sprintf("made comments of new settings in %q", filepath.Join(gitDir.path, name)))
	return nil
}

// checkPointer is for a file or link that names a git folder, which must be one that is swept.
func (s *survey) checkPointer(f *folder, name, prefix string) error {
	stat, exists := f.lstat(name)
	if !exists || is(&stat, unix.S_IFDIR) || slices.Contains(s.Guarded, filepath.Join(f.path, name)) {
		return nil
	}
	path := name
	if text, ok := f.read(name); ok {
		if path, ok = strings.CutPrefix(strings.TrimRight(text, "\r\n"), prefix); !ok {
			return nil // git refuses it
		}
	} else if name != ".git" || !is(&stat, unix.S_IFLNK) {
		path = ""
	}
	target, err := f.leadsTo(path)
	if within(target, s.Folders...) || s.isOld(&stat) && !errors.Is(err, unix.ELOOP) && !within(target, s.Unswept) {
		return nil
	}
	return s.setAside(f, name)
}

func (s *survey) setAside(f *folder, name string) error {
	f.unlock()
	path, spare := filepath.Join(f.path, name), spareName(name)
	if err := os.Rename(f.at(name), f.at(spare)); err != nil {
		return fmt.Errorf("renaming %q: %w", path, errors.Unwrap(err))
	}
	s.notes = append(s.notes, fmt.Sprintf("renamed %q to %q", path, spare))
	return nil
}
