package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/process"
)

// programSettings are the last parts of the keys whose value is a command.
const programSettings = " clean smudge process textconv command cmd driver helper program editor pager fsmonitor sshcommand askpass external " +
	"gitproxy uploadpack receivepack alternaterefscommand difffilter defaultkeycommand path "

// hookManagers are the files that popular hooks take their commands from.
const hookManagers = ".pre-commit-config.yaml .husky .huskyrc lefthook.yml lefthook.yaml lefthook-local.yml .lefthook.yml .lefthook .overcommit.yml"

// Steering is the files outside .git that decide what the owner's own git will run.
type Steering struct {
	paths   []string
	folded  []string
	gitDirs map[string]bool
}

func (s *Steering) add(path string) {
	for _, path := range slices.Compact(list(path, forbidden.Real(path))) {
		s.paths, s.folded = append(s.paths, path), append(s.folded, forbidden.Fold(path))
	}
}

// read adds what the settings of one work tree point to.
func (s *Steering) read(all settings, dir, gitDir string) {
	hooks := filepath.Join(gitDir, "hooks")
	if common, err := os.ReadFile(filepath.Join(gitDir, "commondir")); err == nil {
		hooks = filepath.Join(expand(strings.TrimSpace(string(common)), gitDir), "hooks")
	}
	s.addHooks(hooks, dir)
	file := ""
	for _, each := range all {
		if each.file != file {
			file = each.file
			s.add(file)
		}
		switch section, _, name := each.parts(); {
		case each.value == "":
		case section == "include" || section == "includeif":
			s.add(expand(each.value, filepath.Dir(each.file)))
		case each.key == "core.hookspath" || each.key == "init.templatedir":
			s.addHooks(expand(each.value, dir), dir)
		case section == "pager" || section == "alias" && strings.HasPrefix(each.value, "!"),
			section != "submodule" && strings.Contains(programSettings, " "+name+" "):
			s.addCommand(each.value, dir)
		}
	}
}

func (s *Steering) addHooks(folder, dir string) {
	s.add(folder)
	entries, _ := os.ReadDir(folder) // a folder that is not there has no hooks
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), ".sample") })
	for _, entry := range entries {
		s.add(filepath.Join(folder, entry.Name())) // often a link to a script in the work tree
	}
	if len(entries) > 0 {
		for name := range strings.FieldsSeq(hookManagers) {
			s.add(filepath.Join(dir, name))
		}
	}
}

// addCommand adds the words of a shell command that could be a script.
func (s *Steering) addCommand(command, dir string) {
	for _, word := range strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n!\"';&|()=<>`", r) }) {
		word = strings.Replace(word, "$HOME/", "~/", 1)
		for _, path := range list(expand(word, dir), filepath.Join(dir, word)) {
			if info, err := os.Stat(path); err == nil && !info.IsDir() || err != nil && strings.Contains(word, "/") {
				s.add(path)
			}
		}
	}
}

// objection says why a file at an absolute path may not be written, if it may not.
func (s *Steering) objection(path string) string {
	folded := forbidden.Fold(path)
	switch {
	case isHead(path):
		return "would let git take its folder for a repository"
	case s.inGitDir(filepath.Dir(path)):
		return "is inside a bare repository"
	case slices.ContainsFunc(s.folded, func(p string) bool { return forbidden.Within(p, folded) || forbidden.Within(folded, p) }):
		return "is a hook, a script or settings that the owner's git uses"
	}
	return ""
}

func (s *Steering) inGitDir(folder string) bool {
	inside, known := s.gitDirs[folder]
	if !known {
		has := func(name string) bool {
			_, err := os.Lstat(filepath.Join(folder, name))
			return err == nil
		}
		inside = has("HEAD") && (has("objects") || has("commondir")) || folder != "/" && s.inGitDir(filepath.Dir(folder))
		s.gitDirs[folder] = inside
	}
	return inside
}

// ReadSteering reads the settings of each work tree that holds folder, or else the owner's global ones.
func ReadSteering(ctx context.Context, root *resources.Root, folder string) (*Steering, error) {
	s, found := &Steering{gitDirs: map[string]bool{}}, false
	if _, err := process.Find("git", process.SearchPath(root.Path)); err != nil {
		return s, nil // the owner has no git to steer
	}
	for dir := folder; ; dir = filepath.Dir(dir) {
		gitDir := gitDirOf(dir)
		if gitDir != "" || dir == "/" && !found {
			r := &repository{run: &run{ctx: ctx, root: root}, dir: dir, gitDir: gitDir}
			if found = true; gitDir == "" {
				r.gitDir = os.DevNull
			}
			if r.configure(); r.err != nil {
				return nil, fmt.Errorf("git cannot read the settings of %s: %w", dir, r.err)
			}
			s.read(r.settings, dir, r.gitDir)
		}
		if dir == "/" {
			return s, nil
		}
	}
}

// Paths lists the files and folders, which need not exist, by their absolute paths.
func (s *Steering) Paths() []string { return s.paths }

// IsSteeringName reports whether a file of that name steers git wherever it is.
func IsSteeringName(path string) bool { return isHead(path) || isGitmodules(path) }

func isHead(path string) bool { return forbidden.Fold(filepath.Base(path)) == "head" }

func isGitmodules(path string) bool { return forbidden.Fold(filepath.Base(path)) == ".gitmodules" }
