package git

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// mustChange refuses the command unless the agent may make each change, and
// destroy whatever stands in its way.
func (r *repository) mustChange(changes []change) {
	r.judge(printing, pathsOf(changes))
	r.judge(changing, pathsOf(changes))
	seen := map[string]bool{}
	check := func(name string) {
		if !seen[name] && r.err == nil {
			seen[name] = true
			r.mustWrite(name)
		}
	}
	for _, c := range changes {
		if c.mode == symlinkMode && strings.Trim(c.id, "0") != "" {
			r.mustLink(c.path, string(r.ask(nil, "cat-file", "blob", c.id).Stdout))
		}
		if seen[c.path] {
			continue
		}
		check(c.path)
		for folder := path.Dir(c.path); folder != "."; folder = path.Dir(folder) {
			if info := r.stat(folder); info != nil && info.IsDir() {
				break
			} else if info != nil {
				check(folder)
			}
		}
		if !c.submodule && r.err == nil {
			for _, name := range r.below(c.path) {
				check(name)
			}
		}
	}
}

func (r *repository) mustWrite(name string) {
	objection := "is forbidden or denied"
	if !strings.HasSuffix(name, "/") && r.readable(name) {
		objection = r.steers(name)
	}
	if objection != "" {
		r.refuse("that would change %.200q, which %s; name only other files, or ask the owner to run it", name, objection)
	} else if !r.permits(changing, name) {
		r.unpermitted = append(r.unpermitted, r.inRoot(name))
	}
}

func (r *repository) steers(name string) string {
	if r.steering == nil {
		steering, err := ReadSteering(r.ctx, r.root, r.dir)
		if err != nil {
			r.fail(err)
			return ""
		}
		r.steering = steering
	}
	return r.steering.objection(filepath.Join(r.dir, name))
}

// mustLink refuses a symlink that would lead the owner out of the work tree, or to a
// file that the agent may not reach. After a name, .. could follow another link.
func (r *repository) mustLink(name, target string) {
	parts := slices.DeleteFunc(strings.Split(target, "/"), func(part string) bool { return part == "." || part == "" })
	for len(parts) > 0 && parts[0] == ".." {
		parts = parts[1:]
	}
	leadsTo := path.Join(path.Dir(name), target)
	if path.IsAbs(target) || slices.Contains(parts, "..") || !filepath.IsLocal(leadsTo) || !r.readable(leadsTo) {
		r.refuse("that would make %.200q a symlink to outside the work tree or to a hidden file; ask the owner to run it", name)
	}
}

// below lists everything in a folder of the work tree but folders. Of a file it lists nothing.
func (r *repository) below(name string) (names []string) {
	if info := r.stat(name); info == nil || !info.IsDir() {
		return nil
	}
	err := filepath.WalkDir(filepath.Join(r.dir, name), func(found string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, strings.TrimPrefix(found, r.dir+"/"))
		}
		return err
	})
	if err != nil {
		r.fail(err)
	}
	return names
}

// mustMerge is mustChange for changes that are merged into ours. A change to a file
// that ours has renamed since one of the bases lands on the new name.
func (r *repository) mustMerge(changes []change, ours string, bases []string) {
	var pairs []string
	for _, base := range bases {
		pairs = append(pairs, ours+" "+base)
	}
	renamed := map[string][]string{}
	for _, c := range r.within(pairs, "-M40%", "-l7000", "--diff-filter=R") {
		renamed[c.from] = append(renamed[c.from], c.path)
	}
	for _, c := range changes {
		for _, c.path = range renamed[c.path] {
			changes = append(changes, c)
		}
	}
	r.mustChange(changes)
}
