package resources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

// A walk keeps at most twice this many of a folder's names, and reads a larger folder, or its [index], again.
const namesAtOnce = 8192

// pathsAtOnce is how many paths one question to the gateway has.
const pathsAtOnce = 1024

// An Entry is something that a walk has come upon.
type Entry struct {
	Path string
	Type fs.FileMode

	// Forbidden is true if it is never reachable, or has a name that no path may have.
	Forbidden bool

	// Sight is [policy.Closed] for what is forbidden.
	Sight policy.Sight

	folder      int
	name        string
	show, enter bool
}

// Stat describes the entry itself, also if it is a link. Call it only during its visit.
func (e *Entry) Stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(e.folder, e.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// A Walk goes through a tree by name, each folder before what is in it, in
// bounded memory. It enters no link, and no folder that is [policy.Closed].
type Walk struct {
	// Verb is what the entries' sights are for.
	Verb policy.Verb

	// After, if set, is the path of the last entry that an earlier walk visited.
	After string

	// Wants, if set, chooses by path what to visit and which folders to enter.
	Wants func(path string) (visit, enter bool)

	// Visit may return [fs.SkipAll] to end the walk.
	Visit func(*Entry) error
}

// Sights asks the gateway what the agent may do with paths below a root that a
// [Call] opened. A folder's ends in a slash. What is never reachable is [policy.Closed].
func (r *Root) Sights(ctx context.Context, verb policy.Verb, paths []string) ([]policy.Sight, error) {
	var sights []policy.Sight
	for some := range slices.Chunk(paths, pathsAtOnce) {
		answer, err := r.ask(ctx, Question{Endpoint: r.Endpoint, Verb: verb, Paths: some})
		if err == nil && len(answer) != len(some) {
			err = fmt.Errorf("the gateway answered for %d paths of %d", len(answer), len(some))
		}
		if err != nil {
			return nil, err
		}
		sights = append(sights, answer...)
	}
	for i, name := range paths {
		if sights[i] != policy.Closed && r.Check(strings.TrimSuffix(name, "/")) != nil {
			sights[i] = policy.Closed
		}
	}
	return sights, nil
}

// Walk visits what is below a folder.
func (r *Root) Walk(ctx context.Context, folder string, w Walk) error {
	top, err := r.OpenFolder(folder)
	if err != nil {
		return err
	}
	defer top.Close()
	sights, err := r.Sights(ctx, w.Verb, []string{folder + "/"})
	if err != nil {
		return err
	}
	var after []string
	if w.After != "" {
		after = strings.Split(w.After, "/")
		after = after[min(len(after), len(files.Names(folder))):]
	}
	if err = r.walk(ctx, &w, top, folder, sights[0], after); errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

func (r *Root) walk(ctx context.Context, w *Walk, folder *os.File, name string, sight policy.Sight, after []string) error {
	var from string
	if len(after) > 0 {
		from = after[0]
	}
	for more := true; more; {
		entries, cut, err := r.nextEntries(ctx, w, folder, name, from)
		if err != nil {
			return err
		}
		for i := range entries {
			if i%pathsAtOnce == 0 { // no sooner, since the walk may end
				if err := r.judge(ctx, w.Verb, sight, entries[i:min(i+pathsAtOnce, len(entries))]); err != nil {
					return err
				}
			}
			e := &entries[i]
			var rest []string
			if len(after) > 0 && e.name == after[0] {
				rest = after[1:]
			} else if e.show {
				err = w.Visit(e)
			}
			if err == nil && e.enter && e.Sight != policy.Closed {
				err = r.walkInto(ctx, w, e, rest)
			}
			if err != nil {
				return err
			}
			from = e.name + "\x00"
		}
		more = cut
	}
	return nil
}

// walkInto passes over a folder that has gone, or that the backend may not open.
func (r *Root) walkInto(ctx context.Context, w *Walk, e *Entry, after []string) error {
	fd, err := r.enter(e.folder, e.Path)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Status < 500 {
		return nil
	}
	if err != nil {
		return err
	}
	folder := os.NewFile(uintptr(fd), path.Join(r.Path, e.Path))
	defer folder.Close()
	return r.walk(ctx, w, folder, e.Path, e.Sight, after)
}

// want adds a name of the open folder fd, whose path is prefix, if the walk has a use for it.
func (w *Walk) want(entries []Entry, fd int, prefix, name string, kind fs.FileMode) []Entry {
	e := Entry{Path: prefix + name, Type: kind, folder: fd, name: name, show: true, enter: true}
	if w.Wants != nil {
		e.show, e.enter = w.Wants(e.Path)
	}
	if e.enter = e.enter && kind.IsDir(); e.show || e.enter {
		return append(entries, e)
	}
	return entries
}

// nextEntries returns the first wanted entries from a name on, and whether there are more.
// The start of a folder is always read afresh, and only what follows may come from its index.
func (r *Root) nextEntries(ctx context.Context, w *Walk, folder *os.File, name, from string) (entries []Entry, cut bool, err error) {
	info, err := folder.Stat()
	if err == nil {
		_, err = folder.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, false, r.failed(name, err)
	}
	prefix, fd, until := strings.TrimPrefix(name+"/", "./"), int(folder.Fd()), ""
	var building *index
	if from == "" {
		dropIndexes(func(x *index) bool { return os.SameFile(x.folder, info) })
	} else if known := indexOf(info); known != nil {
		for _, one := range known.from(from) {
			if entries = w.want(entries, fd, prefix, one.name, one.kind); len(entries) == namesAtOnce {
				return entries, true, nil
			}
		}
		return entries, false, nil
	} else if indexes.building.TryLock() {
		defer indexes.building.Unlock()
		building = &index{folder: info}
	}
	byName := func(a, b Entry) int { return strings.Compare(a.name, b.name) }
	for ctx.Err() == nil {
		found, err := folder.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			if slices.SortFunc(entries, byName); len(entries) >= namesAtOnce {
				building.keep()
			}
			return entries, cut, nil
		}
		if err != nil {
			return nil, false, r.failed(name, err)
		}
		for _, one := range found {
			if building.add(one); one.Name() >= from && (!cut || one.Name() < until) {
				entries = w.want(entries, fd, prefix, one.Name(), one.Type())
			}
		}
		if len(entries) >= 2*namesAtOnce {
			slices.SortFunc(entries, byName)
			cut, until, entries = true, entries[namesAtOnce].name, entries[:namesAtOnce]
		}
	}
	return nil, false, context.Cause(ctx)
}

// judge gives the entries of one folder their sights.
func (r *Root) judge(ctx context.Context, verb policy.Verb, folder policy.Sight, entries []Entry) error {
	var (
		unsure []*Entry
		paths  []string
	)
	top := strings.TrimSuffix(r.Path, "/") + "/"
	for i := range entries {
		e := &entries[i]
		e.Forbidden = files.CheckName(e.name) != nil || strings.Count(e.Path, "/") >= files.MaxDepth || r.own.Last(top+e.Path) != nil
		switch {
		case e.Forbidden || folder == policy.Closed:
		case folder == policy.Open:
			e.Sight = policy.Open
		case e.Type.IsDir():
			unsure, paths = append(unsure, e), append(paths, e.Path+"/")
		default:
			unsure, paths = append(unsure, e), append(paths, e.Path)
		}
	}
	sights, err := r.Sights(ctx, verb, paths)
	for i, sight := range sights {
		unsure[i].Sight = sight
	}
	return err
}
