package git

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	symlinkMode = "120000"
	gitlinkMode = "160000"

	// manyExclusions is where whole folders start to be left out, and maxExclusions
	// what a command line is sure to have room for.
	manyExclusions = 200
	maxExclusions  = 2000
)

type indexEntry struct {
	path, mode, id string

	// assumed marks a file that git takes to be unchanged without looking.
	assumed bool
}

func (r *repository) readIndex(options ...string) []indexEntry {
	entries := []indexEntry{}
	for _, line := range r.names(append(options, "ls-files", "-z", "--stage", "-v")...) {
		about, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 4 {
			entries = append(entries, indexEntry{path: name, mode: fields[1], id: fields[2], assumed: fields[0] == "h"})
		}
	}
	return entries
}

// entries reads the index. Call it before any command that looks at the work tree.
func (r *repository) entries() []indexEntry {
	if r.index == nil {
		r.index = r.readIndex()
		r.disarmSubmodules(r.dir, r.index)
	}
	return r.index
}

// listed runs ls-files with flags.
func (r *repository) listed(paths []string, flags ...string) []string {
	return r.names(words(list("ls-files", "-z"), flags, dashed(paths))...)
}

// stat returns nil for a path that is not in the work tree, and follows no symlink.
func (r *repository) stat(name string) fs.FileInfo {
	if r.throughLink(name) {
		return nil
	}
	info, _ := os.Lstat(filepath.Join(r.dir, name)) // which is nil with any error
	return info
}

// throughLink reports whether a folder on the way to name is a symlink.
func (r *repository) throughLink(name string) bool {
	folder := path.Dir(name)
	linked, known := r.links[folder]
	if !known && folder != "." && folder != "/" {
		info := r.stat(folder)
		linked = r.throughLink(folder) || info != nil && info.Mode()&fs.ModeSymlink != 0
		r.links[folder] = linked
	}
	return linked
}

// exclusions returns pathspecs that leave out the names that fail the test, and those names.
func (r *repository) exclusions(names []string, test func(string) bool) (pathspecs, hidden []string) {
	slices.Sort(names)
	r.learn(names)
	shown := map[string]bool{}
	for _, name := range slices.Compact(slices.Clone(names)) {
		if !test(name) {
			hidden = append(hidden, name)
			continue
		}
		for folder := path.Dir(name); folder != "." && !shown[folder]; folder = path.Dir(folder) {
			shown[folder] = true
		}
	}
	for _, name := range hidden {
		name = strings.TrimSuffix(name, "/")
		for len(hidden) > manyExclusions && path.Dir(name) != "." && !shown[path.Dir(name)] {
			name = path.Dir(name)
		}
		pathspecs = append(pathspecs, ":(exclude,literal)"+name)
	}
	if pathspecs = slices.Compact(pathspecs); len(pathspecs) > maxExclusions {
		r.refuse("too many of those files are forbidden or denied; name fewer paths")
	}
	return pathspecs, hidden
}

func (r *repository) noteLeftOut(hidden []string) {
	if len(hidden) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("left out as forbidden or denied: %d, such as %.200q", len(hidden), hidden[0]))
	}
}

// A change gives a path a mode and an object, where those are known.
type change struct {
	path, mode, id string
	from           string // the path that a rename took it from
	submodule      bool   // it is one before or after, and no file in either case
}

func changesTo(names []string) (changes []change) {
	for _, name := range names {
		changes = append(changes, change{path: name})
	}
	return changes
}

func pathsOf(changes []change) (names []string) {
	for _, c := range changes {
		names = append(names, c.path)
	}
	return names
}

// changes runs a diff command, with input on its standard input.
func (r *repository) changes(input []string, command string, args ...string) (changes []change) {
	args = words(list(command, "--raw", "-z", "--no-abbrev", "--no-renames"), args)
	for fields := split(r.ask(input, args...).Stdout, 0); len(fields) > 0; {
		about := strings.Fields(fields[0]) // both modes, both ids, and a letter
		count := 2
		if len(about) == 5 && strings.ContainsAny(about[4][:1], "RC") {
			count = 3
		}
		if len(about) != 5 || len(fields) < count {
			r.fail(fmt.Errorf("git %s printed %.100q, which is not a change", command, fields[0]))
			return nil
		}
		c := change{path: fields[count-1], mode: about[1], id: about[3]}
		if count == 3 {
			c.from = fields[1]
		}
		c.submodule = about[0] == ":"+gitlinkMode && (c.mode == gitlinkMode || c.mode == "000000")
		changes, fields = append(changes, c), fields[count:]
	}
	return changes
}

// between lists what differs between two commits.
func (r *repository) between(from, to string, paths ...string) []change {
	return r.changes(nil, "diff-tree", words(list("-r", from, to), dashed(paths))...)
}

// within lists what the commits change, against each of their parents.
func (r *repository) within(commits []string, args ...string) []change {
	if len(commits) == 0 {
		return nil
	}
	return r.changes(commits, "diff-tree", words(list("--stdin", "--no-commit-id", "-r", "-m", "--root"), args)...)
}

// staged lists what it would take to make the index match a commit.
func (r *repository) staged(commit string, paths ...string) []change {
	return r.changes(nil, "diff-index", words(list("--cached", "-R", commit), dashed(paths))...)
}

// dirty lists what it would take to make the work tree and the index match a commit.
func (r *repository) dirty(commit string, paths ...string) []change {
	changes := slices.Concat(r.changes(nil, "diff", words(list("-R", commit), dashed(paths))...), r.staged(commit, paths...))
	return append(changes, r.assumed(paths)...)
}

// assumed lists the files whose changes git would overwrite without having reported them.
func (r *repository) assumed(paths []string) (changes []change) {
	if !slices.ContainsFunc(r.entries(), func(e indexEntry) bool { return e.assumed }) {
		return nil
	}
	for _, line := range r.listed(paths, "-v") {
		if name, ok := strings.CutPrefix(line, "h "); ok {
			changes = append(changes, change{path: name})
		}
	}
	return changes
}
