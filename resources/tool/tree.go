package tool

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/git"
)

// trees has a *tree for the path of each root that a tool has been given.
var trees sync.Map

// A tree remembers what is below a root. Where the system reports changes, bringing
// it up to date costs as much as has changed; elsewhere the root is read again.
type tree struct {
	sync.Mutex
	top     *node
	watcher *watcher // nil if changes are not reported

	// The tree holds while the root is the same folder, and the same files are Wirelatch's own.
	folder fs.FileInfo
	own    string

	// generation counts the updates.
	generation int

	plans    map[string][]mount // until something changes
	steering map[string]steering
}

type node struct {
	kind     fs.FileMode
	target   string // of a symlink
	children map[string]*node

	// since is the generation in which something of this kind appeared at this path.
	since int

	// forbidden is by its name, and withheld by what it is or holds.
	forbidden, withheld bool

	// notable is set if it, or anything below it, needs care whatever the policy says.
	notable bool
}

func (n *node) isDir() bool  { return n.kind == fs.ModeDir }
func (n *node) isLink() bool { return n.kind == fs.ModeSymlink }

// lockTree returns the root's tree as it is now. Unlock it afterwards.
func lockTree(ctx context.Context, root *resources.Root, cfg *config.Config) (*tree, error) {
	folder, err := os.Stat(root.Path)
	if err != nil {
		return nil, err
	}
	stored, _ := trees.LoadOrStore(root.Path, new(tree))
	t, own := stored.(*tree), strings.Join(cfg.OwnFiles(), "\x00")
	t.Lock()
	t.generation++
	changed, complete := t.watcher.changes()
	if !complete || own != t.own || !os.SameFile(folder, t.folder) {
		t.watcher.close()
		t.watcher, t.folder, t.own, t.plans = newWatcher(), folder, own, nil
		t.top, changed = t.read(ctx, root, files.Top, fs.ModeDir, t.top), nil
	}
	for _, name := range changed {
		t.update(ctx, root, name)
	}
	if ctx.Err() != nil {
		t.folder = nil // since it was read only in part
		t.Unlock()
		return nil, ctx.Err()
	}
	return t, nil
}

// update reads one path again.
func (t *tree) update(ctx context.Context, root *resources.Root, name string) {
	parents := []*node{t.top}
	for _, step := range files.Names(path.Dir(name)) {
		next := parents[len(parents)-1].children[step]
		if next == nil {
			return // its folder has gone, or is new and has a change of its own
		}
		parents = append(parents, next)
	}
	siblings, base := parents[len(parents)-1].children, path.Base(name)
	info, err := os.Lstat(filepath.Join(root.Path, name))
	if siblings == nil {
		return
	}
	if t.plans = nil; os.IsNotExist(err) {
		delete(siblings, base)
		return
	}
	kind := fs.ModeIrregular
	if err == nil {
		kind = info.Mode().Type()
	}
	siblings[base] = t.read(ctx, root, name, kind, siblings[base])
	for _, parent := range parents {
		parent.notable = parent.notable || siblings[base].notable
	}
}

// read returns the node for a path, where old was.
func (t *tree) read(ctx context.Context, root *resources.Root, name string, kind fs.FileMode, old *node) *node {
	n := &node{kind: kind, since: t.generation, forbidden: root.Check(name) != nil}
	if n.isLink() {
		n.target, _ = os.Readlink(filepath.Join(root.Path, name)) // if it has gone, so much the better
	}
	if old != nil && old.kind == kind && old.target == n.target {
		n.since = old.since
	} else {
		old = &node{}
	}
	switch {
	case n.forbidden || n.isLink() || ctx.Err() != nil:
	case n.isDir():
		t.readFolder(ctx, root, name, n, old)
	default:
		file, err := root.Open(name)
		if n.withheld = err != nil && !resources.IsMissing(err); err == nil {
			file.Close()
		}
	}
	n.notable = n.notable || n.forbidden || n.withheld || git.IsSteeringName(name)
	return n
}

func (t *tree) readFolder(ctx context.Context, root *resources.Root, name string, n, old *node) {
	// The watch comes first, so that nothing is missed in between.
	if !t.watcher.add(filepath.Join(root.Path, name), name) {
		t.watcher.close()
		t.watcher = nil
	}
	folder, err := root.OpenFolder(name)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = folder.ReadDir(-1)
		folder.Close()
	}
	if n.withheld = err != nil; n.withheld {
		return
	}
	n.children = make(map[string]*node, len(entries))
	for _, entry := range entries {
		child := t.read(ctx, root, path.Join(name, entry.Name()), entry.Type(), old.children[entry.Name()])
		n.children[entry.Name()], n.notable = child, n.notable || child.notable
	}
}

// workTrees lists the folders that have a .git.
func (n *node) workTrees(name string) (found []string) {
	for base, child := range n.children {
		if base == ".git" {
			found = append(found, name)
		} else if child.notable {
			found = append(found, child.workTrees(path.Join(name, base))...)
		}
	}
	return found
}
