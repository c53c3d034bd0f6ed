package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A node is a name on the host that some [Path] is, or leads through. Its own
// path has no link in it, but perhaps the last name.
type node struct {
	rule       Path
	limit      Path // Frozen or Absent, whatever the rule
	path, name string
	parent     *node
	children   map[string]*node

	info   fs.FileInfo // nil if absent says why not
	absent error
	link   string // its target, if it is one

	// What lies at or below it, or is reached through it.
	shows, removes, conceals, owns bool
}

func newTree(paths []Path) (*node, error) {
	root := &node{path: "/", children: map[string]*node{}}
	if root.info, root.absent = os.Lstat("/"); root.absent != nil {
		return nil, root.absent
	}
	ends, ways := make([]*node, len(paths)), make([][]*node, len(paths))
	for i, path := range paths {
		var err error
		if ends[i], ways[i], err = root.resolve(path.Name); err != nil {
			return nil, err
		}
		ends[i].assign(path)
	}
	for i, path := range paths {
		end := ends[i]
		if path.Access == ReadOnly || path.Access == Writable {
			if err := end.mayShow(ways[i]); err != nil && !path.Optional {
				return nil, fmt.Errorf("%s %w", path.Name, err)
			} else if err != nil && end.rule.Access == path.Access && end.rule.Optional {
				end.rule = Path{}
				continue
			}
		}
		for _, n := range ways[i] {
			if folder := n.parent.within(Writable); folder != nil && path.Apart != "" {
				return nil, fmt.Errorf("the command may write in %s, and could change %s there while you save it.\n%s", folder.path, n.path, path.Apart)
			}
			n.mark(path, end.info != nil)
		}
		for _, name := range path.Own {
			end.own(name)
		}
	}
	if root.rule.Access > ReadOnly {
		return nil, errors.New("/ can only be read-only; name the folders in it")
	}
	return root, nil
}

func (n *node) assign(rule Path) {
	if rule.Access >= Frozen {
		if n.limit.Lock == "" {
			n.limit = rule
		}
	} else if rule.Access > n.rule.Access || rule.Access == n.rule.Access && (rule.Store != "" || n.rule.Optional && n.rule.Store == "") {
		n.rule = rule
	}
}

func (n *node) mark(rule Path, exists bool) {
	switch rule.Access {
	case Hidden, Omitted:
		n.removes, n.conceals = true, n.conceals || exists || rule.Access == Hidden
	case Private:
		n.removes, n.shows = true, true
	case ReadOnly, Writable, Replaced:
		n.removes, n.shows = n.removes || rule.Store != "", true
	}
}

func (n *node) child(name string) *node {
	c := n.children[name]
	if c == nil {
		c = &node{path: filepath.Join(n.path, name), name: name, parent: n, children: map[string]*node{}}
		if c.info, c.absent = os.Lstat(c.path); c.absent == nil && c.info.Mode()&fs.ModeSymlink != 0 {
			c.link, c.absent = os.Readlink(c.path)
		}
		n.children[name] = c
	}
	return c
}

// resolve follows a path from the root as the kernel would, and returns every
// node on the way, since replacing any of them would change where it ends.
func (n *node) resolve(path string) (end *node, way []*node, err error) {
	const maxLinks = 40
	end = n
	for names, links := strings.Split(path, "/"), 0; len(names) > 0; {
		name := names[0]
		names = names[1:]
		if name == ".." && end.parent != nil {
			end = end.parent
		}
		if name == "" || name == "." || name == ".." {
			continue
		}
		next := end.child(name)
		if way = append(way, next); next.link == "" {
			end = next
			continue
		}
		if links++; links > maxLinks {
			return nil, nil, fmt.Errorf("%s: %w", path, unix.ELOOP)
		}
		if names = append(strings.Split(next.link, "/"), names...); filepath.IsAbs(next.link) {
			end = n
		}
	}
	return end, way, nil
}

// own follows no link: the store's file takes the link's place.
func (n *node) own(relative string) {
	for name := range strings.SplitSeq(relative, "/") {
		if n.link != "" {
			return
		}
		n.removes, n.owns = true, true
		n = n.child(name)
	}
	n.assign(Path{Access: owned})
}

func (n *node) mayShow(way []*node) error {
	if n.absent != nil {
		return fmt.Errorf("cannot be shown: %w", errors.Unwrap(n.absent))
	}
	if hidden := n.within(Hidden); hidden != nil {
		return fmt.Errorf("lies in %s, which must stay out of reach; keep the two apart", hidden.path)
	}
	for _, step := range way {
		if step.link != "" && step.within(Writable) != nil {
			return fmt.Errorf("leads through %s, a link that an earlier command could have made; name %s if you mean it", step.path, n.path)
		}
	}
	return nil
}

// within returns the outermost node, from the root to n, that has the access.
func (n *node) within(access Access) (outermost *node) {
	for ; n != nil; n = n.parent {
		if n.rule.Access == access {
			outermost = n
		}
	}
	return outermost
}

func (n *node) sorted() []*node {
	return slices.SortedFunc(maps.Values(n.children), func(a, b *node) int { return strings.Compare(a.name, b.name) })
}
