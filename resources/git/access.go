package git

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
)

const namesPerQuestion = 1024

// A use is what git does to a file, in the policy's terms.
type use struct {
	verb      policy.Verb
	holdsPass bool
}

var (
	printing = use{verb: files.Read}
	changing = use{verb: files.Write}

	// Staging leaves the file as it is, so an approver has nothing new to see.
	staging = use{verb: files.Write, holdsPass: true}
)

// A sightOf names a file, or with "" all the files of the work tree at once.
type sightOf struct {
	use
	name string
}

func (r *repository) inRoot(name string) string { return path.Join(r.path, name) }

// judge asks the gateway about those of the names that it has not yet answered for.
func (r *repository) judge(u use, names []string) {
	ask := func(paths []string) []policy.Sight {
		sights, err := r.call.Ask(r.ctx, resources.Question{Endpoint: r.root.Endpoint, Verb: u.verb, Paths: paths, HoldsPass: u.holdsPass})
		if err == nil && len(sights) != len(paths) {
			err = fmt.Errorf("the gateway answered for %d paths of %d", len(sights), len(paths))
		}
		if r.fail(err); err != nil {
			return make([]policy.Sight, len(paths))
		}
		return sights
	}
	all, known := r.sights[sightOf{use: u}]
	if !known && len(names) > 0 {
		all = ask(list(r.path + "/"))[0] == policy.Open
		r.sights[sightOf{use: u}] = all
	}
	if all {
		return
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, known := r.sights[sightOf{u, name}]
		return known
	})
	for some := range slices.Chunk(names, namesPerQuestion) {
		paths := make([]string, len(some))
		for i, name := range some {
			paths[i] = r.inRoot(name)
		}
		for i, sight := range ask(paths) {
			r.sights[sightOf{u, some[i]}] = sight.Shows()
		}
	}
}

// learn saves asking about the names one at a time.
func (r *repository) learn(names []string) {
	if r.judge(printing, names); r.writes {
		r.judge(staging, names)
	}
}

func (r *repository) permits(u use, name string) bool {
	r.judge(u, list(name))
	return r.sights[sightOf{use: u}] || r.sights[sightOf{u, name}]
}

// readableByName does not look at the file.
func (r *repository) readableByName(name string) bool {
	return r.root.Check(r.inRoot(name)) == nil && r.permits(printing, name)
}

// readable also fails if what the work tree has there is a private key, or may be another name for one.
func (r *repository) readable(name string) bool {
	if !r.readableByName(name) {
		return false
	}
	if info := r.stat(name); info == nil || !info.Mode().IsRegular() {
		return true
	}
	file, err := r.root.Open(r.inRoot(name))
	if err == nil {
		file.Close()
	}
	return err == nil || resources.IsMissing(err)
}

// stageable is false for a nested repository, which git lists with a slash at its end.
func (r *repository) stageable(name string) bool {
	return !strings.HasSuffix(name, "/") && r.readable(name) && r.permits(staging, name)
}

func (r *repository) mustRead(name string) {
	if !r.readable(name) {
		r.refuse("%.200q is forbidden or denied, so git will not print it; name other files", name)
	}
}

func (r *repository) mustStage(names []string) {
	r.learn(names)
	for _, name := range names {
		if !r.stageable(name) {
			r.refuse("%.200q is forbidden or denied, so it cannot be staged or committed; name other files, or ask the owner to deal with it", name)
		}
	}
}

// mustRestage is for making the index differ from the work tree, which a commit
// then turns into a change that no write was judged for.
func (r *repository) mustRestage(names []string) {
	r.mustStage(names)
	r.judge(changing, names)
	for _, name := range names {
		if !r.permits(changing, name) {
			r.unpermitted = append(r.unpermitted, r.inRoot(name))
		}
	}
}
