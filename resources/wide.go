package resources

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxIndexes    = 4
	maxIndexBytes = 16 << 20
	indexLasts    = time.Minute
)

// An index has a wide folder's names in order, so that each later page of a listing need not read it all again.
type index struct {
	folder fs.FileInfo
	names  []indexed
	bytes  int
}

type indexed struct {
	name string
	kind fs.FileMode
}

// indexes belong to the whole process, which bounds their memory however many listings there are.
var indexes struct {
	sync.Mutex
	all []*index

	building sync.Mutex
}

// indexOf returns nil unless the folder has an index, and has not changed since.
func indexOf(folder fs.FileInfo) *index {
	indexes.Lock()
	defer indexes.Unlock()
	for _, x := range indexes.all {
		if os.SameFile(x.folder, folder) && x.folder.ModTime().Equal(folder.ModTime()) {
			return x
		}
	}
	return nil
}

func dropIndexes(test func(*index) bool) {
	indexes.Lock()
	defer indexes.Unlock()
	indexes.all = slices.DeleteFunc(indexes.all, test)
}

// add gives up on a folder that has too many names. A nil index takes nothing.
func (x *index) add(entry fs.DirEntry) {
	const overhead = 32
	if x == nil {
		return
	}
	if x.bytes += len(entry.Name()) + overhead; x.bytes > maxIndexBytes {
		x.names = nil
	} else {
		x.names = append(x.names, indexed{entry.Name(), entry.Type()})
	}
}

func (x *index) keep() {
	if x == nil || x.names == nil {
		return
	}
	slices.SortFunc(x.names, func(a, b indexed) int { return strings.Compare(a.name, b.name) })
	indexes.Lock()
	defer indexes.Unlock()
	if len(indexes.all) == maxIndexes {
		indexes.all = slices.Delete(indexes.all, 0, 1)
	}
	indexes.all = append(indexes.all, x)
	folder := x.folder
	time.AfterFunc(indexLasts, func() { dropIndexes(func(x *index) bool { return x.folder == folder }) })
}

// from returns the names from one on.
func (x *index) from(name string) []indexed {
	at, _ := slices.BinarySearchFunc(x.names, name, func(one indexed, name string) int { return strings.Compare(one.name, name) })
	return x.names[at:]
}
