package tool

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources/git"
)

// An access is what a tool may do with a path, and with all below it that has no mount of its own.
type access int

const (
	hidden  access = iota
	passage        // an empty folder, but for the mounts in it
	readOnly
	writable
)

// A mount is a place where access changes, or a folder that must not be renamed.
type mount struct {
	path   string // below the root
	access access
	dir    bool
}

// A planner goes only where the policy or the tree has something to say.
type planner struct {
	*view
	ctx context.Context
	err error

	// A sweep collects the intruders: what is new, and may not be written, where the tool could write.
	sweeping  bool
	intruders []string
}

type entry struct {
	*node
	path        string
	read, write policy.Sight
}

// plan returns the root's own mount first, and each folder's before those in it.
func (p *planner) plan(top *node) []mount {
	root := []entry{{node: top, path: files.Top}}
	above := entry{read: policy.Visible, write: policy.Closed}
	if p.writes {
		above.write = policy.Visible
	}
	p.judge(above, root)
	return p.mounts(root[0], -1)
}

// judge gives the entries of a folder their sights.
func (p *planner) judge(folder entry, entries []entry) {
	sights := func(verb policy.Verb, inherited policy.Sight) []policy.Sight {
		if inherited == policy.Open || inherited == policy.Closed {
			return slices.Repeat([]policy.Sight{inherited}, len(entries))
		}
		paths := make([]string, len(entries))
		for i, e := range entries {
			if paths[i] = e.path; e.isDir() {
				paths[i] += "/"
			}
		}
		sights, err := p.root.Sights(p.ctx, verb, paths)
		if err != nil {
			p.err = err // which ends a plan, and leaves a sweep to go by names
			return slices.Repeat([]policy.Sight{policy.Open}, len(entries))
		}
		return sights
	}
	reads, writes := sights(files.Read, folder.read), sights(files.Write, folder.write)
	for i := range entries {
		entries[i].read, entries[i].write = reads[i], writes[i]
		if p.steers(entries[i]) {
			entries[i].write = policy.Closed
		}
	}
}

// leadsToSteering reports whether a path that steers git is below name.
func (p *planner) leadsToSteering(name string) bool {
	prefix := forbidden.Fold(name) + "/"
	at, _ := slices.BinarySearch(p.steering, prefix)
	return at < len(p.steering) && strings.HasPrefix(p.steering[at], prefix)
}

func (p *planner) steers(e entry) bool {
	if !p.writes {
		return false
	}
	head := e.children["HEAD"]
	bare := head != nil && head.since <= p.generation && e.children["objects"] != nil
	_, listed := slices.BinarySearch(p.steering, forbidden.Fold(e.path))
	return bare || listed || !e.isDir() && (git.IsSteeringName(e.path) || p.leadsToSteering(e.path))
}

func (e entry) access() access {
	switch {
	case e.forbidden || e.withheld || e.read == policy.Closed:
		return hidden
	case !e.read.Shows():
		return passage
	case !e.write.Shows():
		return readOnly
	}
	return writable
}

// mounts returns those for an entry and all below it, in a folder that has the access around.
func (p *planner) mounts(e entry, around access) []mount {
	own := e.access()
	if p.sweeping && e.since > p.generation && (e.forbidden || !e.write.Shows()) && p.couldMake(e.path) {
		p.intruders = append(p.intruders, e.path)
		return nil
	}
	var below []mount
	if e.isDir() && (own != hidden || p.sweeping) {
		for _, child := range p.children(e) {
			below = append(below, p.mounts(child, own)...)
		}
	}
	// Inside the sandbox a link leads only to what is shown anyway. A folder that could
	// be renamed would take what is hidden in it to where no rule expects it.
	same := own == around && own != passage || own == hidden && around == passage
	if e.isLink() || same && (own != writable || len(below) == 0) {
		return below
	}
	return append([]mount{{e.path, own, e.isDir()}}, below...)
}

// couldMake reports whether the run's own mounts let the tool make a path. If not, it is the owner's.
func (p *planner) couldMake(name string) bool {
	for _, m := range slices.Backward(p.view.mounts) {
		if m.path == files.Top || strings.HasPrefix(name+"/", m.path+"/") {
			return m.access == writable
		}
	}
	return false
}

// children are those of a folder's entries that may differ from it.
func (p *planner) children(folder entry) (entries []entry) {
	settled := func(s policy.Sight) bool { return s == policy.Open || s == policy.Closed }
	all := !settled(folder.read) || !settled(folder.write) || p.sweeping && folder.write == policy.Closed ||
		p.writes && (folder.path == files.Top || p.leadsToSteering(folder.path))
	for name, child := range folder.children {
		if all || child.notable {
			entries = append(entries, entry{node: child, path: path.Join(folder.path, name)})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	p.judge(folder, entries)
	return entries
}
